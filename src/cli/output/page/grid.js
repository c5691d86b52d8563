// The grid. Only the part that is in view has elements.

const STEP = 24;
const SPARE = 6;
const HEAD = columns.length ? 152 : 28;
const NAMES = Math.min(280, 52 + 7.6 * hosts.reduce((most, host) => Math.max(most, host.id.length), 6));
const grid = byId("grid");
let view = { rows: [], columns: [] };
let current = { host: null, column: null };

function placed(element, role, sizes) {
  element.role = role;
  for (const [name, pixels] of Object.entries(sizes)) element.style[name] = `${pixels}px`;
  return element;
}

// The items from `start` pixels on that fill `length` pixels, each with its index.
function inView(items, start, length) {
  const first = Math.max(0, Math.floor(start / STEP) - SPARE);
  return items.slice(first, Math.ceil((start + length) / STEP) + SPARE).map((item, at) => [item, first + at]);
}

function choosable(element, host, column) {
  element.choice = { host, column };
  if (host === current.host && column === current.column) {
    element.ariaSelected = "true";
    element.id = "current";
  }
  return element;
}

function drawHead(visible) {
  const labels = visible.map(([column, at]) => {
    const label = make("div", column === current.column ? "label current" : "label", shortened(column.label, 24));
    label.title = `${column.fun} ${column.label}`;
    return placed(label, "columnheader", { left: NAMES + at * STEP + 8 });
  });
  const bands = [...Map.groupBy(visible, ([column]) => column.sls)].map(([sls, members]) => {
    const band = make("div", "band", sls);
    band.title = sls;
    return placed(band, "presentation", { left: NAMES + members[0][1] * STEP, width: members.length * STEP - 4 });
  });
  const corner = placed(make("div", "corner", "Host"), "columnheader", { width: NAMES - 4 });
  return placed(make("div", "head", corner, ...bands, ...labels), "row", { height: HEAD });
}

function drawRow(host, index, visible) {
  const name = make("div", "host", mark(host.verdict), make("span", "id", host.id));
  name.title = host.id;
  name.choice = { host, column: null };
  const row = make("div", host === current.host ? "row current" : "row", placed(name, "rowheader", { width: NAMES }));
  row.ariaRowIndex = index + 2;
  if (!host.states.size) {
    const text = host.error ? `${errorName(host)}: ${host.cause}` : host.answer || "(nothing)";
    const bar = make("div", `bar ${host.verdict.style}`, text.slice(0, 400));
    const width = grid.clientWidth - NAMES - 12;
    row.append(choosable(placed(bar, "gridcell", { left: NAMES, width }), host, null));
  }
  for (const [column, at] of visible) {
    const verdict = host.states.get(column)?.verdict;
    if (!verdict) continue;
    const cell = placed(mark(verdict), "gridcell", { left: NAMES + at * STEP });
    cell.classList.add("cell");
    cell.title = cell.ariaLabel = `${host.id}, ${column.label}: ${verdict.name}`;
    row.append(choosable(cell, host, column));
  }
  return placed(row, "row", { top: HEAD + 4 + index * STEP });
}

function drawGrid() {
  const sheet = byId("sheet");
  const width = view.columns.length ? NAMES + view.columns.length * STEP + 96 : 0;
  placed(sheet, "rowgroup", { width, height: HEAD + 12 + view.rows.length * STEP });
  const visible = inView(view.columns, grid.scrollLeft, grid.clientWidth - NAMES);
  const rows = inView(view.rows, grid.scrollTop, grid.clientHeight).map(([host, at]) => drawRow(host, at, visible));
  sheet.replaceChildren(drawHead(visible), ...(rows.length ? rows : [make("p", "empty", "Nothing matches.")]));
  grid.ariaRowCount = view.rows.length + 1;
  grid.ariaActiveDescendantElement = byId("current");
}

function scrollToCurrent() {
  const within = (now, at, room) => (at < 0 ? now : Math.min(at * STEP, Math.max(now, (at + 2) * STEP - room)));
  grid.scrollTop = within(grid.scrollTop, view.rows.indexOf(current.host), grid.clientHeight - HEAD);
  grid.scrollLeft = within(grid.scrollLeft, view.columns.indexOf(current.column), grid.clientWidth - NAMES);
}

// Where an arrow key leads; to the left of the first state is the host itself.
function neighbour(key) {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key];
  if (!move || !view.rows.length) return null;
  const step = (items, item, by, least) => items[Math.max(least, Math.min(items.length - 1, items.indexOf(item) + by))];
  return { host: step(view.rows, current.host, move[0], 0), column: step(view.columns, current.column, move[1], -1) ?? null };
}
