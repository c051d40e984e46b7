const count = (n) => n.toLocaleString("en-US", { maximumFractionDigits: n >= 100 ? 0 : 1 });
const CAPTIONS = { count: "Counts", true: "% of the true class (each row)", pred: "% of the prediction (each column)", all: "% of all rows" };

function normalise() {
  const way = document.querySelector("[name=normalise]:checked")?.value ?? "count";
  for (const table of all("[data-totals]")) {
    const totals = JSON.parse(table.dataset.totals);
    const digits = table.classList.contains("dense") ? 0 : 1;
    table.caption.textContent = CAPTIONS[way];
    [...table.tBodies[0].rows].forEach((row, i) => all("td", row).forEach((cell, j) => {
      const n = Number(cell.dataset.n);
      const total = way === "pred" ? totals.pred[j] : way === "all" ? totals.all : totals.true[i];
      cell.textContent = way === "count" ? count(n) : total ? (100 * n / total).toFixed(digits) + "%" : "–";
      cell.style.setProperty("--share", total ? n / total : 0);
    }));
  }
}

byId("normalise")?.addEventListener("change", normalise);
// A browser may restore the controls after Back, and tells no listener of it.
addEventListener("pageshow", () => setTimeout(normalise));
