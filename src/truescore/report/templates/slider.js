const curves = JSON.parse(byId("curves").textContent);
const slider = byId("slider"), model = byId("model");

// With more digits where rounding would show a round figure that the value falls short of, or passes.
function fixed(value, digits, roundDigits) {
  const round = Number(value.toFixed(roundDigits));
  while (digits < 9 && Number(value.toFixed(digits)) === round && Math.abs(value - round) > 1e-12) digits += 1;
  return value.toFixed(digits);
}

function outcomeAt(index) {
  const curve = curves[model.value];
  const tp = curve.tp[index], fp = curve.fp[index], fn = curve.positives - tp, tn = curve.negatives - fp;
  const rates = {
    precision: tp / (tp + fp), recall: tp / (tp + fn), specificity: tn / (tn + fp), flagged: (tp + fp) / (tp + fp + fn + tn),
    f1: 2 * tp / (2 * tp + fp + fn), accuracy: (tp + tn) / (tp + fp + fn + tn),
  };
  return { index, tp, fp, fn, tn, rates };
}

function explore() {
  const { thresholds } = curves[model.value];
  slider.max = thresholds.length - 1;
  const { tp, fp, fn, tn, rates } = outcomeAt(slider.value);
  // JavaScript prints the shortest text that reads back as the same number, so this can be pasted.
  const threshold = thresholds[slider.value] ?? "infinite";
  byId("threshold").textContent = threshold;
  slider.setAttribute("aria-valuetext", threshold);
  if (byId("model-name")) byId("model-name").textContent = model.selectedOptions[0].text;
  for (const [id, n, total] of [["tp", tp, tp + fn], ["fn", fn, tp + fn], ["fp", fp, fp + tn], ["tn", tn, fp + tn]]) {
    byId(id).textContent = count(n);
    byId(id).parentNode.style.setProperty("--share", total ? n / total : 0);
  }
  for (const [id, rate] of Object.entries(rates)) byId(id).textContent = isNaN(rate) ? "undefined" : fixed(rate, 3, 2);
}

function moveTo(index) {
  slider.value = index;
  byId("target-result").textContent = "";
  explore();
}

// Of the stops that meet the target, take the one with the fewest false alarms for a recall, and else the fewest misses.
function aim() {
  const metric = byId("target-metric").value, target = byId("target").valueAsNumber / 100;
  const say = (text) => { byId("target-result").textContent = text; };
  if (isNaN(target)) return say("");
  if (target < 0 || target > 1) return say("Enter a percentage from 0 to 100.");
  const meets = ({ rates }) => (metric === "flagged" ? target - rates[metric] : rates[metric] - target) >= -1e-12;
  const cheaper = metric === "recall" ? (a, b) => a.fp - b.fp || a.fn - b.fn : (a, b) => a.fn - b.fn || a.fp - b.fp;
  const [best] = curves[model.value].thresholds.map((_, index) => outcomeAt(index)).filter(meets).sort(cheaper);
  if (!best) return say("No threshold on the slider meets this target.");
  moveTo(best.index);
  say(`Of the slider's thresholds that meet the target on these rows, this has the fewest ${metric === "recall" ? "false alarms" : "misses"}.`);
}

slider.addEventListener("input", () => moveTo(slider.value));
byId("lower").addEventListener("click", () => moveTo(Number(slider.value) - 1));
byId("higher").addEventListener("click", () => moveTo(Number(slider.value) + 1));
byId("copy-threshold").addEventListener("click", ({ target }) => copy(byId("threshold").textContent, target));
byId("target").addEventListener("input", aim);
byId("target-metric").addEventListener("change", aim);
model.addEventListener("change", () => {
  slider.max = curves[model.value].thresholds.length - 1;
  moveTo(model.selectedOptions[0].dataset.first);
  aim();
});
addEventListener("pageshow", () => setTimeout(explore));
explore();
