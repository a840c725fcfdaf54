// A row for each operator and a column for each kind of input. A cell is its worst case, and leads to all.
const FIRST_OPERATORS = 15;
const WORST_FIRST = ["mismatch", "failed", "slower", "faster", "undecided", "same", "skipped", "new"];
const SIGNS = { same: "=", undecided: "?" };

const departure = (c) => Math.abs(Math.log(c.ratio?.[0] ?? 1));
const worseFirst = (a, b) => WORST_FIRST.indexOf(a.verdict) - WORST_FIRST.indexOf(b.verdict) || departure(b) - departure(a);
const worstOf = (own) => own.reduce((worst, c) => (worseFirst(c, worst) < 0 ? c : worst));

function overviewCell(operator, kind, own) {
  if (!own) return html("td");
  const worst = worstOf(own), changed = ["slower", "faster"].includes(worst.verdict);
  const strength = changed ? Math.min(45, 16 + 20 * departure(worst)) : { same: 7, skipped: 0, new: 0, undecided: 14 }[worst.verdict] ?? 35;
  const counts = [...grouped(own, (c) => c.verdict)].map(([verdict, { length }]) => `${length} ${verdict}`);
  const onclick = () => {
    choose({ operator, filter: kind });
    revealCases();
  };
  return html("td", {}, html(
    "button",
    { class: worst.verdict, style: `--strength: ${strength}%`, title: `${operator} ${kind}: ${counts.join(", ")}`, onclick },
    changed ? worst.change : SIGNS[worst.verdict] ?? worst.verdict,
  ));
}

function setUpOverview() {
  const byOperator = grouped(cases, (c) => c.operator);
  // Those with a regression come first, since a narrow screen shows only a few.
  const regressed = new Set(cases.filter((c) => WORST_FIRST.indexOf(c.verdict) < WORST_FIRST.indexOf("faster")).map(kindOf));
  const kinds = [...new Set(cases.map(kindOf))].sort((a, b) => regressed.has(b) - regressed.has(a) || byName(a, b));
  const ranked = operators
    .map((each) => ({ ...each, worst: worstOf(byOperator.get(each.name)) }))
    .sort((a, b) => worseFirst(a.worst, b.worst));
  const row = ({ name, answer, change, interval }) => {
    const byKind = grouped(byOperator.get(name), kindOf);
    const onclick = () => {
      choose({ operator: name });
      revealCases();
    };
    return html(
      "tr", {}, html("th", {}, html("button", { onclick }, name)),
      html("td", { class: "dim" }, answer),
      html("td", { class: "dim", title: interval }, change),
      ...kinds.map((kind) => overviewCell(name, kind, byKind.get(kind))),
    );
  };
  let most = FIRST_OPERATORS;
  const draw = () => {
    const found = ranked.filter(({ name }) => name.toLowerCase().includes(byId("find").value.trim().toLowerCase()));
    byId("overview").tBodies[0].replaceChildren(...found.slice(0, most).map((each) => (each.row ??= row(each))));
    byId("all-operators").hidden = found.length <= FIRST_OPERATORS;
    byId("all-operators").textContent = found.length > most ? `Show all ${number(found.length)} operators` : "Show fewer";
  };
  const headings = ["operator", "answer", operators.some((each) => each.change) && "over all cases", ...kinds.map((kind) => (kind !== "kind=none" ? kind.split("=")[1] : kinds.length > 1 ? "other" : "worst case"))];
  byId("overview").tHead.append(html("tr", {}, ...headings.map((each) => html("th", {}, each))));
  byId("finder").hidden = ranked.length <= FIRST_OPERATORS;
  byId("find").oninput = draw;
  byId("all-operators").onclick = ({ target }) => {
    most = most === FIRST_OPERATORS ? Infinity : FIRST_OPERATORS;
    draw();
    if (most === FIRST_OPERATORS) target.scrollIntoView({ block: "center" });
  };
  draw();
}
