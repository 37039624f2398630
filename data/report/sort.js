// Sorts a table by the heading that is clicked. Numbers count with their units; rows without a
// value stay last.
const scales = {
  KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, "µs": 1e-6, ms: 1e-3, m: 60, min: 60, h: 3600,
};
const collator = new Intl.Collator(undefined, { numeric: true });

function keyOf(cell) {
  const text = cell && !cell.classList.contains("remark") ? cell.textContent.trim() : "";
  if (text === "" || text === "-") return null;
  if (!cell.classList.contains("n")) return text;
  const found = text.replaceAll(",", "").match(/^[±<]?([-+]?[\d.]+(?:e[-+]?\d+)?) ?([a-zµ]*)(?: (\d+)[ms]$)?/i);
  if (!found) return null;
  const scale = Object.hasOwn(scales, found[2]) ? scales[found[2]] : 1;
  return (Number(found[1]) + Number(found[3] ?? 0) / 60) * scale;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const order = heading.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : heading.classList.contains("n");
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const rows = [...body.rows].map((row) => [keyOf(row.cells[heading.cellIndex]), row]);
  rows.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (descending ? -1 : 1) * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
  body.replaceChildren();
  for (const [, row] of rows) body.append(row);
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
  heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
}
