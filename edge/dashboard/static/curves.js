// Sensor curves, with the phases shaded. Each is drawn as its change from its own baseline, since
// sensors differ by orders of magnitude.

import { h } from "./dom.js";
import { Plot, shade } from "./plot.js";
import { signed, spaced } from "./words.js";

const PHASES = ["baseline", "sample", "purge"];
const MOST_POINTS = 1000;
const MOST_CHANNELS = 256;

export class Curves {
  #unit = "%";

  constructor({ height, x, legend, bare }) {
    const format = (value) => `${signed(value)}${this.#unit}`;
    this.plot = new Plot({ height, x, legend, bare, y: { format } });
    this.element = this.plot.element;
  }

  /**
   * Each point is { seconds, phase, values }, and each channel { label } and what else a series
   * may have. The curves break at a pause of over `gap` seconds.
   */
  show(points, channels, { name, at, units = "", gap = Infinity }) {
    const { curves, relative } = changes(points, channels.length);
    const rows = []; // the points, and an empty row in each pause
    points.forEach(({ seconds, phase }, i) => {
      if (i > 0 && seconds - points[i - 1].seconds > gap) rows.push({ seconds: seconds - gap / 2 });
      rows.push({ seconds, phase, i });
    });
    this.#unit = relative ? "%" : "";
    const caption = `Change from baseline${relative || !units ? "" : `, in ${units}`}`;
    this.plot.show({
      name: `${name}: ${channels.length} sensors`,
      xs: rows.map((row) => row.seconds),
      series: channels.map((channel, c) => ({ ...channel, values: rows.map((row) => curves[c][row.i] ?? null) })),
      at: (place) => [at(rows[place].seconds), rows[place].phase && spaced(rows[place].phase)].filter(Boolean).join(" · "),
      captionKey: caption,
      caption: () => [caption, h("span.key.sample", {}, "sample"), h("span.key.purge", {}, "purge")],
      under(chart) {
        for (const { phase, start, end } of bands(rows)) shade(chart, start, end, phase);
      },
    });
    return this;
  }
}

const sinceOnset = (seconds) => (Math.abs(seconds) < 600 ? `${+seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`);

/** The chart of a label request's trace. */
export function traceChart(trace, { name, height, bare }) {
  const points = trace.seconds.slice(0, MOST_POINTS).map((seconds, i) => (
    { seconds, phase: PHASES[trace.phases[i]], values: trace.values[i] ?? [] }));
  const channels = trace.channels.slice(0, MOST_CHANNELS).map((label) => ({ label }));
  return new Curves({ height, bare, legend: "folded", x: { format: sinceOnset } })
    .show(points, channels, { name, at: sinceOnset }).element;
}

/** In per cent, unless some baseline is so near zero that its curve would hide the others. */
function changes(points, count) {
  const resting = points.filter((point) => point.phase === "baseline");
  const reference = resting.length ? resting : points.slice(0, 1);
  const baselines = Array.from({ length: count }, (_, c) => median(reference.map((p) => p.values[c] ?? 0)));
  const curves = baselines.map((base, c) => points.map((p) => (p.values[c] ?? base) - base));
  const scalable = (curve, c) => curve.every((v) => Math.abs(v) <= 100 * Math.abs(baselines[c]));
  if (!curves.every(scalable)) return { curves, relative: false };
  const scaled = (curve, c) => curve.map((v) => (100 * v) / Math.abs(baselines[c] || 1));
  return { curves: curves.map(scaled), relative: true };
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

function bands(rows) {
  const runs = [];
  for (const { seconds, phase } of rows) {
    if (phase && runs.length) runs.at(-1).end = seconds;
    if (!runs.length || runs.at(-1).phase !== phase) runs.push({ phase, start: seconds, end: seconds });
  }
  return runs.filter(({ phase }) => phase === "sample" || phase === "purge");
}
