"use strict";

function sortBy(heading) {
  const table = heading.closest("table");
  const rows = [...table.tBodies[0].rows];
  const cell = (row) => row.cells[heading.cellIndex];
  const numeric = rows.some((row) => cell(row).dataset.value);
  const before = heading.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : !numeric;
  const missing = (row) => cell(row).dataset.value === "";
  const compare = numeric
    ? (a, b) => a.dataset.value - b.dataset.value
    : (a, b) => a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  // A missing figure is neither high nor low, so it stays last in both directions.
  rows.sort((a, b) => missing(a) - missing(b) || (ascending ? 1 : -1) * compare(cell(a), cell(b)));
  table.tBodies[0].append(...rows);
  // The rows that were folded away may now belong at the top.
  table.closest(".table").querySelector(".more")?.setAttribute("open", "");
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  const direction = ascending ? "ascending" : "descending";
  heading.setAttribute("aria-sort", direction);
  document.getElementById("announcement").textContent = `Sorted by ${heading.textContent}, ${direction}`;
}

for (const button of document.querySelectorAll("thead button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}

// Phones hide their scroll bars.
const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    requestAnimationFrame(() => target.classList.toggle("overflowing", target.scrollWidth > target.clientWidth + 1));
  }
});
for (const box of document.querySelectorAll(".scroll")) sizes.observe(box);

const waiting = new Set(document.querySelectorAll(".chart"));

// Plotly cannot measure a chart that is folded away, so each is drawn when its section opens.
function drawOpen() {
  for (const chart of waiting) {
    if (chart.closest("details:not([open])")) continue;
    waiting.delete(chart);
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
    Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true }).catch(console.error);
  }
}

addEventListener("toggle", drawOpen, true);
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll(".detail > details, .more")) folded.open = true;
  drawOpen();
});
drawOpen();
