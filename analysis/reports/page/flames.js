// A differential flame graph. A box is a function under the callers above it, as wide as its time on
// new, and as strongly coloured as the share of that time which ref did not spend there.
function drawFlame(holder, { ratio, seconds, frames }, top = -1) {
  const ends = [0], boxes = [], readout = html("p", { class: "dim", "aria-live": "polite" }, "Choose a box to widen it, and again to go back.");
  const placed = frames.map(([depth, name, place, ref, now, calls]) => {
    const start = ends[depth];
    [ends[depth], ends[depth + 1]] = [start + now, start];
    return { depth, name, place, ref, now, calls, start };
  });
  const { start: from, now: width, depth: level } = placed[top] ?? { start: 0, now: 1, depth: -1 };
  const time = amountAxis([1], ACROSS["time on ref"].units).label;
  placed.forEach((each, n) => {
    const left = Math.max(0, (each.start - from) / width), right = Math.min(1, (each.start + each.now - from) / width);
    if (right - left < 0.004) return;
    const added = 1 - each.ref / (ratio * each.now);
    const told = `${each.name} (${each.place}): ${each.ref ? time(each.ref * seconds) : "nothing"} -> ${time(each.now * ratio * seconds)}; `
      + `calls ${number(each.calls[0])} -> ${number(each.calls[1])}`;
    const style = `left: ${100 * left}%; width: ${100 * (right - left)}%; top: ${1.5 * each.depth}rem; --strength: ${Math.round(55 * Math.min(1, Math.abs(added)))}%`;
    const tell = () => (readout.textContent = told);
    const onclick = () => {
      drawFlame(holder, { ratio, seconds, frames }, each.depth === level ? -1 : n);
      holder.querySelector(`[data-box="${n}"]`)?.focus();
    };
    boxes.push(html("button", { class: added > 0 ? "slower" : "faster", style, title: told, "data-box": n, onpointerenter: tell, onfocus: tell, onclick }, each.name));
  });
  const graph = html("div", { class: "flame", style: `height: ${1.5 * (1 + Math.max(...placed.map((each) => each.depth)))}rem` }, ...boxes);
  holder.replaceChildren(graph, readout);
  oneTabStop(graph, "button");
}

function setUpFlames() {
  for (const details of document.querySelectorAll("[data-flame]")) {
    const draw = () => details.open && drawFlame(details.lastElementChild, flames[details.dataset.flame]);
    details.ontoggle = draw;
    draw();
  }
}
