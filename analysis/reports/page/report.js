"use strict";
const { cases, findings, threshold, untimed } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const EVERY = "every operator";
const PAGE = 25;
// Okabe and Ito's colours, which stay apart for colour-blind readers.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#999999"];
const VERDICT_COLOURS = { slower: "#c2410c", faster: "#0369a1", same: "#9aa3ad", undecided: "#e6b800" };
// Each column's heading, its text, and the value that it sorts by.
const COLUMNS = [
  ["verdict", (c) => c.verdict],
  ["change", (c) => c.change, (c) => c.ratio?.[0] ?? Infinity],
  ["interval", (c) => c.interval, (c) => c.ratio?.[1] ?? Infinity],
  ["ref time", (c) => c.time, (c) => c.seconds ?? 0],
  ["numel", (c) => c.numel.toLocaleString("en"), (c) => c.numel],
  ["id", (c) => c.id],
  ["statement", (c) => c.stmt],
  ["inputs", (c) => [c.inputs, c.reason].filter(Boolean).join(": ")],
  ["finding", (c) => (c.finding ? "#" + c.finding : ""), (c) => c.finding ?? Infinity],
].filter(([name]) => !(untimed && ["change", "interval", "ref time"].includes(name)));
let shown = PAGE;

// Plotly reads some HTML in labels.
const asText = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const ofOperator = () => cases.filter((c) => [EVERY, c.operator].includes(byId("operator").value));

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(item[key])) groups.set(item[key], []);
    groups.get(item[key]).push(item);
  }
  return [...groups].sort(([a], [b]) => a.localeCompare(b));
}

function drawCharts() {
  const timed = ofOperator().filter((c) => c.ratio);
  const key = byId("colour").value;
  const traces = grouped(timed, key).flatMap(([name, own], index) => {
    const color = key === "verdict" ? VERDICT_COLOURS[name] : PALETTE[index % PALETTE.length];
    // One broken line draws ten thousand intervals far sooner than as many error bars.
    const intervals = {
      x: own.flatMap((c) => [c.numel, c.numel, null]),
      y: own.flatMap((c) => [c.ratio[1], c.ratio[2], null]),
      mode: "lines", line: { color, width: 1, simplify: false }, opacity: 0.5,
      legendgroup: name, showlegend: false, hoverinfo: "skip",
    };
    const points = {
      x: own.map((c) => c.numel), y: own.map((c) => c.ratio[0]),
      text: own.map((c) => asText(c.operator + " " + c.inputs) + "<br>" + c.change + " " + c.interval),
      mode: "markers", marker: { color, size: timed.length > 1000 ? 3 : 7 },
      name, legendgroup: name, hoverinfo: "text",
    };
    return [intervals, points];
  });
  const band = {
    type: "rect", xref: "paper", x0: 0, x1: 1, y0: 1 / (1 + threshold), y1: 1 + threshold,
    fillcolor: "#e9ecef", line: { width: 0 }, layer: "below",
  };
  const layout = { margin: { l: 60, r: 10, t: 30, b: 45 }, legend: { orientation: "h", y: 1.1 }, showlegend: true };
  const config = { displayModeBar: false, responsive: true };
  const logs = timed.map((c) => Math.log2(c.ratio[0]));
  const reach = logs.reduce((most, each) => Math.max(most, Math.abs(each)), 0.15);
  const step = reach > 1 ? Math.ceil(reach / 4) : reach > 0.4 ? 0.25 : 0.1;
  const ticks = [-4, -3, -2, -1, 0, 1, 2, 3, 4].map((n) => n * step);
  const ticktext = ticks.map((each) => Number((2 ** each).toPrecision(3)) + "x");
  Plotly.react("scatter", traces, {
    ...layout, shapes: [band],
    xaxis: { type: "log", dtick: 1, title: { text: "elements of x" } },
    yaxis: { type: "log", tickvals: ticks.map((each) => 2 ** each), ticktext, title: { text: "time, new / ref" } },
  }, config);
  const bars = grouped(timed, "verdict").map(([name, own]) => ({
    type: "histogram", name, x: own.map((c) => Math.log2(c.ratio[0])), hoverinfo: "y+name",
    xbins: { start: -1.025 * reach, size: reach / 20 }, marker: { color: VERDICT_COLOURS[name] },
  }));
  Plotly.react("histogram", bars, {
    ...layout, barmode: "stack",
    xaxis: { tickvals: ticks, ticktext, title: { text: "time, new / ref" } },
    yaxis: { title: { text: "cases" } },
  }, config);
}

function drawTable() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matching = ofOperator().filter((c) => {
    c.search ??= COLUMNS.map(([, text]) => text(c)).join(" ").toLowerCase();
    return words.every((word) => (/^#\d+$/.test(word) ? word === "#" + c.finding : c.search.includes(word)));
  });
  const body = byId("cases").tBodies[0];
  body.replaceChildren();
  for (const c of matching.slice(0, shown)) {
    const row = body.insertRow();
    row.className = c.verdict;
    for (const [, text] of COLUMNS) row.insertCell().textContent = text(c);
  }
  byId("count").textContent = matching.length + " of " + cases.length + " cases";
  byId("more").hidden = matching.length <= shown;
}

function sortBy(heading, value) {
  const sign = heading.ariaSort === "descending" ? 1 : -1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  cases.sort((a, b) => sign * (value(a) > value(b) ? 1 : value(a) < value(b) ? -1 : 0));
  drawTable();
}

function draw(finding) {
  if (finding) {
    byId("operator").value = finding.operator;
    byId("colour").value = finding.colour;
  }
  drawCharts();
  drawTable();
}

for (const name of [EVERY, ...new Set(cases.map((c) => c.operator).sort())]) byId("operator").add(new Option(name, name));
for (const [name, text, value] of COLUMNS) {
  const heading = byId("cases").tHead.rows[0].appendChild(document.createElement("th"));
  heading.textContent = name;
  heading.onclick = () => sortBy(heading, value ?? text);
}
for (const button of document.querySelectorAll("[data-finding]")) {
  button.onclick = () => {
    byId("filter").value = "#" + button.dataset.finding;
    draw(findings[button.dataset.finding - 1]);
    byId("scatter").scrollIntoView({ block: "center" });
  };
}
byId("all-findings")?.addEventListener("click", (event) => {
  for (const article of document.querySelectorAll("article")) article.hidden = false;
  event.target.remove();
});
byId("operator").onchange = () => { byId("filter").value = ""; draw(); };
byId("colour").onchange = drawCharts;
byId("filter").oninput = drawTable;
byId("more").onclick = () => { shown *= 4; drawTable(); };
draw(findings[0]);
