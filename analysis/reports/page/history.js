const { nights, series } = await unpacked("data");
// As the night's own clock read, so that the axis and the night's date agree.
const timeOf = (night) => Date.parse(night.started.slice(0, 19) + "Z");
const x = dateAxis(nights.map(timeOf));

function describe({ night, change, reported, events }) {
  return [
    html("a", { href: night.link }, night.started.slice(0, 10)),
    `: ${change} on the repeated cases.`,
    reported && ` Its report: ${reported} over all cases, against its own reference.`,
    ...events.map((each) => html("small", { class: each.label }, html("span", { class: "kind" }, each.label), " " + each.text)),
    html("small", {}, `${night.new} against ${night.ref}`),
  ];
}

function draw(element) {
  const points = series[element.dataset.index].map(([index, y, trend, change, reported, events]) => (
    { night: nights[index], x: timeOf(nights[index]), y, trend, change, reported, events, colour: "var(--same)" }
  ));
  const chart = new Chart(
    element,
    (point) => element.nextElementSibling.replaceChildren(...describe(point)),
    (point) => location.assign(point.night.link),
  );
  const colour = (event) => `var(--${["faster", "fixed", "accepted"].includes(event.label) ? "faster" : "slower"})`;
  chart.show({
    x, y: ratioAxis(points.map((p) => p.y), element.dataset.unit === "seconds" ? SPEED : MEMORY), points,
    line: points.map((p) => ({ x: p.x, y: p.trend })),
    rules: points.flatMap((p) => p.events.map((each) => ({ x: p.x, colour: colour(each) }))),
  });
  chart.pick(points.at(-1));
}

// A chart is drawn when it comes into view, so that hundreds of series open at once.
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((each) => each.isIntersecting)) {
    watcher.unobserve(target);
    draw(target);
  }
}, { rootMargin: "600px" });
document.querySelectorAll(".chart").forEach((each) => watcher.observe(each));

byId("all-nights").onclick = ({ target }) => {
  const rest = byId("nights").querySelectorAll("tr[hidden]");
  for (const row of rest) row.hidden = false;
  rest[0].querySelector("a").focus();
  target.hidden = true;
};
