"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const runs = new Map(data.runs.map((each) => [each.run, each]));
// Plotly reads a few HTML tags in labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function draw(element) {
  const series = data.series[element.dataset.index];
  const nights = series.runs.map((each) => runs.get(each));
  const x = nights.map((each) => each.started);
  const low = Math.min(0.97, ...series.ratios), high = Math.max(1.03, ...series.ratios);
  const margin = (high - low) / 20;
  const dotted = (at) => ({
    type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: { color: "#5b6570", dash: "dot", width: 1 },
  });
  Plotly.newPlot(element, [
    {
      x, y: series.ratios, mode: "markers", marker: { color: "#0369a1", size: nights.length > 60 ? 4 : 8 },
      text: nights.map((each) => `${plain(each.build)}<br>against ${plain(each.ref)}`),
      hovertemplate: "%{x|%Y-%m-%d}: %{y:.3f}x<br>%{text}<extra></extra>",
    },
    { x, y: series.trend, mode: "lines", line: { color: "#c2410c", width: 1.5 }, hoverinfo: "skip" },
  ], {
    showlegend: false, hovermode: "closest", margin: { l: 55, r: 10, t: 10, b: 35 },
    yaxis: { range: [low - margin, high + margin], ticksuffix: "x" },
    shapes: series.changes.filter((each) => each.kind === "step").map((each) => dotted(each.after.started)),
  }, { displayModeBar: false, responsive: true });
  element.on("plotly_click", ({ points }) => {
    location.href = data.links[series.runs[points[0].pointIndex]];
  });
}

// A chart is drawn when it comes into view, so that a hundred series open at once.
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((each) => each.isIntersecting)) {
    watcher.unobserve(target);
    draw(target);
  }
}, { rootMargin: "400px" });
document.querySelectorAll(".series").forEach((each) => watcher.observe(each));
