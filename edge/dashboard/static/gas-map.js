// The map of the gases: a ring where each lay at calibration, and a dot where it lies now.

import { h } from "./dom.js";
import { seriesColour } from "./plot.js";

const LEAST_WIDTH = 240;
const MARGIN = 22;
const LETTER_PX = 6.8;
const LINE_PX = 11;
const LONGEST_NAME = 18;

/** `response` is that of the `map` command. Gases in `first` get their names placed first. */
export function gasMap({ gases, exposure, exposure_id: id }, { width: room, first }) {
  if (!gases.length) return h("p.empty", {}, "The map needs two known gases.");
  const width = Math.max(LEAST_WIDTH, room);
  const height = Math.round(width * 0.75);
  const points = [...gases.flatMap((gas) => [gas.calibrated, gas.now]), ...(exposure ? [exposure] : [])];
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const span = (values) => Math.max(...values) - Math.min(...values) || 1;
  const middle = (values) => (Math.max(...values) + Math.min(...values)) / 2;
  const scale = Math.min((width - 4 * MARGIN) / span(xs), (height - 2 * MARGIN) / span(ys));
  const place = ([x, y]) => [width / 2 + scale * (x - middle(xs)), height / 2 - scale * (y - middle(ys))];

  const taken = [];
  /** Beside its point, on the first side where it covers no other name. */
  function name(text, [x, y]) {
    const letters = [...text];
    const short = letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : text;
    const size = short.length * LETTER_PX;
    const sides = [[x + 9, y + 4], [x - 9 - size, y + 4], [x - size / 2, y - 10], [x - size / 2, y + 19]];
    const free = ([left, base]) => left >= 0 && left + size <= width &&
      taken.every((box) => left > box.right || left + size < box.left || Math.abs(base - box.base) > LINE_PX);
    const [left, base] = sides.find(free) ?? [];
    if (left === undefined) return null;
    taken.push({ left, right: left + size, base });
    return h("text", { x: left, y: base }, short);
  }
  const here = exposure && place(exposure);
  const rank = ({ gas }) => (first.includes(gas) ? 0 : 1);
  const named = (some) => some.map((gas) => name(gas.gas, place(gas.now)));
  const names = [here && name(`#${id}`, here), ...named(gases.filter((gas) => !rank(gas)))];
  // The other names also keep off the dots, and are left out where there is no room.
  for (const [x, y] of gases.map((gas) => place(gas.now))) taken.push({ left: x - 4, right: x + 4, base: y + 4 });
  names.push(...named(gases.filter(rank)));
  const mark = (gas, index) => {
    const [[x1, y1], [x2, y2]] = [place(gas.calibrated), place(gas.now)];
    return h(first.length && rank(gas) ? "g.faint" : "g", { "--colour": seriesColour(index) },
      h("title", {}, gas.gas),
      h("circle.spread", { cx: x2, cy: y2, r: Math.min(gas.spread * scale, height / 3) }),
      h("line", { x1, y1, x2, y2 }),
      h("circle.then", { cx: x1, cy: y1, r: 4.5 }),
      h("circle.now", { cx: x2, cy: y2, r: 5 }));
  };
  return h("figure.map", {},
    h("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Map of ${gases.length} gases` },
      gases.map(mark),
      here && h("path.exposure", { d: `M${here[0] - 6} ${here[1] - 6}l12 12m0 -12l-12 12` }),
      names),
    h("figcaption", {}, ["○ at calibration", "● now, with its spread", here && "✕ this exposure"].map((text) => text && h("span", {}, text))));
}
