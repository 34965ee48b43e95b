// A line chart, drawn by uPlot, with a legend and a line that gives the values under the cursor.
// The cursor follows a finger, the mouse or the arrow keys. A chart is drawn once it comes into
// view, and freed when it is hidden or removed.

import { fill, h, redraw } from "./dom.js";

const FEW = 3; // series, whose values are all given at once
const LONG_LABEL = 18; // letters, beyond which a label has a row of the legend to itself
const NEAR_PX = 100; // to the viewport, to count as in view
const dark = matchMedia("(prefers-color-scheme: dark)");
const built = new Set();
const plots = new WeakMap();
const sizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) plots.get(target).resize(Math.floor(contentRect.width));
});
const arrivals = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) plots.get(target).rebuild(true);
}, { rootMargin: `${NEAR_PX}px` });
let palette = new Map();

dark.addEventListener("change", () => {
  palette = new Map();
  for (const plot of [...built]) plot.rebuild();
});

/** A colour of the style sheet, by its variable's name. */
function colour(name) {
  if (!palette.has(name)) palette.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  return palette.get(name);
}

/** Steps of the golden angle keep neighbours apart, for any number of series. */
const hue = (index) => Math.round(175 + 137.5 * index) % 360;

/** The CSS colour of a sensor or a gas, by its place in their list. */
export const seriesColour = (index) => `hsl(${hue(index)} var(--curve))`;

function nearViewport(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > -NEAR_PX && top < innerHeight + NEAR_PX;
}

export class Plot {
  #chart = null;
  #width = 0;
  #data = { xs: [], series: [] };
  #picked = null; // the series that stands out
  #nearest = null; // to the cursor
  #place = null; // of the cursor, in `xs`

  /**
   * `x` and `y` each have `format`, and may have a `range`; `x.time` is for Unix seconds.
   * `legend` is "open" or "folded". A `bare` chart has no axes, legend or cursor.
   */
  constructor(options) {
    this.options = options;
    const { height, legend, bare } = options;
    this.area = h("div.plot", { role: "img", "--height": `${height}px` });
    this.readout = h("p.readout");
    this.legend = h("ul.legend", { "aria-label": "Legend" });
    const folded = legend === "folded" && h("details", { ontoggle: () => this.#drawLegend() }, h("summary", {}, "Legend"), this.legend);
    this.element = h("figure.chart", {}, this.area, !bare && [this.readout, folded || this.legend]);
    if (!bare) this.#listen();
    plots.set(this.area, this);
    sizes.observe(this.area);
  }

  /**
   * Each series has `label` and `values`, and may have `colour`, `dash`, `dots`, `faulty`, and
   * `note`, which its legend entry shows. `under` draws beneath the lines. `at` gives the text for an index of `xs`,
   * and `caption()` what is shown while there is no cursor. `captionKey` changes when that does.
   */
  show(data) {
    const shape = ({ series }) => JSON.stringify(series.map(({ label, faulty }) => [label, faulty]));
    const same = shape(data) === shape(this.#data);
    this.#data = data;
    this.area.ariaLabel = data.name;
    if (!same) this.#picked = this.#nearest = null;
    if (same && this.#chart) this.#chart.setData(this.#columns());
    else this.rebuild();
    this.#drawLegend();
    return this;
  }

  resize(width) {
    this.#width = width;
    if (width && this.#chart) this.#chart.setSize({ width, height: this.options.height });
    else this.rebuild();
  }

  rebuild(inView = false) {
    this.#chart?.destroy();
    this.#chart = null;
    built.delete(this);
    arrivals.unobserve(this.area);
    if (!this.#width || !this.#data.xs.length) return;
    if (!inView && !nearViewport(this.area)) return arrivals.observe(this.area);
    built.add(this);
    const { height, x, y, bare } = this.options;
    const axis = {
      show: !bare, stroke: colour("muted"), font: "12px system-ui, sans-serif", gap: 4,
      grid: { stroke: colour("line"), width: 1 }, ticks: { show: false },
    };
    const labels = (format) => (_, ticks) => ticks.map((tick) => format(tick));
    this.#chart = new uPlot({
      width: this.#width, height,
      padding: bare ? [3, 0, 3, 0] : [8, x.time ? 26 : 12, 0, 0],
      legend: { show: false },
      cursor: { show: !bare, y: false, points: { show: false }, drag: { x: false, y: false } },
      tzDate: x.utc ? (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC") : undefined,
      scales: { x: { time: Boolean(x.time), range: x.range }, y: { range: y.range } },
      axes: [
        { ...axis, size: 28, gap: 8, space: x.time ? 72 : 56, incrs: x.steps, values: labels(x.format) },
        { ...axis, size: 52, space: 26, incrs: y.steps, values: labels(y.format) },
      ].map((each) => Object.fromEntries(Object.entries(each).filter(([, value]) => value !== undefined))),
      series: [{}, ...this.#data.series.map((series, index) => ({
        stroke: () => this.#stroke(index),
        width: series.dots ? 0 : series.faulty || this.#data.series.length <= FEW ? 2 : 1.25,
        dash: series.dash,
        points: { show: () => series.dots || (!bare && this.#data.xs.length < 15), size: 5, fill: () => this.#stroke(index) },
      }))],
      hooks: { drawClear: [(chart) => this.#data.under?.(chart)], setCursor: [() => this.#follow()] },
    }, this.#columns(), this.area);
  }

  #columns() {
    return [this.#data.xs, ...this.#data.series.map((series) => series.values)];
  }

  #stroke(index) {
    const [own, highlighted] = [this.#data.series[index].colour, this.#picked ?? this.#nearest];
    if (own) return colour(own);
    return `hsl(${hue(index)} ${colour("curve")} / ${highlighted === null || highlighted === index ? 1 : 0.18})`;
  }

  #listen() {
    const point = ({ clientX, clientY }) => {
      const box = this.#chart?.over.getBoundingClientRect();
      if (box) this.#chart.setCursor({ left: Math.min(Math.max(clientX - box.x, 0), box.width), top: Math.max(clientY - box.y, 0) });
    };
    this.area.tabIndex = 0;
    this.area.onfocus = () => this.#chart ?? this.rebuild(true);
    this.area.onpointerdown = this.area.onpointermove = (event) => event.pointerType !== "mouse" && point(event);
    this.area.onblur = () => this.#chart?.setCursor({ left: -10, top: -10 });
    this.area.onkeydown = (event) => {
      const [along, across] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
      if (along === undefined || !this.#chart) return;
      event.preventDefault();
      const { xs, series } = this.#data;
      const place = Math.min(Math.max((this.#chart.cursor.idx ?? xs.length) + along, 0), xs.length - 1);
      if (across) this.#pick(((this.#picked ?? -1) + across + series.length) % series.length);
      this.#chart.setCursor({ left: Math.max(0, this.#chart.valToPos(xs[place], "x")), top: 0 });
    };
  }

  #pick(index) {
    this.#picked = index;
    this.#chart?.redraw(false);
    this.#drawLegend();
  }

  #follow() {
    const { idx, top } = this.#chart?.cursor ?? {};
    const away = ({ values }) => (values[idx] == null ? Infinity : Math.abs(this.#chart.valToPos(values[idx], "y") - top));
    const distances = idx == null ? [] : this.#data.series.map(away);
    const nearest = distances.length > FEW ? distances.indexOf(Math.min(...distances)) : null;
    if (nearest === this.#nearest && idx == this.#place) return;
    this.#place = idx;
    if (nearest !== this.#nearest) {
      this.#nearest = nearest;
      this.#chart.redraw(false);
    }
    this.#drawLegend();
  }

  #drawLegend() {
    if (this.options.bare) return;
    const { xs, series, at, caption, captionKey } = this.#data;
    const place = this.#chart?.cursor.idx ?? null;
    const value = ({ values }) => (values[place] == null ? "–" : this.options.y.format(values[place]));
    const named = series.length > FEW ? [series[this.#picked ?? this.#nearest]].filter(Boolean) : series;
    const reading = place in xs && [at(place), ...named.map((each) => `${each.label} ${value(each)}`)].join(" · ");
    redraw(this.readout, [reading, captionKey], () => reading || caption());
    if (this.legend.parentNode.open === false) return;
    redraw(this.legend, series.map(({ label, faulty }) => [label, faulty]), () => series.map((each, index) =>
      h(`li${each.faulty ? ".faulty" : ""}${each.label.length > LONG_LABEL ? ".long" : ""}`, {
        "--colour": each.colour ? `var(--${each.colour})` : seriesColour(index),
        title: each.label,
        onclick: () => this.#pick(this.#picked === index ? null : index),
      }, h("bdi", {}, each.label), h("span"))));
    const letters = Math.max(0, ...series.map(({ label }) => label.length).filter((length) => length <= LONG_LABEL));
    this.legend.style.setProperty("--letters", letters);
    this.legend.classList.toggle("few", series.length <= FEW && !series.some((each) => each.note));
    [...this.legend.children].forEach((entry, index) => {
      const each = series[index];
      const note = reading && series.length > FEW && !each.faulty ? value(each) : each.note ?? "";
      if (entry.lastChild.textContent !== note) fill(entry.lastChild, note);
      entry.classList.toggle("picked", index === this.#picked);
    });
  }
}

/** For `under`: shade the chart from one x to another, with at least a hairline. */
export function shade({ ctx, bbox, valToPos }, from, to, name) {
  const [left, right] = [from, to].map((x) => Math.min(Math.max(valToPos(x, "x", true), bbox.left), bbox.left + bbox.width));
  ctx.save();
  ctx.fillStyle = colour(name);
  ctx.fillRect(left, bbox.top, Math.max(right - left, from === to ? 2 * devicePixelRatio : 0), bbox.height);
  ctx.restore();
}
