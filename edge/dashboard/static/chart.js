// Sensor curves, with the phases shaded. Each is drawn as its change from its own baseline, since
// sensors differ by orders of magnitude.

import { h } from "./dom.js";

const WIDTH = 1000;
const HEIGHT = 100;
const scale = new Intl.NumberFormat([], {
  maximumSignificantDigits: 2, notation: "compact", signDisplay: "exceptZero",
});

/** Steps of the golden angle keep neighbours apart, for any number of channels. */
export const hue = (channel) => Math.round(175 + 137.5 * channel) % 360;

/** Each point is { seconds, phase, values }. The curves break at a pause of over `gap` seconds. */
export function chart(points, { name, from, to, ends, gap = Infinity }) {
  const { curves, unit } = changes(points);
  const low = Math.min(0, ...curves.map((curve) => Math.min(...curve)));
  const high = Math.max(0, ...curves.map((curve) => Math.max(...curve)));
  const x = (seconds) => +((WIDTH * (seconds - from)) / (to - from || 1)).toFixed(1);
  const y = (value) => +(HEIGHT * (0.96 - (0.92 * (value - low)) / (high - low || 1))).toFixed(2);
  const joined = points.map((point, i) => i > 0 && point.seconds - points[i - 1].seconds <= gap);
  const path = (curve) =>
    curve.map((value, i) => `${joined[i] ? "L" : "M"}${x(points[i].seconds)} ${y(value)}`).join("");
  const signed = (value) => `${scale.format(value)}${unit}`;
  const label = `${name}: ${curves.length} sensors, from ${signed(low)} to ${signed(high)}`;
  return h("figure.chart", {},
    h("div.scale", { "aria-hidden": true }, h("span", {}, signed(high)), h("span", {}, signed(low))),
    h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      bands(points, joined).map(({ phase, start, end }) =>
        h(`rect.${phase}`, { x: x(start), width: Math.max(0, x(end) - x(start)), height: HEIGHT })),
      h("path.zero", { d: `M0 ${y(0)}H${WIDTH}` }),
      curves.map((curve, c) => h("path.curve", { d: path(curve), "--hue": hue(c) }))),
    h("figcaption", { "aria-hidden": true },
      h("span", {}, ends[0]),
      h("span.keys", {}, h("span.sample", {}, "sample"), h("span.purge", {}, "purge")),
      h("span", {}, ends[1])));
}

/** In per cent, unless some baseline is so near zero that its curve would hide the others. */
function changes(points) {
  const resting = points.filter((point) => point.phase === "baseline");
  const reference = resting.length ? resting : points.slice(0, 1);
  const baselines = points[0].values.map((_, c) => median(reference.map((p) => p.values[c] ?? 0)));
  const curves = baselines.map((base, c) => points.map((p) => (p.values[c] ?? base) - base));
  const scalable = (curve, c) => curve.every((v) => Math.abs(v) <= 100 * Math.abs(baselines[c]));
  if (!curves.every(scalable)) return { curves, unit: "" };
  const scaled = (curve, c) => curve.map((v) => (100 * v) / Math.abs(baselines[c] || 1));
  return { curves: curves.map(scaled), unit: "%" };
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

function bands(points, joined) {
  const runs = [];
  points.forEach(({ seconds, phase }, i) => {
    if (joined[i]) runs.at(-1).end = seconds;
    if (!joined[i] || runs.at(-1).phase !== phase) runs.push({ phase, start: seconds, end: seconds });
  });
  return runs.filter(({ phase }) => phase === "sample" || phase === "purge");
}
