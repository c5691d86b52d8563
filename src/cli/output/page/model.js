"use strict";
// The page's data, and which of it the filters let through.

// In the order of `Verdict`. `weight` puts the worst first.
const VERDICTS = [
  { name: "right", style: "right", sign: "✓", weight: 0 },
  { name: "drifted", style: "drifted", sign: "≠", weight: 3 },
  { name: "changed", style: "changed", sign: "Δ", weight: 1 },
  { name: "failed", style: "failed", sign: "✕", weight: 4 },
  { name: "not known", style: "unknown", sign: "?", weight: 2 },
];
const [RIGHT, DRIFTED, CHANGED, FAILED, NOT_KNOWN] = VERDICTS;
// A host that failed with no state to show for it.
const BROKEN = { name: "failed", style: "failed", sign: "!", weight: 5 };

const byId = (id) => document.getElementById(id);
const [job, ...hosts] = byId("data").textContent.trim().split("\n").map((line) => JSON.parse(line));
const columns = hosts.flatMap((host) => host.columns);
const details = hosts.flatMap((host) => host.details);

for (const column of columns) {
  const label = column.name ? `${column.id}: ${column.name}` : column.id;
  Object.assign(column, { label, text: `${label} ${column.fun} ${column.sls}`.toLowerCase(), cells: [], place: 0 });
}
for (const host of hosts) {
  Object.assign(host, { states: new Map(), verdict: RIGHT, faults: 0 });
  for (let at = 0; at < host.cells.length; at += 4) {
    const [column, verdict] = [columns[host.cells[at]], VERDICTS[host.cells[at + 1]]];
    const cell = { host, column, verdict, detail: details[host.cells[at + 2]], ms: host.cells[at + 3] };
    host.states.set(column, cell);
    column.cells.push(cell);
    column.place += at / host.cells.length;
    if (verdict.weight > host.verdict.weight) host.verdict = verdict;
    if (verdict !== RIGHT) host.faults += 1;
  }
  if (host.error && host.verdict !== FAILED) host.verdict = BROKEN;
}
// Hosts may run different states, so the order is that of their average place in a run.
columns.sort((a, b) => a.place / a.cells.length - b.place / b.cells.length);
// The states of one SLS file stand together, where the first of them is.
const files = new Map([...new Set(columns.map((column) => column.sls))].map((sls, at) => [sls, at]));
columns.sort((a, b) => files.get(a.sls) - files.get(b.sls));
const collator = new Intl.Collator("en", { numeric: true });
hosts.sort((a, b) => collator.compare(a.id, b.id));

const ORDERS = {
  name: () => 0,
  worst: (a, b) => b.verdict.weight - a.verdict.weight || b.faults - a.faults,
  time: (a, b) => b.ms - a.ms,
};

// `only` is a verdict or null. A host's text is also looked for in an answer that has no states.
function select({ hostText, stateText, hideRight, only, order }) {
  const wanted = (verdict) => (only ? verdict === only : !hideRight || verdict !== RIGHT);
  const has = (text) => (text ?? "").toLowerCase().includes(hostText);
  const named = new Set(columns.filter((column) => column.text.includes(stateText)));
  const used = new Set();
  const rows = hosts.filter((host) => {
    if (!has(host.id) && !has(host.answer)) return false;
    let shows = !stateText && (!host.states.size || host.verdict === BROKEN) && wanted(host.verdict);
    if (only === RIGHT && columns.length && !host.states.size) shows = false;
    for (const { column, verdict } of host.states.values()) {
      if (named.has(column) && wanted(verdict)) {
        used.add(column);
        shows = true;
      }
    }
    return shows;
  });
  return { rows: rows.sort(ORDERS[order]), columns: columns.filter((column) => used.has(column)) };
}

// Text children are text: nothing on this page is ever parsed as markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function mark(verdict) {
  const element = make("span", `mark ${verdict.style}`, verdict.sign);
  element.ariaLabel = verdict.name;
  return element;
}

// Paths differ at their ends, so a long text loses its middle.
function shortened(text, most) {
  const letters = [...text];
  const start = Math.floor(most / 4);
  return letters.length <= most ? text : `${letters.slice(0, start).join("")}…${letters.slice(start + 1 - most).join("")}`;
}

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const duration = (ms) => (ms < 1000 ? `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
const errorName = (host) => host.error.replaceAll("_", " ");
