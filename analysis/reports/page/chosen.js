// The plain answer for the operator or the case that is chosen, with the ways on from it.
function waysFrom(numbers) {
  return numbers.map((n) => {
    const { told, cause, has_script } = findings[n - 1];
    const ways = [
      link({ at: `finding-${n}` }, `Finding: ${told}`),
      cause && link({ at: `cause-${cause}` }, `Cause ${cause}`),
      has_script && link({ at: `script-${n}` }, "Reproducer"),
    ];
    return html("p", { class: "ways" }, ...ways);
  });
}

function drawOperator() {
  const operator = operators.find((each) => each.name === chosenOperator());
  const own = findings.flatMap((each, n) => (each.operator === operator?.name ? [n + 1] : []));
  byId("answer").hidden = !operator;
  if (operator) byId("answer").replaceChildren(html("p", {}, html("b", {}, operator.name), `: ${operator.told}`), ...waysFrom(own));
}

function drawCase() {
  const c = cases.find((each) => each.id === view.case);
  byId("case").hidden = !c;
  if (!c) return;
  const own = findings.flatMap((each, n) => (each.cases.some((place) => cases[place] === c) ? [n + 1] : []));
  byId("case").replaceChildren(
    html("p", { class: c.verdict }, html("span", { class: "kind" }, c.word ?? c.verdict), " ", html("code", {}, c.call)),
    html("p", { class: "dim" }, [c.inputs, c.change && `${c.change}, 95% interval ${c.interval}`, c.times, c.remark].filter(Boolean).join("; ")),
    ...waysFrom(own),
    html("p", { class: "ways" }, link({ operator: c.operator, at: "explorer" }, `Every case of ${c.operator}`), html("code", {}, `runner again RUN ${c.id}`)),
  );
}

followers.push([["operator", "finding"], drawOperator], [["case"], drawCase]);
