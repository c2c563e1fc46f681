// Sorting is stable, so sorting by one column and then by another groups the rows by the second.
const byText = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const compare = (rowA, rowB) => {
    const [a, b] = [rowA, rowB].map((row) => row.cells[heading.cellIndex]);
    if (!heading.classList.contains("number")) return direction * byText.compare(a.textContent, b.textContent);
    const [missingA, missingB] = [a, b].map((cell) => cell.dataset.order === undefined);
    // What was not measured goes last in both directions: it is not a zero.
    return missingA || missingB ? missingA - missingB : direction * (a.dataset.order - b.dataset.order);
  };
  body.append(...[...body.rows].sort(compare));
  body.classList.add("sorted");
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
