// Holds the view, which is a set of strings that the address bar mirrors, and redraws what a change affects.

const SWITCHES = { i: "direction", l: "granularity", f: "libraries" };
const PLURALS = { container: "containers", program: "programs", process: "processes", thread: "threads", state: "states" };

class Report {
  constructor(profile) {
    this.profile = profile;
    this.defaults = {
      ...profile.defaults, container: "", program: "", process: "", thread: "", state: "", libraries: "",
      search: "", zoom: "", function: "", sort: profile.isComparison ? "selfChange" : "self", theme: "",
    };
    this.view = {};
    this.flame = new FlameGraph({ zoom: (node) => this.zoomTo(node), point: (node, event) => this.point(node, event) });
    this.choose = (id) => this.change({ function: String(id) });
    this.showHeader();
    this.listen();
    this.readAddress();
  }

  readAddress() {
    const view = { ...this.defaults };
    for (const [key, value] of new URLSearchParams(location.hash.slice(1))) if (Object.hasOwn(view, key)) view[key] = value;
    this.show(view);
  }

  // A zoom gets an entry in the history, so that Back undoes it.
  change(changes) {
    const view = { ...this.view, ...changes };
    const fragment = new URLSearchParams(Object.entries(view).filter(([key, value]) => value !== this.defaults[key]));
    const method = view.zoom === this.view.zoom ? "replaceState" : "pushState";
    this.show(view);
    history[method](null, "", `#${fragment}`);
  }

  show(view) {
    const before = this.view;
    const changed = (...keys) => keys.some((key) => view[key] !== before[key]);
    this.view = view;
    const dark = view.theme ? view.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    document.documentElement.dataset.theme = dark ? "dark" : "light";

    const newSamples = changed("weight", "libraries", "granularity", ...GROUPS);
    const newTree = newSamples || changed("by", "direction");
    if (newSamples) this.selection = new SampleSet(this.profile, view);
    if (newTree) this.tree = new CallTree(this.selection, view);
    if (newTree) this.showControls();
    if (newTree || changed("search")) this.search();
    const newRows = newSamples || changed("search", "sort");
    if (newRows) {
      this.rows = sortedRows(this.selection, this.matches, view.sort);
      showFunctions(this.selection, this.rows, view.sort, { choose: this.choose, sort: (sort) => this.change({ sort }) });
    }
    const named = /^\d+$/.test(view.function) ? this.profile.items[view.function] : null;
    const chosen = this.profile.items[(named ?? this.rows[0]?.item)?.function];
    if (newSamples || chosen !== this.chosen) showDetails(this.selection, (this.chosen = chosen), this.choose);
    for (const row of byId("functions").querySelectorAll("tbody tr")) row.classList.toggle("chosen", row.dataset.function === String(chosen?.id));

    const focus = this.tree.find(view.zoom);
    byId("reset").hidden = !focus.parent;
    byId("empty").hidden = this.selection.total > 0;
    byId("empty").textContent = this.profile.sampleCount > 0 ? "No samples pass these filters."
      : "No samples. A program that only waits uses no CPU time; record it with --mode wall.";
    this.flame.show({ tree: this.tree, focus, matches: this.matches, chosen: named?.function ?? -1, comparing: this.profile.isComparison });
  }

  search() {
    const { search } = this.view, output = byId("matched");
    if (byId("search").value !== search) byId("search").value = search;
    this.matches = this.matchPaths = null;
    output.textContent = output.className = "";
    if (!search) return;
    let test;
    try {
      const pattern = new RegExp(search, /[A-Z]/.test(search.replace(/\\./g, "")) ? "" : "i");
      test = (text) => pattern.test(text);
    } catch {
      output.className = "invalid";
      test = (text) => text.includes(search);
    }
    const matches = (item) => test(item.name) || (item.file !== "" && test(`${item.name} (${placeOf(item, item.file)})`));
    this.matches = Uint8Array.from(this.profile.items, matches);
    const matched = this.tree.weightMatching(this.matches);
    const share = `${formatShare(matched, this.selection.total)} matched (${formatWeight(matched, this.profile.period)})`;
    output.textContent = (matched > 0 ? share : "No match") + (output.className ? ", as plain text" : "");
  }

  nextMatch() {
    if (!this.matches) return;
    const paths = (this.matchPaths ??= this.tree.pathsMatching(this.matches));
    if (paths.length > 0) this.zoomTo(this.tree.find(paths[(paths.indexOf(this.view.zoom) + 1) % paths.length]));
  }

  zoomTo(node) {
    byId("tooltip").hidden = true;
    this.change({ zoom: this.tree.pathOf(node), ...(node.item.isLabel ? {} : { function: String(node.item.function) }) });
  }

  point(node, event) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !node || !event;
    if (!node) return byId("status").replaceChildren();
    const { period, isComparison } = this.profile, { item } = node;
    this.tree.childrenOf(node);
    const parts = [`${formatWeight(node.total, period)}, ${formatShare(node.total, this.selection.total)} of all`];
    if (this.flame.focus.parent && node.depth > this.flame.focus.depth) parts.push(`${formatShare(node.total, this.flame.focus.total)} of the zoom`);
    if (node.self > 0 && !item.isLabel && !this.tree.inverted) parts.push(`self ${formatWeight(node.self, period)}`);
    if (isComparison) parts.push(node.base > 0 ? `was ${formatWeight(node.base, period)} (${formatChange(node.total - node.base, period)})` : "new");
    byId("status").textContent = `${visible(item.name)}: ${parts.join(", ")}`;
    if (!event) return;
    tooltip.replaceChildren(element("b", {}, visible(item.name)), element("div", { className: "faint" }, placeOf(item, item.file)), parts.join(", "));
    const left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8);
    Object.assign(tooltip.style, { left: `${Math.max(0, left)}px`, top: `${event.clientY + 18}px` });
  }

  showHeader() {
    const { gaps, lostShare, isComparison, items } = this.profile;
    byId("gaps").querySelector("ul").append(...gaps.map((gap) => element("li", {}, gap)));
    const lost = lostShare > 0 ? `${formatShare(lostShare, 100)} of samples lost` : "";
    const serious = lostShare >= 1 || gaps.some((gap) => !/^(Lost|Incomplete):/.test(gap));
    const label = gaps.length === 1 ? lost || "1 note" : `${lost}${lost && ", "}${gaps.length} notes`;
    Object.assign(byId("show-gaps"), { hidden: gaps.length === 0, textContent: label, className: serious ? "serious" : "" });
    const present = new Set(items.filter((item) => !item.isLabel).map((item) => item.category));
    if (this.profile.state.some((state) => this.profile.states[state].waiting)) present.add(WAITING);
    const legend = isComparison ? [["slower", "More time than the baseline"], ["faster", "Less time"]]
      : CATEGORIES.map((name, category) => [`c${category}`, name]).filter((_, category) => present.has(category) && category !== MARKER);
    byId("legend").append(...legend.map(([colour, name]) => element("span", {}, swatch(colour), name)));
    byId("granularity").parentNode.hidden = isComparison;  // Lines move between versions.
    byId("libraries").parentNode.hidden = !present.has(OWN);
  }

  showControls() {
    const { profile, view } = this;
    const fill = (id, options, hidden) => {
      const select = byId(id);
      if (!options.some(([value]) => value === view[id])) options.push([view[id], view[id]]);
      select.replaceChildren(...options.map(([value, text]) => new Option(visible(text), value)));
      Object.assign(select, { value: view[id], hidden: hidden && view[id] === this.defaults[id], className: view[id] === this.defaults[id] ? "" : "changed" });
    };
    const weighs = (measure) => profile.periods.some((_, sample) => profile.weightOf(sample, measure) > 0);
    const measures = ["threads", "tasks", "gil-blame"].filter(weighs);
    fill("weight", measures.map((measure) => [measure, profile.measures[measure].replace(/^./, (first) => first.toUpperCase())]), measures.length < 2);

    const useful = GROUPS.filter((group) => profile.choices(group, { weight: view.weight }).length > 1 && (group === "state" || !profile.isComparison));
    for (const group of GROUPS) {
      const choices = profile.choices(group, view), whole = choices.reduce((sum, [, weight]) => sum + weight, 0);
      if (group === "state") choices.unshift(...this.kindsOfState(choices, whole));
      const options = choices.slice(0, 2000).map(([value, weight]) => [value, `${value} (${formatShare(weight, whole)})`]);
      fill(group, [["", `All ${PLURALS[group]}`], ...options], !useful.includes(group));
    }
    const groupings = new Set([...useful, this.defaults.by]);
    if (useful.includes("process") && useful.includes("thread")) groupings.add("process,thread");
    groupings.delete("");
    fill("by", [["", "Not grouped"], ...[...groupings].map((by) => [by, `By ${by.replaceAll(",", ", ")}`])], groupings.size === 0);
    for (const id of Object.values(SWITCHES)) byId(id).checked = view[id] === byId(id).value;

    const versions = [...new Set(profile.recordings[0].threads.map(({ python }) => python).filter(Boolean))];
    byId("facts").textContent = [
      `Total ${profile.measures[view.weight] ?? ""}: ${formatWeight(this.selection.total, profile.period)}`,
      profile.isComparison && `baseline ${formatWeight(this.tree.root.base, profile.period)}`,
      profile.period && !profile.isComparison && `${formatWeight(this.selection.total, 0)} samples`,
      versions.length > 0 && `Python ${visible(versions.sort().join(", "))}`,
      profile.start && new Date(profile.start).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    ].filter(Boolean).join(" \u00b7 ");
  }

  kindsOfState(choices, whole) {
    const waits = choices.filter(([name]) => this.profile.states.find((state) => state.name === name)?.waiting);
    const waiting = waits.reduce((sum, [, weight]) => sum + weight, 0);
    return waiting > 0 && waiting < whole ? [["running", whole - waiting], ["waiting", waiting]] : [];
  }

  listen() {
    addEventListener("hashchange", () => this.readAddress());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.show(this.view));
    for (const id of ["weight", ...GROUPS]) byId(id).onchange = ({ target }) => this.change({ [id]: target.value });
    byId("by").onchange = ({ target }) => this.change({ by: target.value, zoom: "" });
    for (const id of Object.values(SWITCHES)) {
      byId(id).onchange = ({ target }) => this.change({ [id]: target.checked ? target.value : target.dataset.off, zoom: "" });
    }
    byId("search").oninput = ({ target }) => this.change({ search: target.value, function: "" });
    byId("reset").onclick = () => this.change({ zoom: "" });
    byId("theme").onclick = () => this.change({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
    byId("show-help").onclick = () => byId("help").showModal();
    byId("show-gaps").onclick = () => byId("gaps").showModal();
    const divider = byId("divider");
    divider.onpointerdown = ({ pointerId }) => divider.setPointerCapture(pointerId);
    divider.onpointermove = ({ pointerId, clientY }) => {
      const height = innerHeight - Math.max(clientY, byId("graph").offsetTop + 80) - divider.offsetHeight / 2;
      if (divider.hasPointerCapture(pointerId)) byId("panels").style.height = `${Math.max(0, height)}px`;
    };
    addEventListener("keydown", (event) => this.press(event) && event.preventDefault());
  }

  // Returns whether the key was used.
  press({ key, target, ctrlKey, metaKey, altKey }) {
    if (document.querySelector("dialog[open]")) return false;
    if (ctrlKey || metaKey || altKey || target.tagName === "SELECT") return false;
    let actions = {
      "/": () => byId("search").select(),
      "?": () => byId("show-help").click(),
      t: () => byId("theme").click(),
      n: () => this.nextMatch(),
      Escape: () => this.change(this.view.zoom ? { zoom: "" } : { search: "", function: "" }),
    };
    for (const [letter, id] of Object.entries(SWITCHES)) actions[letter] = () => byId(id).parentNode.hidden || byId(id).click();
    if (target.id === "search") {
      const leave = (then) => () => {
        byId("flame").focus();
        then();
      };
      actions = { Enter: leave(() => this.nextMatch()), Escape: leave(() => this.change({ search: "" })) };
    }
    if (Object.hasOwn(actions, key)) {
      actions[key]();
      return true;
    }
    return target.id !== "search" && !(key === "Enter" && target.tagName === "BUTTON") && this.flame.press(key);
  }
}

async function start() {
  byId("fallback").hidden = true;
  try {
    const [tables, numbers] = await Promise.all([unpack("tables").then((data) => data.json()), unpack("numbers").then((data) => data.arrayBuffer())]);
    byId("app").hidden = false;
    window.report = new Report(new Profile(tables, new Uint8Array(numbers)));
  } catch (error) {
    byId("app").hidden = true;
    byId("fallback").hidden = false;
    byId("fallback-reason").textContent = `The flame graph could not be shown (${error}). It needs a browser from 2023 or later.`;
    throw error;
  }
}

start();
