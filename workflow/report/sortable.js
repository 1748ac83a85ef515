// A click on a heading sorts the rows by it, as numbers where they begin with one.
for (const heading of document.querySelectorAll("table.sortable thead th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = (row) => row.cells[heading.cellIndex]?.textContent.trim() ?? "";
    const number = (row) => parseFloat(text(row).replace(/[,~≥]/g, ""));
    const body = heading.closest("table").tBodies[0];
    const rows = [...body.rows].sort(
      (a, b) =>
        isNaN(number(a)) - isNaN(number(b)) ||
        sign * (number(a) - number(b) || text(a).localeCompare(text(b))),
    );
    body.append(...rows);
  });
}
