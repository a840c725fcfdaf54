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
  const attributes = {
    href: addressOf({ operator, filter: kind, at: "explorer" }),
    class: worst.verdict, style: `--strength: ${strength}%`, title: `${operator} ${kind}: ${counts.join(", ")}`,
  };
  return html("td", {}, html("a", attributes, changed ? worst.change : SIGNS[worst.verdict] ?? worst.verdict));
}

// People write a call as they would in code, so "np.clip(" finds `clip`.
function isCalled(typed) {
  const whole = typed.trim().toLowerCase().replace(/\(.*/, ""), bare = whole.replace(/^\w+\.(?=.)/, "");
  return (name) => name.toLowerCase().includes(whole) || name.toLowerCase().split(/[ .]/).some((_, n, parts) => parts.slice(n).join(".").startsWith(bare));
}

function setUpOverview() {
  const byOperator = grouped(cases, (c) => c.operator), byKind = grouped(cases, kindOf);
  const ranked = operators
    .map((each) => ({ ...each, worst: worstOf(byOperator.get(each.name)) }))
    .sort((a, b) => worseFirst(a.worst, b.worst));
  // The worst come first, since a screen shows only a few.
  const places = new Map(ranked.map(({ worst }, n) => [kindOf(worst), n]).filter(([, n]) => ranked[n].worst.verdict !== "same").reverse());
  const kinds = [...byKind.keys()].sort((a, b) => (places.get(a) ?? ranked.length) - (places.get(b) ?? ranked.length) || byName(a, b));
  const row = ({ name, answer, change, interval }) => {
    const own = grouped(byOperator.get(name), kindOf);
    return html(
      "tr", {}, html("th", {}, link({ operator: name, at: "explorer" }, name)),
      html("td", { class: "dim" }, answer),
      html("td", { class: "dim", title: interval }, change),
      ...kinds.map((kind) => overviewCell(name, kind, own.get(kind))),
    );
  };
  const draw = () => {
    const typed = view.find ?? "", matches = isCalled(typed), most = view.all ? Infinity : FIRST_OPERATORS;
    const found = ranked.filter(({ name }) => matches(name));
    const missing = typed ? left_out.filter(([name]) => matches(name)).slice(0, FIRST_OPERATORS) : [];
    if (byId("find").value !== typed) byId("find").value = typed;
    byId("overview").tBodies[0].replaceChildren(...found.slice(0, most).map((each) => (each.row ??= row(each))));
    byId("overview").hidden = !found.length;
    oneTabStop(byId("overview").tBodies[0], "a");
    byId("not-measured").replaceChildren(
      ...missing.map(([name, reason]) => html("p", {}, html("b", {}, name), ` was left out, as ${reason}.`)),
      found.length || missing.length ? "" : `This run has no operator whose name has "${typed}".`,
    );
    byId("all-operators").hidden = found.length <= FIRST_OPERATORS;
    byId("all-operators").textContent = found.length > most ? `Show all ${number(found.length)} operators` : "Show fewer";
  };
  const headings = ["operator", "answer", operators.some((each) => each.change) && "over all cases", ...kinds.map((kind) => (kind !== "kind=none" ? kind.split("=")[1] : kinds.length > 1 ? "other" : "worst case"))];
  byId("overview").tHead.append(html("tr", {}, ...headings.map((each) => html("th", {}, each))));
  byId("finder").hidden = ranked.length <= FIRST_OPERATORS && !left_out.length;
  byId("find").oninput = ({ target }) => change({ find: target.value, at: "operators" }, "find" in view);
  byId("all-operators").onclick = () => change({ all: view.all ? "" : "1", at: "operators" });
  followers.push([["find", "all"], draw]);
}
