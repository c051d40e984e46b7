"use strict";
const byId = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en-US", { maximumFractionDigits: n >= 100 ? 0 : 1 });

function normalise(way) {
  for (const table of document.querySelectorAll("[data-totals]")) {
    const totals = JSON.parse(table.dataset.totals);
    const digits = table.classList.contains("many") ? 0 : 1;
    [...table.tBodies[0].rows].forEach((row, i) => row.querySelectorAll("td").forEach((cell, j) => {
      const n = Number(cell.dataset.n);
      const total = way === "pred" ? totals.pred[j] : way === "all" ? totals.all : totals.true[i];
      cell.textContent = way === "count" ? count(n) : total ? (100 * n / total).toFixed(digits) + "%" : "–";
      cell.style.setProperty("--share", total ? n / total : 0);
    }));
  }
}

function explore(curves) {
  const slider = byId("slider"), model = byId("model");
  function show() {
    const curve = curves[model.value], at = slider.value;
    const tp = curve.tp[at], fp = curve.fp[at], fn = curve.positives - tp, tn = curve.negatives - fp;
    // JavaScript prints the shortest text that reads back as the same number, so this can be pasted.
    byId("threshold").textContent = curve.thresholds[at];
    slider.setAttribute("aria-valuetext", curve.thresholds[at]);
    for (const [id, n, total] of [["tp", tp, tp + fn], ["fn", fn, tp + fn], ["fp", fp, fp + tn], ["tn", tn, fp + tn]]) {
      byId(id).textContent = count(n);
      byId(id).style.setProperty("--share", total ? n / total : 0);
    }
    const rates = {
      precision: tp / (tp + fp), recall: tp / (tp + fn), specificity: tn / (tn + fp),
      f1: 2 * tp / (2 * tp + fp + fn), accuracy: (tp + tn) / (tp + fp + fn + tn),
    };
    for (const [id, rate] of Object.entries(rates)) byId(id).textContent = isNaN(rate) ? "undefined" : rate.toFixed(3);
  }
  function reset() {
    const curve = curves[model.value], start = curve.thresholds.indexOf(curve.start);
    slider.max = curve.thresholds.length - 1;
    slider.value = start >= 0 ? start : slider.max >> 1;
    show();
  }
  slider.addEventListener("input", show);
  model.addEventListener("change", reset);
  reset();
}

normalise("count");
byId("normalise")?.addEventListener("change", (event) => normalise(event.target.value));
if (byId("curves")) explore(JSON.parse(byId("curves").textContent));
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => { part.open = true; }));
