"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function button(label, act) {
  const made = Object.assign(document.createElement("button"), { type: "button", textContent: label });
  made.addEventListener("click", () => act(made));
  return made;
}

async function copy(text, pressed) {
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served without TLS, or shown in a frame, has no clipboard object.
    const field = document.body.appendChild(Object.assign(document.createElement("textarea"), { value: text }));
    field.select();
    isCopied = document.execCommand("copy");
    field.remove();
  }
  pressed.dataset.label ??= pressed.textContent;
  pressed.textContent = isCopied ? "Copied" : "Could not copy";
  setTimeout(() => { pressed.textContent = pressed.dataset.label; }, 1500);
}

const NUMBER = /^[+-]?(\d[\d,]*\.?\d*|\.\d+)(e[+-]?\d+)?%?/i;
const textOf = (cell) => [...cell.childNodes].filter((node) => node.className !== "flag")
  .map((node) => node.nodeName === "BR" ? ", " : node.textContent).join("").replace(/\s+/g, " ").trim();
const numberIn = (text) => parseFloat(text.replace("−", "-").replace(/^</, "").match(NUMBER)?.[0].replaceAll(",", ""));

// A spreadsheet would run a cell that starts like a formula, and would strip the quotes around one.
function pasteable(text) {
  const safe = /^[=+\-@]/.test(text) && text.match(NUMBER)?.[0] !== text ? "'" + text : text;
  return safe.includes('"') ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of all("th", table)) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = textOf(row.cells[heading.cellIndex]);
    return { row, text, number: numberIn(text) };
  });
  // Cells without a number come last in either direction.
  keyed.sort((a, b) => isNaN(a.number) - isNaN(b.number)
    || sign * (a.number - b.number || a.text.localeCompare(b.text, "en", { numeric: true })));
  table.tBodies[0].append(...keyed.map(({ row }) => row));
}

for (const sheet of all(".sheet")) {
  const table = sheet.querySelector("table");
  const lines = () => [...table.rows].map((row) => [...row.cells].map(textOf).map(pasteable).join("\t"));
  sheet.querySelector(".top").append(button("Copy table", (pressed) => copy(lines().join("\n"), pressed)));
  if (table.tBodies[0].rows.length < 3) continue;
  table.classList.add("sortable");
  for (const heading of all("th", table)) {
    if (!heading.textContent) continue;
    const sorter = button("", () => sortBy(table, heading));
    sorter.append(...heading.childNodes);
    heading.append(sorter);
  }
}

for (const tabs of all(".tabs")) {
  const panels = [...tabs.children];
  const list = Object.assign(document.createElement("div"), { className: "tablist" });
  const open = (chosen) => panels.forEach((panel, index) => {
    panel.open = panel === chosen;
    list.children[index].setAttribute("aria-pressed", panel.open);
  });
  list.append(...panels.map((panel) => button(panel.firstElementChild.textContent, () => open(panel))));
  tabs.prepend(list);
  tabs.classList.add("tabbed");
  open(panels[0]);
}

function markContents() {
  const links = all("nav a");
  const current = links.findLast((link) => byId(link.hash.slice(1)).getBoundingClientRect().top < innerHeight / 3);
  for (const link of links) link.setAttribute("aria-current", link === current);
}
addEventListener("scroll", markContents, { passive: true });

let closed = [];
addEventListener("beforeprint", () => {
  closed = [...closed, ...all("details:not([open])")];
  for (const part of closed) part.open = true;
});
addEventListener("afterprint", () => { for (const part of closed.splice(0)) part.open = false; });
for (const control of all(".control")) control.hidden = false;
document.body.classList.add("scripted");
