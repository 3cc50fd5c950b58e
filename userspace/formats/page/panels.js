// The table of functions, and the details of the chosen one.

function weightCell(periods, whole, period) {
  const cell = element("td", { className: "number bar" });
  if (periods > 0) cell.append(formatWeight(periods, period), faint(formatShare(periods, whole)));
  cell.style.setProperty("--share", `${whole ? (100 * periods) / whole : 0}%`);
  return cell;
}

function changeCell(periods, period) {
  const direction = Math.abs(periods) < 1e-6 ? "" : periods > 0 ? "slower" : "faster";
  return element("td", { className: `number change ${direction}` }, formatChange(periods, period));
}

function functionRow(item, cells, choose) {
  const place = item.category === OWN ? fileName(item) : placeOf(item);
  const title = `${visible(item.name)}\n${placeOf(item, item.file)}`;
  const name = element("td", { title }, swatch(`c${item.category}`), visible(item.name), " ", faint(place));
  const row = element("tr", { tabIndex: -1, onclick: () => choose(item.function) }, ...cells, name);
  row.dataset.function = item.function;
  row.onkeydown = (event) => {
    const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Enter: row }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    next?.focus();
    if (event.key === "Enter" || row.closest("#functions")) next?.click();
  };
  return row;
}

// Tab stops at the first row, and the arrow keys go on from there.
function tableBody(rows) {
  if (rows.length > 0) rows[0].tabIndex = 0;
  return element("tbody", {}, ...rows);
}

const COLUMNS = { self: "Self", total: "Total", selfChange: "Self change", totalChange: "Total change", name: "Function" };

// `sort` is a column, with a minus sign before it to reverse its usual order.
function sortedRows(selection, matches, sort) {
  const column = sort.replace(/^-/, ""), sign = sort.startsWith("-") ? -1 : 1;
  const byName = (a, b) => (a.item.name < b.item.name ? -1 : a.item.name > b.item.name ? 1 : 0);
  const bySize = (a, b) => Math.abs(b[column]) - Math.abs(a[column]) || b.total - a.total;
  const rows = selection.rows.filter(({ item }) => !matches || matches[item.id]);
  return rows.sort((a, b) => sign * (column === "name" ? byName : bySize)(a, b));
}

function showFunctions(selection, rows, sort, events) {
  const PAGE = 100;
  const { period, isComparison } = selection.profile;
  const columns = Object.keys(COLUMNS).filter((column) => isComparison || !column.endsWith("Change"));
  const heads = columns.map((column) => {
    const button = element("button", { onclick: () => events.sort(sort === column ? `-${column}` : column) }, COLUMNS[column].replace(/(.*) change/, "\u0394 $1"));
    const head = element("th", { className: column === "name" ? "" : column.endsWith("Change") ? "number change" : "number" }, button);
    if (sort.replace(/^-/, "") === column) head.ariaSort = (column === "name") === (sort === column) ? "ascending" : "descending";
    return head;
  });
  const cell = (row, column) => (column.endsWith("Change") ? changeCell(row[column], period) : weightCell(row[column], selection.total, period));
  const page = (start) => rows.slice(start, start + PAGE).map((row) => functionRow(row.item, columns.slice(0, -1).map((column) => cell(row, column)), events.choose));
  const body = tableBody(page(0));
  const more = element("button", { id: "more", hidden: rows.length <= PAGE }, `Show more of ${rows.length.toLocaleString("en")}`);
  more.onclick = () => {
    body.append(...page(body.rows.length));
    more.hidden = body.rows.length === rows.length;
  };
  byId("functions").replaceChildren(element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body), more);
}

// In an excerpt a line that was left out is empty, and a blank line is a space.
function sourceRows(selection, item, { lines, total }) {
  const { sources, period } = selection.profile;
  const text = Object.hasOwn(sources, item.file) ? sources[item.file].split("\n") : [];
  const sampled = [...lines.keys()].filter((line) => line > 0);
  const shown = new Set(sampled);
  const indentOf = (line) => (text[line - 1]?.trim() ? text[line - 1].search(/\S/) : Infinity);
  if (item.line > 0 && item.name !== "<module>" && sampled.length > 0) {
    let last = Math.min(text.length, sampled.reduce((a, b) => Math.max(a, b)));
    while (text[last] && indentOf(last + 1) > indentOf(item.line)) last++;
    while (text[last - 1] === " ") last--;
    for (let line = item.line; line <= last; line++) if (text[line - 1]) shown.add(line);
  }
  const numbers = [...shown].sort((a, b) => a - b);
  const indent = numbers.reduce((least, line) => Math.min(least, indentOf(line)), Infinity);
  const row = (periods, line, code) =>
    element("tr", {}, weightCell(periods, total, period), element("td", { className: "line" }, line), element("td", { className: "code" }, code));
  return numbers.slice(0, 2000).flatMap((line, index) => {
    const made = row(lines.get(line) ?? 0, line, visible((text[line - 1] ?? "").slice(indent)));
    made.periods = lines.get(line) ?? 0;
    return text.length > 0 && index > 0 && numbers[index - 1] !== line - 1 ? [row(0, "\u22ef", ""), made] : [made];
  });
}

function relatives(id, title, sums, selection, whole, choose) {
  const MOST = 30;
  const { items, period } = selection.profile;
  const rows = sums.slice(0, MOST).map(([item, total]) => functionRow(items[item], [weightCell(total, whole, period)], choose));
  const count = sums.length === 0 ? ": none" : sums.length > MOST ? `: the top ${MOST} of ${sums.length}` : "";
  return element("div", { id }, element("h3", {}, title + count), element("table", {}, tableBody(rows)));
}

function showDetails(selection, item, choose) {
  const panel = byId("details");
  if (!item) return panel.replaceChildren();
  const { period, sources } = selection.profile;
  const sums = selection.breakdown(item.id);
  const share = (periods) => `${formatWeight(periods, period)} (${formatShare(periods, selection.total)})`;
  const source = sourceRows(selection, item, sums);
  const lacksSource = source.length > 0 && !Object.hasOwn(sources, item.file);
  panel.replaceChildren(
    element("h2", {}, visible(item.name), " ", faint(placeOf(item, item.file))),
    element("p", { className: "faint" }, `Total ${share(sums.total)}, self ${share(sums.self)}.`, lacksSource ? " The recording holds no source text for this file." : ""),
    element("table", { className: "source" }, element("tbody", {}, ...source)),
    element("div", { className: "relatives" },
      relatives("callers", "Called by", sums.callers, selection, sums.total, choose),
      relatives("callees", "Calls", sums.callees, selection, sums.total, choose)));
  const hottest = source.reduce((best, row) => (row.periods > (best?.periods ?? 0) ? row : best), null);
  const bottom = hottest ? hottest.getBoundingClientRect().bottom - panel.getBoundingClientRect().top + panel.scrollTop : 0;
  panel.scrollTop = bottom > panel.clientHeight ? bottom - panel.clientHeight / 2 : 0;
}
