// The chart and the table of cases. Both show what the finding, the operator and the filter select.
const { cases, findings, operators, colourings, threshold, flames, left_out } = await unpacked("data");
JSON.parse(byId("ids").textContent).forEach((id, n) => (cases[n].id = id));

const ROWS = 25;
// None is green, which would read as good. The first five stay apart for colour-blind readers.
const PALETTE = [
  "#1a82c4", "#e69f00", "#cc79a7", "#56b4e9", "#d55e00", "#8b6fe0",
  "#a9714b", "#e5484d", "#8a94a0", "#d6c32f", "#c83fd1", "#3d4fb5",
];
const SIZES = [...new Set(cases.map((c) => c.size_name))].filter(Boolean);
const sizeIn = (name) => (c) => (c.size_name === name ? c.size : null);
const ACROSS = {
  ...Object.fromEntries(SIZES.map((name) => [name, { title: name, of: sizeIn(name), units: [[1, ""], [1e3, "K"], [1e6, "M"], [1e9, "G"]] }])),
  "time on ref": { title: "time", of: (c) => c.seconds, units: [[1e-9, " ns"], [1e-6, " us"], [1e-3, " ms"], [1, " s"]] },
};
// A column shows `text`, with `below` under it, and sorts by `value` or else by its text.
const COLUMNS = [
  { name: "verdict", kind: "kind", text: (c) => c.word ?? c.verdict },
  { name: "change", kind: "figure", text: (c) => c.change, below: (c) => c.interval, value: (c) => c.ratio?.[0] },
  { name: "kernels", kind: "kernels", text: (c) => c.kernels, value: (c) => c.kernel_ratio },
  { name: cases.some((c) => c.word) ? "ref -> new" : "time, ref -> new", kind: "figure", text: (c) => c.times, value: (c) => c.seconds },
  ...SIZES.map((name) => ({ name, kind: "size", text: (c) => sizeIn(name)(c) && number(c.size), value: sizeIn(name) })),
  { name: "call", kind: "long", text: (c) => c.call, below: (c) => [c.inputs, c.remark].filter(Boolean).join("; ") },
  { name: "id", text: (c) => c.id },
].filter(({ text }) => cases.some(text));

// The kind of a case's input, such as "dtype=int8".
const kindOf = (c) => (c.kind_name ? `${c.kind_name}=${c.kind}` : "kind=none");
const byName = (a, b) => a.localeCompare(b, "en", { numeric: true });
const pointOf = new Map();
let selected = [];

// A finding implies its operator, and colours the points by what sets its cases apart.
const chosenFinding = () => findings[view.finding - 1];
const chosenOperator = () => view.operator ?? chosenFinding()?.operator ?? "";
const chosenColour = () => view.colour ?? colourings.find((name) => chosenFinding()?.picked_by.includes(name)) ?? "verdict";

const chart = new Chart(
  byId("chart"),
  ({ case: c }) => byId("readout").replaceChildren(
    html("b", {}, c.change), ` (${c.interval}) `, html("code", {}, c.call),
    html("small", {}, [c.inputs, c.times, c.id].filter(Boolean).join("; ")),
  ),
  ({ case: c }) => {
    change({ case: c.id, row: "", at: "explorer" });
    byId("case").scrollIntoView({ block: "nearest" });
  },
);

// A term matches the start of a word: "int8" is not in "uint8", nor "contiguous" in "not contiguous".
function matcher(query) {
  const plain = (text) => text.toLowerCase().replaceAll("_", "-");
  const terms = plain(query).replace(/,(\s|$)/g, " ").match(/(not +)?\S+/g) ?? [];
  const literal = (term) => term.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/ +/, " ");
  const patterns = terms.map((term) => new RegExp((/^\w/.test(term) ? "(?<!\\w|\\bnot )" : "") + literal(term)));
  const words = (c) => plain([c.verdict, c.word, c.operator, c.call, c.inputs, c.words, kindOf(c), c.remark, c.id].join(" "));
  return (c) => patterns.every((each) => each.test((c.searched ??= words(c))));
}

function drawCases() {
  const [finding, operator, filter] = [chosenFinding(), chosenOperator(), view.filter ?? ""];
  const shown = { finding: finding ? view.finding : "", operator, filter, colour: chosenColour(), across: view.across ?? byId("across").options[0]?.value };
  for (const [id, value] of Object.entries(shown)) if (byId(id).value !== value) byId(id).value = value;
  const inside = finding && new Set(finding.cases.map((n) => cases[n]));
  const own = cases.filter((c) => !operator || c.operator === operator), matches = matcher(filter);
  selected = sorted(own.filter((c) => (!inside || inside.has(c)) && matches(c)));
  byId("count").textContent = selected.length || !filter
    ? `${number(selected.length)} of ${number(cases.length)} cases`
    : `0 of ${number(cases.length)} cases: none${operator && ` of ${operator}`} has all of these words`;
  byId("clear").hidden = !(finding || operator || filter);
  drawChart(own);
  drawTable();
}

// `sort` names a column, after a minus for the largest first. Cases with no value come last, either way.
function sorted(own) {
  const sign = view.sort?.startsWith("-") ? -1 : 1, column = COLUMNS.find(({ name }) => name === view.sort?.replace(/^-/, ""));
  COLUMNS.forEach((each, n) => (byId("cases").tHead.rows[0].cells[n].ariaSort = each !== column ? null : sign > 0 ? "ascending" : "descending"));
  const value = column?.value ?? column?.text;
  return value ? own.sort((a, b) => !value(a) - !value(b) || sign * ((value(a) > value(b)) - (value(a) < value(b)))) : own;
}

// The operator's other cases stay in the chart, faintly, to show what sets the selected ones apart.
function drawChart(own) {
  const across = ACROSS[byId("across").value], key = byId("colour").value;
  const timed = own.filter((c) => c.ratio), placed = timed.filter((c) => across?.of(c) > 0);
  byId("figure").hidden = !(timed.length && across);
  if (byId("figure").hidden) return;
  const group = (c) => (key === "verdict" ? c.verdict : c.features[key]);
  const names = [...new Set(placed.map(group))].sort(byName);
  const colour = (name) => (key === "verdict" ? `var(--${name}-point, var(--${name}))` : PALETTE[names.indexOf(name) % PALETTE.length]);
  const point = (c) => ({ case: c, x: across.of(c), y: c.ratio[0], low: c.ratio[1], high: c.ratio[2], colour: colour(group(c)) });
  const chosen = new Set(selected), shown = placed.filter((c) => chosen.has(c));
  pointOf.clear();
  for (const c of shown) pointOf.set(c, point(c));
  const band = 1 + threshold, ofMemory = placed.filter((c) => c.word).length;
  const words = !ofMemory ? SPEED : ofMemory === placed.length ? MEMORY : ["worse", "better"];
  chart.show({
    x: { ...amountAxis(placed.length ? placed.map(across.of) : [1], across.units), title: across.title },
    y: ratioAxis([...placed.map((c) => c.ratio[0]), band, 1 / band], words),
    points: [...pointOf.values()], context: placed.filter((c) => !chosen.has(c)).map(point), band, histogram: true,
  });
  const counts = grouped(shown, group), others = placed.length - shown.length;
  const entry = (paint, text) => html("span", {}, html("i", { style: `background: ${paint}` }), text);
  byId("legend").replaceChildren(
    ...names.filter((name) => counts.has(name)).map((name) => entry(colour(name), `${name} (${number(counts.get(name).length)})`)),
    ...(others ? [entry("color-mix(in srgb, var(--same) 40%, transparent)", `not selected (${number(others)})`)] : []),
  );
  const missing = selected.length - shown.length;
  byId("readout").replaceChildren(html("span", { class: "dim" },
    "A point is a case, and its line is the 95% interval. Changes within the grey band count as the same.",
    missing && ` Only in the table, for want of a time or a size: ${number(missing)}.`,
  ));
}

// The rows keep their order, and the table turns to those around the chosen case.
function drawTable() {
  const place = Math.max(0, selected.findIndex((c) => c.id === view.case));
  const first = view.row in selected ? Number(view.row) : place - (place % ROWS);
  const content = (c, name, text) => (name === "call" ? html("code", {}, text) : name === "id" ? link({ ...view, case: c.id, at: "case" }, text) : text);
  const cell = (c, { name, kind = "", text, below }) => html("td", { class: kind }, content(c, name, text(c)), below?.(c) && html("small", {}, below(c)));
  byId("cases").tBodies[0].replaceChildren(...selected.slice(first, first + ROWS).map((c) => html(
    "tr", { class: c.verdict + (c.id === view.case ? " picked" : ""), onpointerenter: () => chart.pick(pointOf.get(c)) },
    ...COLUMNS.map((column) => cell(c, column)),
  )));
  oneTabStop(byId("cases").tBodies[0], "a");
  for (const [id, row] of [["earlier", first - ROWS], ["more", first + ROWS]]) {
    byId(id).hidden = !(row in selected);
    byId(id).onclick = () => change({ row: String(row), at: "cases" });
  }
  byId("rows").textContent = selected.length > ROWS ? `rows ${number(first + 1)} to ${number(Math.min(selected.length, first + ROWS))}` : "";
  chart.pick(pointOf.get(selected.find((c) => c.id === view.case)));
}

function setUpCases() {
  const offer = (id, names) => byId(id).append(...names.map((name) => new Option(name, name)));
  const select = (changes, isTyping) => change({ ...changes, case: "", row: "", at: "explorer" }, isTyping);
  offer("operator", operators.map((each) => each.name).sort());
  offer("colour", ["verdict", ...colourings]);
  offer("across", Object.keys(ACROSS).filter((name) => cases.some(ACROSS[name].of)));
  byId("finding").append(...findings.map((each, n) => new Option(each.label, n + 1)));
  byId("cases").tHead.rows[0].append(...COLUMNS.map(({ name }) => html(
    "th", {}, html("button", { onclick: () => select({ sort: view.sort === `-${name}` ? name : `-${name}` }) }, name),
  )));
  byId("finding").onchange = ({ target }) => select({ finding: target.value, operator: "", filter: "", colour: "" });
  byId("operator").onchange = ({ target }) => select({ finding: "", operator: target.value });
  byId("filter").oninput = ({ target }) => select({ filter: target.value }, "filter" in view);
  byId("colour").onchange = byId("across").onchange = ({ target }) => change({ [target.id]: target.value, at: "explorer" });
  byId("clear").onclick = () => {
    select({ finding: "", operator: "", filter: "", colour: "" });
    byId("filter").focus();
  };
  followers.push([["finding", "operator", "filter", "colour", "across", "sort"], drawCases], [["case", "row"], drawTable]);
}
