// Draws a CallTree with its root at the top. The canvas is only as high as the part that is scrolled into sight.

const ROW = 19;

class FlameGraph {
  // `events` has zoom(node), and point(node, mouseEvent) for the box under the mouse or the keyboard's cursor.
  constructor(events) {
    this.events = events;
    this.canvas = byId("flame");
    this.scroller = byId("graph");
    this.rows = [];
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.tree && this.show({})).observe(this.scroller);
    this.canvas.addEventListener("mousemove", (event) => {
      const node = this.nodeAt(event);
      this.canvas.style.cursor = node ? "pointer" : "";
      events.point(node, event);
    });
    this.canvas.addEventListener("mouseleave", () => events.point(null));
    this.canvas.addEventListener("click", (event) => {
      const node = this.nodeAt(event);
      if (node) events.zoom(node);
    });
  }

  // Takes any of tree, focus, matches, chosen (a function's id) and comparing.
  show(changes) {
    const moved = changes.focus && changes.focus !== this.focus;
    Object.assign(this, changes);
    this.layOut();
    if (moved) {
      this.cursor = this.focus.parent ? this.focus : null;
      // What was zoomed to goes near the top, unless all that is under it can be seen anyway.
      const top = this.focus.depth * ROW - this.scroller.scrollTop;
      const hidden = this.height > this.scroller.scrollTop + this.scroller.clientHeight;
      if (top < 0 || (hidden && top > this.scroller.clientHeight / 2)) this.scroller.scrollTop = (this.focus.depth - 3) * ROW;
    }
    this.draw();
  }

  layOut() {
    this.width = this.scroller.clientWidth;
    this.scale = this.width / this.focus.total;
    this.rows = [];
    if (this.focus.total > 0) {
      for (let node = this.focus.parent; node; node = node.parent) this.rows[node.depth] = [node];
      this.rows.push([this.focus]);
    }
    this.height = (this.tree.deepestUnder(this.focus) + 1) * ROW + 4;
    byId("graph-height").style.height = `${this.height}px`;
  }

  // Rows are worked out only as far down as is looked at.
  row(depth) {
    while (this.rows.length <= depth && this.rows.at(-1)?.length > 0) this.rows.push(this.rowUnder(this.rows.at(-1)));
    return this.rows[depth] ?? [];
  }

  rowUnder(row) {
    const next = [];
    for (const parent of row) {
      for (const node of this.tree.childrenOf(parent)) {
        // A callee that is too thin to see is still drawn if it starts a new pixel, so that many of them leave no hole.
        const left = this.leftOf(node), width = node.total * this.scale;
        if (width >= 1 || (parent.total * this.scale >= 1 && Math.floor(left + width) > Math.floor(left))) next.push(node);
      }
    }
    return next;
  }

  leftOf(node) {
    return Math.max(0, (node.start - this.focus.start) * this.scale);
  }

  widthOf(node) {
    return Math.max(1, Math.min(this.width, node.total * this.scale));
  }

  nodeAt({ offsetX, offsetY }) {
    const row = this.row(Math.floor((offsetY + this.scroller.scrollTop) / ROW));
    return row.find((node) => offsetX >= this.leftOf(node) && offsetX < this.leftOf(node) + this.widthOf(node)) ?? null;
  }

  draw() {
    const { canvas, scroller: { clientHeight: height, scrollTop } } = this;
    const ratio = window.devicePixelRatio;
    Object.assign(canvas, { width: Math.round(this.width * ratio), height: Math.round(height * ratio) });
    Object.assign(canvas.style, { width: `${this.width}px`, height: `${height}px` });
    const context = canvas.getContext("2d");
    this.lastFill = null;
    context.scale(ratio, ratio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    const style = getComputedStyle(canvas), colours = new Map();
    const colour = (name) => cached(colours, name, () => style.getPropertyValue(`--${name}`));
    for (let depth = Math.floor(scrollTop / ROW); depth * ROW < scrollTop + height; depth++) {
      for (const node of this.row(depth)) this.drawBox(context, colour, node, node.depth * ROW - scrollTop);
    }
  }

  drawBox(context, colour, node, top) {
    const { item } = node;
    // Whole pixels are sharper, and much faster to fill.
    const left = Math.round(this.leftOf(node)), full = Math.round(this.leftOf(node) + this.widthOf(node)) - left;
    const width = full > 3 ? full - 1 : full;
    const matched = this.matches?.[item.id];
    const faded = node.depth < this.focus.depth || (this.matches && !matched);
    const fill = (name, alpha) => {
      context.globalAlpha = faded ? alpha * 0.45 : alpha;
      if (this.lastFill !== name) context.fillStyle = colour((this.lastFill = name));  // Parsing a colour is slow.
      context.fillRect(left, top, width, ROW - 1);
    };
    fill(matched ? "match" : this.comparing ? `c${MARKER}` : `c${item.category}`, 1);
    if (this.comparing && !matched) {
      const change = (node.total - node.base) / Math.max(node.total, node.base);
      fill(change > 0 ? "slower" : "faster", Math.min(0.8, 1.4 * Math.abs(change)));
    }
    context.globalAlpha = 1;
    if (node === this.cursor || (item.function === this.chosen && width > 4)) {
      context.strokeStyle = colour(node === this.cursor ? "accent" : "text");
      context.lineWidth = node === this.cursor ? 2 : 1;
      context.strokeRect(left + context.lineWidth / 2, top + context.lineWidth / 2, width - context.lineWidth, ROW - 1 - context.lineWidth);
    }
    if (width < 26) return;
    context.fillStyle = colour((this.lastFill = "text"));
    context.globalAlpha = faded ? 0.7 : 1;
    const name = visible(item.name.slice(0, 300)), room = width - 8, used = context.measureText(name).width;
    const brief = item.isLabel ? name.slice(name.indexOf(" ") + 1) : name;  // "12 python" for "process 12 python".
    context.fillText(used <= room ? name : this.shortened(context, brief, room), left + 4, top + ROW / 2);
    const places = !item.file || used + 40 > room ? [] : item.category === OWN ? [fileName(item)] : [placeOf(item), fileName(item)];
    const place = places.find((text) => used + 8 + context.measureText(text).width <= room);
    if (place) {
      context.globalAlpha *= 0.7;
      context.fillText(place, left + 12 + used, top + ROW / 2);
    }
  }

  // A method's own name tells more than the start of its class's.
  shortened(context, name, room) {
    if (context.measureText(name).width <= room) return name;
    const method = name.slice(name.lastIndexOf(".") + 1);
    let text = method.length > 2 && !name.includes(" ") ? method : name;
    if (text !== name && context.measureText(`.${text}`).width <= room) return `.${text}`;
    text = text.slice(0, (text.length * room) / context.measureText(text).width);
    while (text && context.measureText(`${text}\u2026`).width > room) text = text.slice(0, -1);
    return `${text}\u2026`;
  }

  // Returns whether the key was one of the graph's.
  press(key) {
    const from = this.cursor ?? this.focus;
    const row = this.row(from.depth), index = row.indexOf(from);
    const moves = {
      ArrowUp: from.parent,
      ArrowDown: this.row(from.depth + 1).find((node) => node.parent === from),
      ArrowLeft: row[index - 1],
      ArrowRight: row[index + 1],
    };
    if (key === "Enter") this.events.zoom(from);
    if (!Object.hasOwn(moves, key)) return key === "Enter";
    this.cursor = moves[key] ?? from;
    const top = this.cursor.depth * ROW;
    this.scroller.scrollTop = Math.min(top, Math.max(this.scroller.scrollTop, top + ROW - this.scroller.clientHeight));
    this.draw();
    this.events.point(this.cursor);
    return true;
  }
}
