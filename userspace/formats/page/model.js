// The recording, as html.cpp wrote it, and the sums that the views show.

const CATEGORIES = ["Own code", "Third party", "Standard library", "Native", "Kernel", "Waiting", "Marker"];
const OWN = 0, NATIVE = 3, WAITING = 5, MARKER = 6;
const GROUPS = ["container", "program", "process", "thread", "state"];  // A program is the processes of one name.

async function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function varintReader(bytes) {
  let at = 0;
  return () => {
    if (bytes[at] < 128) return bytes[at++];
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * scale;
      if (!(byte >= 128)) return value;
    }
  };
}

function cached(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

// An item is anything that can be a box: a function, one of its lines, or a label such as a process.
// A sample's stack is stacks[starts[sample] .. starts[sample + 1]], the items of its lines, root first.
class Profile {
  constructor(tables, numbers) {
    Object.assign(this, tables);
    this.isComparison = this.recordings.length > 1;
    this.items = [];
    this.labels = new Map();
    this.threads = [];
    const sum = (field) => this.recordings.reduce((total, recording) => total + recording[field], 0);
    const count = sum("sampleCount");
    this.stacks = new Int32Array(sum("summedDepth"));
    this.starts = new Uint32Array(count + 1);
    this.thread = new Uint32Array(count);
    this.state = new Uint8Array(count);
    this.periods = new Float64Array(count);
    this.blame = new Float64Array(count);
    this.sampleCount = 0;
    this.firstOfBaseline = this.recordings[0].sampleCount;

    const next = varintReader(numbers);
    const functionsByName = new Map();
    for (const recording of this.recordings) this.readSamples(recording, this.readFrames(recording, next, functionsByName), next);
    this.functionOf = Int32Array.from(this.items, (item) => item.function);
    // Made now and not on demand, because the address bar holds item ids.
    for (const thread of this.threads) for (const group of GROUPS) this.groupLabel(group, thread, 0);
    for (const [state, { name }] of this.states.entries()) {
      this.groupLabel("state", null, state);
      this.label(`[${name}]`, WAITING);
    }
  }

  add(item) {
    const id = this.items.length;
    this.items.push({ file: "", shortFile: "", line: 0, function: id, ...item, id });
    return id;
  }

  label(name, category = MARKER) {
    return cached(this.labels, name, () => this.add({ name, category, isLabel: true }));
  }

  groupValue(group, thread, state) {
    return (group === "state" ? this.states[state].name : thread[group]) || "none";
  }

  groupLabel(group, thread, state) {
    return this.label(`${group} ${this.groupValue(group, thread, state)}`);
  }

  readFrames(recording, next, functionsByName) {
    const functions = recording.functions.map(([name, place, line, category]) => {
      const [file, shortFile] = recording.files[place];
      const add = () => this.add({ name, file, shortFile, line, category });
      return this.isComparison ? cached(functionsByName, `${name}\0${file}`, add) : add();
    });
    return Int32Array.from({ length: recording.frameCount }, () => this.add({ ...this.items[functions[next()]], line: next() }));
  }

  readSamples(recording, frames, next) {
    const firstThread = this.threads.length;
    for (const thread of recording.threads) this.threads.push(thread);
    for (let i = 0; i < recording.sampleCount; i++) {
      const sample = this.sampleCount++;
      const shared = next();
      let end = this.starts[sample];
      for (let from = this.starts[sample - 1], left = shared; left > 0; left--) this.stacks[end++] = this.stacks[from++];
      for (let left = next(); left > 0; left--) this.stacks[end++] = frames[next()];
      this.starts[sample + 1] = end;
      this.thread[sample] = firstThread + next();
      this.state[sample] = next();
      this.periods[sample] = next() * this.scale;
      this.blame[sample] = next() * this.scale;
    }
  }

  weightOf(sample, measure) {
    if (measure === "gil-blame") return this.blame[sample];
    return (this.states[this.state[sample]].name === "task") === (measure === "tasks") ? this.periods[sample] : 0;
  }

  // Calls visit(sample, weight) for those that pass the view's filters, apart from the one named `except`.
  forEachSample(view, except, visit) {
    const passes = (group, thread, state) => group === except || !view[group] || view[group] === this.groupValue(group, thread, state);
    const threads = this.threads.map((thread) => GROUPS.every((group) => group === "state" || passes(group, thread)));
    const states = this.states.map(({ waiting }, state) => passes("state", null, state) || view.state === (waiting ? "waiting" : "running"));
    for (let sample = 0; sample < this.sampleCount; sample++) {
      if (!threads[this.thread[sample]] || !states[this.state[sample]]) continue;
      const weight = this.weightOf(sample, view.weight);
      if (weight > 0) visit(sample, weight);
    }
  }

  // The values that a filter could take, with their weights, heaviest first.
  choices(group, view) {
    const weights = new Map();
    this.forEachSample(view, group, (sample, weight) => {
      const value = this.groupValue(group, this.threads[this.thread[sample]], this.state[sample]);
      if (sample < this.firstOfBaseline) weights.set(value, (weights.get(value) ?? 0) + weight);
    });
    return [...weights].sort((a, b) => b[1] - a[1]);
  }

  // Of each run of library frames only the call that own code made is kept: the first, and Python before native.
  get foldedStacks() {
    if (this.folded) return this.folded;
    const categories = Uint8Array.from(this.items, ({ category }) => category);
    const isLibrary = categories.map((category) => category !== OWN && category !== MARKER);
    const stacks = new Int32Array(this.stacks.length), starts = new Uint32Array(this.starts.length);
    for (let sample = 0, end = 0; sample < this.sampleCount; starts[++sample] = end) {
      for (let at = this.starts[sample], inLibrary = 0; at < this.starts[sample + 1]; at++) {
        const item = this.stacks[at];
        if (!inLibrary || !isLibrary[item]) stacks[end++] = item;
        else if (categories[stacks[end - 1]] === NATIVE && categories[item] < NATIVE) stacks[end - 1] = item;
        inLibrary = isLibrary[item];
      }
    }
    return (this.folded = { stacks, starts });
  }
}

// Weights by item, to which each sample adds only once, however deep it recurses.
class Sums {
  constructor(size) {
    this.weights = new Float64Array(size);
    this.lastSample = new Int32Array(size).fill(-1);
    this.used = [];
  }

  add(item, sample, weight) {
    if (this.lastSample[item] === sample || weight === 0) return;
    if (this.lastSample[item] < 0) this.used.push(item);
    this.lastSample[item] = sample;
    this.weights[item] += weight;
  }

  // Heaviest first.
  entries() {
    return this.used.map((item) => [item, this.weights[item]]).sort((a, b) => b[1] - a[1]);
  }
}

// The samples that a view keeps. A sample weighs something either in the profile or in its baseline.
class SampleSet {
  constructor(profile, view) {
    this.profile = profile;
    ({ stacks: this.stacks, starts: this.starts } = view.libraries ? profile.foldedStacks : profile);
    this.weight = new Float64Array(profile.sampleCount);
    this.base = new Float64Array(profile.sampleCount);
    this.total = 0;
    const samples = [];
    profile.forEachSample(view, null, (sample, weight) => {
      (sample < profile.firstOfBaseline ? this.weight : this.base)[sample] = weight;
      this.total += this.weight[sample];
      samples.push(sample);
    });
    this.samples = Uint32Array.from(samples);
    this.shownAs = view.granularity === "line" ? Int32Array.from(profile.items.keys()) : profile.functionOf;
  }

  // A row for each function or line. Recursion counts once in each sample.
  get rows() {
    if (this.cachedRows) return this.cachedRows;
    const { stacks, starts, shownAs, profile } = this;
    const [self, total, baseSelf, baseTotal] = [0, 1, 2, 3].map(() => new Sums(profile.items.length));
    for (const sample of this.samples) {
      const weight = this.weight[sample] + this.base[sample], end = starts[sample + 1];
      const totals = this.base[sample] ? baseTotal : total;
      for (let at = starts[sample]; at < end; at++) totals.add(shownAs[stacks[at]], sample, weight);
      (this.base[sample] ? baseSelf : self).add(shownAs[stacks[end - 1]], sample, weight);
    }
    return (this.cachedRows = [...new Set([...total.used, ...baseTotal.used])].map((id) => ({
      item: profile.items[id],
      self: self.weights[id],
      total: total.weights[id],
      selfChange: self.weights[id] - baseSelf.weights[id],
      totalChange: total.weights[id] - baseTotal.weights[id],
    })));
  }

  // One function's time: in all, by line number, by caller and by callee.
  breakdown(id) {
    const { stacks, starts, samples, weight, profile: { functionOf, items } } = this;
    const [lines, callers, callees] = [0, 1, 2].map(() => new Sums(items.length));
    let self = 0, total = 0;
    for (let i = 0; i < samples.length; i++) {
      const sample = samples[i], start = starts[sample], end = starts[sample + 1];
      let found = false;
      for (let at = start; at < end; at++) {
        if (functionOf[stacks[at]] !== id) continue;
        found = true;
        lines.add(stacks[at], sample, weight[sample]);
        if (at > start) callers.add(functionOf[stacks[at - 1]], sample, weight[sample]);
        if (at + 1 < end) callees.add(functionOf[stacks[at + 1]], sample, weight[sample]);
        else self += weight[sample];
      }
      if (found) total += weight[sample];
    }
    const byLine = new Map(lines.entries().map(([item, periods]) => [items[item].line, periods]));
    return { self, total, lines: byLine, callers: callers.entries(), callees: callees.entries() };
  }
}

// A node is a range of `order`, which is split among its children only when they are first needed.
// So the cost follows the boxes that are wide enough to see, not the size of the profile.
class CallTree {
  constructor(selection, view) {
    const { profile } = selection;
    this.selection = selection;
    this.inverted = view.direction === "inverted";
    this.order = selection.samples.slice();
    this.keys = new Int32Array(this.order.length);
    this.scratch = new Uint32Array(this.order.length);
    this.closing = Int32Array.from(profile.states, ({ name, waiting }) => (waiting ? profile.label(`[${name}]`) : -1));
    this.groups = view.by.split(",").filter((group) => GROUPS.includes(group)).map((group) => {
      const byState = group === "state";
      const labels = byState ? profile.states.map((_, state) => profile.groupLabel(group, null, state))
                             : profile.threads.map((thread) => profile.groupLabel(group, thread));
      return { labels, column: byState ? profile.state : profile.thread };
    });
    this.childByItem = new Array(profile.items.length).fill(null);
    const base = selection.base.reduce((sum, weight) => sum + weight, 0);
    this.root = this.node({ id: -1, name: "all", file: "", category: MARKER, isLabel: true }, null);
    Object.assign(this.root, { end: this.order.length, total: selection.total, base });
  }

  node(item, parent) {
    return { item, parent, depth: parent ? parent.depth + 1 : 0, begin: 0, end: 0, start: 0, total: 0, base: 0, self: 0, children: null };
  }

  // -1 past the end of the sample's path.
  itemAt(sample, depth) {
    if (depth < this.groups.length) return this.groups[depth].labels[this.groups[depth].column[sample]];
    const { stacks, starts, shownAs, profile } = this.selection;
    const closing = this.closing[profile.state[sample]];
    const frames = starts[sample + 1] - starts[sample], length = closing < 0 ? frames : frames + 1;
    depth -= this.groups.length;
    if (depth >= length) return -1;
    const index = this.inverted ? length - 1 - depth : depth;
    return index === frames ? closing : shownAs[stacks[starts[sample] + index]];
  }

  // Heaviest first. What only the baseline has is left out, since it has no width.
  childrenOf(node) {
    if (node.children) return node.children;
    const { order, keys, scratch, childByItem, selection: { weight, base, profile } } = this;
    const children = [];
    for (let at = node.begin; at < node.end; at++) {
      const sample = order[at], key = (keys[at] = this.itemAt(sample, node.depth));
      if (key < 0) {
        node.self += weight[sample];
        continue;
      }
      if (!childByItem[key]) children.push((childByItem[key] = this.node(profile.items[key], node)));
      const child = childByItem[key];
      child.total += weight[sample];
      child.base += base[sample];
      child.end++;
    }
    children.sort((a, b) => b.total - a.total || a.item.id - b.item.id);
    let next = node.begin, start = node.start;
    for (const child of children) {
      const count = child.end;
      child.begin = child.end = next;
      child.start = start;
      next += count;
      start += child.total;
    }
    for (let at = node.begin; at < node.end; at++) scratch[keys[at] < 0 ? next++ : childByItem[keys[at]].end++] = order[at];
    for (let at = node.begin; at < node.end; at++) order[at] = scratch[at];
    for (const child of children) childByItem[child.item.id] = null;
    return (node.children = children.filter((child) => child.total > 0));
  }

  deepestUnder(node) {
    const { starts } = this.selection;
    let frames = 0;
    for (let at = node.begin; at < node.end; at++) frames = Math.max(frames, starts[this.order[at] + 1] - starts[this.order[at]]);
    return this.groups.length + frames + 1;  // One more for a state's marker.
  }

  // A path is item ids joined by dots. As much of it is followed as exists.
  find(path) {
    let node = this.root;
    for (const id of path ? path.split(".") : []) {
      const child = this.childrenOf(node).find(({ item }) => item.id === parseInt(id, 36));
      if (!child) break;
      node = child;
    }
    return node;
  }

  pathOf(node) {
    const ids = [];
    for (; node.parent; node = node.parent) ids.push(node.item.id.toString(36));
    return ids.reverse().join(".");
  }

  // Calls visit(sample, depth) with the outermost match of each path that has one. `matches` is indexed by item.
  forEachMatch(matches, visit) {
    for (const sample of this.selection.samples) {
      let depth = 0, item;
      while ((item = this.itemAt(sample, depth)) >= 0 && !matches[item]) depth++;
      if (item >= 0 && this.selection.weight[sample] > 0) visit(sample, depth);
    }
  }

  weightMatching(matches) {
    let matched = 0;
    this.forEachMatch(matches, (sample) => (matched += this.selection.weight[sample]));
    return matched;
  }

  // Heaviest first.
  pathsMatching(matches) {
    const weights = new Map();
    this.forEachMatch(matches, (sample, depth) => {
      const path = Array.from({ length: depth + 1 }, (_, level) => this.itemAt(sample, level).toString(36)).join(".");
      weights.set(path, (weights.get(path) ?? 0) + this.selection.weight[sample]);
    });
    return [...weights].sort((a, b) => b[1] - a[1]).map(([path]) => path);
  }
}
