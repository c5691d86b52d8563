// The heading, the totals, the side panels, and what each control does.

const MOST_LISTED = 8;
const MOST_LINES = 5000;
let only = null;

function tally(verdict) {
  const cells = columns.flatMap((column) => column.cells.filter((cell) => cell.verdict === verdict));
  return { states: cells.length, hosts: new Set(cells.map((cell) => cell.host)).size };
}

function drawHeading() {
  document.title = `${job.title} · natron report`;
  byId("job").textContent = job.title;
  byId("facts").textContent = job.facts.join("  ·  ");
  const having = (...verdicts) => hosts.filter((host) => verdicts.includes(host.verdict)).length;
  const worst = [[FAILED, BROKEN], [DRIFTED], [NOT_KNOWN], [CHANGED]].find((verdicts) => having(...verdicts));
  const all = counted(hosts.length, "host");
  const [verdict, text] = worst
    ? [worst[0], `${number(having(...worst))} of ${all} ${worst[0].name}`]
    : hosts.length ? [RIGHT, `${all} ${columns.length ? "right" : "succeeded"}`] : [FAILED, "No host matched"];
  Object.assign(byId("summary"), { className: verdict.style, textContent: `${verdict.sign} ${text}` });
}

function drawTotals() {
  const tile = (verdict, count, noun, words) => {
    const figure = make("span", "", make("b", "", number(count)), ` ${noun}`);
    const button = make("button", "card", mark(verdict), figure, make("span", "soft", words));
    Object.assign(button, { verdict, disabled: !count });
    button.addEventListener("click", () => {
      only = only === verdict ? null : verdict;
      applyFilters();
    });
    return button;
  };
  const hostTile = (verdict, words) => {
    const count = hosts.filter((host) => host.verdict === verdict).length;
    return tile(verdict, count, count === 1 ? "host" : "hosts", words);
  };
  const stateTile = (verdict) => {
    const { states, hosts } = tally(verdict);
    return tile(verdict, states, verdict.name, `on ${counted(hosts, "host")}`);
  };
  const tiles = columns.length
    ? [...VERDICTS.map(stateTile), hostTile(BROKEN, "without a result")]
    : [hostTile(RIGHT, "succeeded"), hostTile(BROKEN, "failed")];
  byId("totals").replaceChildren(...tiles);
}

function ranking(id, title, entries) {
  const top = entries.sort((a, b) => b.size - a.size).slice(0, MOST_LISTED);
  const buttons = top.map(({ label, size, figure, tip, choice }) => {
    const meter = make("span", "meter");
    meter.style.width = `${(100 * size) / (top[0].size || 1)}%`;
    const button = make("button", "entry", make("span", "", shortened(label, 30)), meter, make("span", "soft", figure));
    button.title = tip ?? label;
    button.addEventListener("click", () => choose(choice));
    return button;
  });
  byId(id).replaceChildren(make("h2", "", title), ...buttons);
  byId(id).hidden = !top.length;
}

function drawRankings() {
  const common = columns.flatMap((column) => {
    const off = column.cells.filter((cell) => cell.verdict !== RIGHT);
    return off.length ? [{ label: column.label, size: off.length, figure: counted(off.length, "host"), choice: off[0] }] : [];
  });
  ranking("common", "Most often not right", common);
  const ofColumn = ({ label, cells }) => {
    const choice = cells.reduce((slowest, cell) => (cell.ms > slowest.ms ? cell : slowest));
    const mean = cells.reduce((sum, cell) => sum + cell.ms, 0) / cells.length;
    const tip = `${label}: ${duration(choice.ms)} on ${choice.host.id}, ${duration(mean)} on average`;
    return { label, size: choice.ms, figure: duration(choice.ms), tip, choice };
  };
  const ofHost = (host) => ({ label: host.id, size: host.ms, figure: duration(host.ms), choice: { host, column: null } });
  if (columns.length) ranking("slowest", "Slowest states", columns.map(ofColumn));
  else ranking("slowest", "Slowest hosts", hosts.map(ofHost));
}

function block(title, text, isDiff) {
  const style = (line) => (!isDiff ? "" : /^(@@|--- |\+\+\+ )/.test(line) ? "soft" : { "+": "added", "-": "removed" }[line[0]]);
  const lines = text.replace(/\n$/, "").split("\n");
  lines.push(...(lines.length > MOST_LINES ? [lines.splice(MOST_LINES).join("\n")] : []));
  return [make("h3", "", title), make("pre", "", ...lines.map((line) => make("span", style(line), line)))];
}

function facts(pairs) {
  return make("dl", "", ...Object.entries(pairs).flatMap(([key, text]) => (text ? [make("dt", "", key), make("dd", "", text)] : [])));
}

function describeState({ host, column, verdict, detail, ms }) {
  return [
    make("h2", "", mark(verdict), `${column.id} on ${host.id}: ${verdict.name}`),
    facts({ Function: column.fun, Name: detail.name, SLS: detail.sls, Time: duration(ms), Comment: detail.comment.trim(), Warnings: detail.warnings }),
    ...detail.changes.flatMap(([key, text]) => block(key, text, key === "diff")),
  ];
}

function describeHost(host) {
  const cells = [...host.states.values()];
  const counts = VERDICTS.map((verdict) => [cells.filter((cell) => cell.verdict === verdict).length, verdict.name]);
  const states = counts.filter(([count]) => count).map((pair) => pair.join(" ")).join(", ");
  return [
    make("h2", "", mark(host.verdict), host.id),
    facts({ Error: host.error && errorName(host), Cause: host.cause, Hint: host.hint, States: states, Time: duration(host.ms) }),
    ...(host.answer && host.answer !== host.cause ? block("Answer", host.answer, false) : []),
  ];
}

function choose({ host, column }) {
  current = { host, column };
  const cell = host.states.get(column);
  byId("detail").replaceChildren(...(cell ? describeState(cell) : describeHost(host)));
  byId("detail").parentElement.scrollTop = 0;
  scrollToCurrent();
  drawGrid();
}

function applyFilters() {
  const text = (id) => byId(id).value.trim().toLowerCase();
  const [hideRight, order] = [byId("hide-right").checked, byId("order").value];
  view = select({ hostText: text("host-filter"), stateText: text("state-filter"), hideRight, only, order });
  const share = (some, all, noun) => (some.length < all.length ? `${number(some.length)} of ` : "") + counted(all.length, noun);
  byId("shown").textContent = share(view.rows, hosts, "host") + (columns.length ? `, ${share(view.columns, columns, "state")}` : "");
  for (const button of byId("totals").children) button.ariaPressed = String(button.verdict === only);
  grid.scrollTo(0, 0);
  drawGrid();
}

grid.addEventListener("scroll", drawGrid, { passive: true });
grid.addEventListener("click", ({ target }) => {
  const choice = target.closest(".cell, .bar, .host")?.choice;
  if (choice) choose(choice);
});
grid.addEventListener("keydown", (event) => {
  const next = neighbour(event.key);
  if (!next) return;
  event.preventDefault();
  choose(next);
});
byId("filters").addEventListener("input", applyFilters);
window.addEventListener("resize", drawGrid);

byId("state-filter").hidden = !columns.length;
if (!columns.length) byId("host-filter").placeholder = "Host or answer";
byId("detail").append(make("p", "soft", `Click a ${columns.length ? "cell for its comment and diff" : "host for its whole answer"}.`));
drawHeading();
drawTotals();
drawRankings();
applyFilters();
