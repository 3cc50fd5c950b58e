// Numbers and names as people read them. Names reach the page only as text nodes.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const byId = (id) => document.getElementById(id);
const faint = (text) => element("span", { className: "faint" }, text);

function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = `var(--${colour})`;
  return made;
}

// Keeps a name from reordering the text around it.
function visible(text) {
  return text.replace(/[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function placeOf(item, file = item.shortFile) {
  return visible(item.line && file ? `${file}:${item.line}` : file);
}

function fileName(item) {
  return placeOf(item, item.file.slice(item.file.lastIndexOf("/") + 1));
}

function formatWeight(periods, period) {
  if (!period) return Math.round(periods).toLocaleString("en");
  const seconds = periods * period;
  if (seconds === 0) return "0 s";
  const [value, unit] = seconds >= 0.9995 ? [seconds, "s"] : seconds >= 0.0009995 ? [seconds * 1e3, "ms"] : [seconds * 1e6, "\u00b5s"];
  return `${value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${unit}`;
}

function formatChange(periods, period) {
  return Math.abs(periods) < 1e-6 ? "0" : (periods > 0 ? "+" : "\u2212") + formatWeight(Math.abs(periods), period);
}

function formatShare(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}
