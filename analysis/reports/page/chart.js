// Ratios as points in SVG. An axis is {low, high, place(value), ticks(most), label(value)}.
const MARGIN = { left: 88, right: 12, top: 10, bottom: 24 };
const REACH = 24; // Pixels within which the pointer picks a point.
const SPEED = ["slower", "faster"], MEMORY = ["more", "less"];
const BAR = 5; // The height of a bar of the histogram.

const extent = (values) => values.reduce(([a, b], v) => [Math.min(a, v), Math.max(b, v)], [Infinity, -Infinity]);
const short = (value) => number(Number(value.toPrecision(3)));
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, n) => from + n);
const multiples = (step, low, high) => range(Math.ceil(low / step), Math.floor(high / step)).map((n) => n * step);
const decades = (digits, every = 1) => multiples(every, -12, 15).flatMap((n) => digits.map((d) => d * 10 ** n));

// `choices` are sets of round values, the densest first. The ticks are the first set that fits.
function logAxis(values, choices, label) {
  const [least, most] = extent(values), room = Math.max(1.01, (most / least) ** 0.04);
  const low = least / room, high = most * room;
  const within = choices.map((set) => set.filter((each) => low <= each && each <= high));
  const ticks = (count) => within.find((set) => set.length <= count) ?? within.at(-1);
  return { low, high, place: Math.log, ticks, label };
}

function ratioAxis(ratios, [above, below]) {
  const [least, most] = extent([...ratios, 1 / 1.03, 1.03]), largest = Math.max(most, 1 / least);
  const even = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5].filter((step) => largest < 1 + 12 * step && largest < 3);
  const factors = [
    ...even.map((step) => range(1, 14).map((n) => 1 + n * step)),
    [1.5, ...decades([1, 2, 3, 4, 5, 7])], [1.5, ...decades([1, 2, 3, 5])],
    decades([1, 2, 5]), decades([1, 3]), decades([1]), decades([1], 2),
  ].map((set) => set.filter((each) => each > 1));
  const label = (r) => (r === 1 ? "same" : r > 1 ? `${short(r)}x ${above}` : `${short(1 / r)}x ${below}`);
  return logAxis([least, most], factors.map((set) => [1, ...set, ...set.map((each) => 1 / each)]), label);
}

// `units` pairs each scale with its suffix, the smallest first. A lone value gets a decade around it.
function amountAxis(values, units) {
  const [least, most] = extent(values), room = Math.max(1, Math.sqrt(10 * least / most));
  const label = (value) => {
    const [scale, suffix] = units.findLast(([scale]) => value >= scale * 0.999) ?? units[0];
    return short(value / scale) + suffix;
  };
  const choices = [decades([1, 2, 5]), decades([1, 3]), decades([1]), decades([1], 2), decades([1], 3)];
  return logAxis([least / room, most * room], choices, label);
}

function dateAxis(times) {
  const MINUTE = 6e4, DAY = 1440 * MINUTE;
  const [first, last] = extent(times), room = Math.max((last - first) / 30, first === last ? DAY : MINUTE);
  const low = first - room, high = last + room, days = (high - low) / DAY;
  const steps = [1, 5, 15, 60, 180, 360, 720].map((each) => each * MINUTE).filter(() => days < 2);
  const ticks = (count) => {
    const least = (1.2 * (high - low)) / count; // Dates are wider than numbers.
    return multiples(steps.find((each) => each >= least) ?? DAY * Math.ceil(least / DAY), low, high);
  };
  const label = (time) => {
    const parts = time % DAY ? { timeStyle: "short" } : { month: "short", [days > 600 ? "year" : "day"]: "numeric" };
    return new Date(time).toLocaleString("en-GB", { ...parts, timeZone: "UTC" });
  };
  return { low, high, place: (time) => time, ticks, label };
}

// A chart follows its element's width. `onPick` hears of the point under the pointer or the arrow
// keys, and `onOpen` of a click or Enter on it.
class Chart {
  constructor(element, onPick, onOpen) {
    Object.assign(this, { element, onPick });
    element.tabIndex = 0;
    element.onpointermove = element.onpointerdown = (event) => this.pick(this.nearest(event));
    element.onclick = (event) => event.pointerType !== "touch" && this.nearest(event) && onOpen(this.picked);
    element.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const points = this.plot.points.toSorted((a, b) => a.x - b.x), at = points.indexOf(this.picked);
      if (step) this.pick(at < 0 ? points.at(Math.min(step, 0)) : points[at + step]);
      if (event.key === "Enter" && this.picked) onOpen(this.picked);
    };
    new ResizeObserver(() => this.plot && this.draw()).observe(element);
  }

  // x, y      the axes; x may have a title
  // points    {x, y, colour}, and perhaps the interval {low, high}
  // context   points drawn faintly, which cannot be picked
  // band      the ratio within which times count as the same
  // line      points to join; `rules` are {x, colour}, for upright lines
  // histogram whether to count the points by height, where there is room
  show(plot) {
    this.plot = { context: [], line: [], rules: [], band: 1, ...plot };
    this.picked = null;
    this.draw();
  }

  draw() {
    const { x, y, points, context, line, rules, band, histogram } = this.plot;
    const { clientWidth: width, clientHeight: height } = this.element;
    const aside = histogram && width > 600 ? 70 : 0;
    const { left, top } = MARGIN, right = width - MARGIN.right - aside, bottom = height - MARGIN.bottom;
    const scale = ({ low, high, place }, from, to) => (value) => {
      const share = (place(value) - place(low)) / (place(high) - place(low));
      return Math.round(10 * (from + (to - from) * Math.min(1, Math.max(0, share)))) / 10;
    };
    const X = (this.X = scale(x, left, right)), Y = (this.Y = scale(y, bottom, top));
    // One path for many marks draws ten thousand of them at once.
    const path = (kind, parts, style = "") => svg("path", { class: kind, d: parts.join(""), style });
    // Of thousands, few stand apart, and their intervals would be one blot.
    const isCrowded = points.length + context.length > 2000, snap = (at) => (isCrowded ? 2 * Math.round(at / 2) : at);
    const marks = (own) => own.map((p) => `M${snap(X(p.x))} ${snap(Y(p.y))}h0`);
    const dots = (own) => (isCrowded ? [...new Set(marks(own))] : marks(own));
    const size = points.length > 2000 ? 4 : points.length > 100 ? 6 : 9;
    const xTicks = x.ticks((right - left) / 48), yTicks = y.ticks((bottom - top) / 28);
    const colours = [...grouped(points, (p) => p.colour)].sort(([, a], [, b]) => b.length - a.length);
    const bars = aside ? [...grouped(points, (p) => Math.round(Y(p.y) / BAR) * BAR)] : [];
    const [, tallest] = extent(bars.map(([, own]) => own.length));
    this.ring = svg("path", { class: "ring" });
    this.element.replaceChildren(svg("svg", { width, height, "aria-hidden": true },
      path("band", [`M${left} ${Y(band)}H${right}V${Y(1 / band)}H${left}`]),
      path("grid", [...yTicks.map((v) => `M${left} ${Y(v)}H${right}`), ...xTicks.map((v) => `M${X(v)} ${top}V${bottom}`)]),
      path("level", [`M${left} ${Y(1)}H${right}`]),
      ...yTicks.map((v) => svg("text", { class: "y", x: left - 6, y: Y(v) }, y.label(v))),
      ...xTicks.map((v) => svg("text", { class: "x", x: Math.min(X(v), width - 26), y: height - 6 }, x.label(v))),
      svg("text", { class: "title", x: 0, y: height - 6 }, x.title),
      ...rules.map((each) => path("rule", [`M${X(each.x)} ${top}V${bottom}`], `stroke: ${each.colour}`)),
      path("context", dots(context), `stroke-width: ${Math.min(size, 5)}`),
      path("trend", line.map((p, n) => `${n ? "L" : "M"}${X(p.x)} ${Y(p.y)}`)),
      ...colours.flatMap(([colour, own]) => [
        path("intervals", own.filter((p) => p.low && points.length <= 2000).map((p) => `M${X(p.x)} ${Y(p.low)}V${Y(p.high)}`), `stroke: ${colour}`),
        path("points", dots(own), `stroke: ${colour}; stroke-width: ${size}`),
      ]),
      path("bars", bars.map(([at, own]) => `M${right + 8} ${at}h${1 + ((aside - 9) * own.length) / tallest}`)),
      this.ring,
    ));
    this.pick(this.picked);
  }

  nearest({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    let best = null, least = REACH;
    for (const p of this.plot.points) {
      const distance = Math.hypot(box.left + this.X(p.x) - clientX, box.top + this.Y(p.y) - clientY);
      if (distance < least) [best, least] = [p, distance];
    }
    return best;
  }

  pick(point) {
    if (!point) return;
    this.ring.setAttribute("d", `M${this.X(point.x) - 8} ${this.Y(point.y)}a8 8 0 1 0 16 0a8 8 0 1 0-16 0`);
    if (point !== this.picked) this.onPick((this.picked = point));
  }
}
