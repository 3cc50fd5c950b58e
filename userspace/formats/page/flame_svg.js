"use strict";
const number = (box, name) => Number(box.getAttribute(name));
const extent = (box) => [number(box, "data-start"), number(box, "data-start") + number(box, "data-weight")];

for (const graph of document.querySelectorAll(".graph")) {
  const boxes = [...graph.querySelectorAll(".box")];
  const [margin, fullWidth] = boxes.length ? [number(boxes[0], "x"), number(boxes[0], "width")] : [];
  graph.addEventListener("click", ({ target }) => {
    const [from, to] = extent(target.closest(".box")), scale = fullWidth / (to - from);
    for (const box of boxes) {
      const [start, end] = extent(box);
      const left = Math.max(start, from), width = Math.max(0, Math.min(end, to) - left) * scale;
      box.setAttribute("x", margin + (left - from) * scale);
      box.setAttribute("width", width);
      box.querySelector("text").setAttribute("display", width < 20 ? "none" : "inline");
    }
  });
}

const search = document.getElementById("search");
search.textContent = "Search";
search.addEventListener("click", () => {
  const text = prompt("Search by regular expression"), pattern = text && new RegExp(text, "i");
  const first = document.querySelector(".box");
  let matched = 0, counted = 0;  // Callers come before their callees, so a nested match starts before `counted`.
  for (const box of document.querySelectorAll(".box")) {
    const title = box.querySelector("title").textContent, [start, end] = extent(box);
    const matches = Boolean(pattern) && box !== box.parentNode.firstElementChild && pattern.test(title.slice(0, title.lastIndexOf(": ")));
    box.classList.toggle("matched", matches);
    if (matches && box.parentNode === first.parentNode && start >= counted) [matched, counted] = [matched + end - start, end];
  }
  search.textContent = pattern ? `Search: ${((100 * matched) / extent(first)[1]).toFixed(1)}% matched` : "Search";
});
