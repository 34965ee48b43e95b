// What helps to name an exposure: the likeliest gases' typical curves, and its place on the map.

import { traceChart } from "./curves.js";
import { afterPaint, fill, h } from "./dom.js";
import { Plot } from "./plot.js";
import { sendQuery } from "./server.js";

const HEIGHT = 46;

/** Both parts are empty until `load`. The first keeps its height, so that no button moves. */
export function comparison(device, id, scores) {
  const typical = h("div.typical");
  const map = h("div");
  const details = h("details.on-map", {}, h("summary", {}, "Where it falls on the map"), map);
  const say = (text) => [typical, map].forEach((part) => fill(part, h("p.muted", {}, text)));
  let asked = false;

  function draw(response) {
    const likely = response.gases.filter((gas) => gas.trace || gas.peaks).sort((a, b) => scores[b.gas] - scores[a.gas] || 0);
    fill(typical, likely.length ? likely.map(thumbnail) : h("p.muted", {}, "No typical curves yet."));
    details.ontoggle = async () => {
      if (!details.open) return;
      const { gasMap } = await import("./gas-map.js");
      fill(map, gasMap(response, { width: details.clientWidth, first: likely.map((gas) => gas.gas) }));
    };
    details.ontoggle();
  }

  function load(reachable) {
    if (asked) return;
    if (!reachable) return typical.firstChild || say("Typical curves need the device online.");
    asked = true;
    afterPaint(() => sendQuery(device, "map", { exposure_id: id }).then(draw, (error) => say(error.message)));
  }
  return { typical, details, load };
}

/** A gas with no stored curve is shown by a straight line to each sensor's usual peak. */
function thumbnail({ gas, trace, peaks }) {
  const name = `Typical of ${gas}`;
  const chart = trace?.seconds.length
    ? traceChart(trace, { name, height: HEIGHT, bare: true })
    : new Plot({ height: HEIGHT, bare: true, x: {}, y: {} }).show({
      name, xs: [0, 1], series: (peaks ?? []).map((peak, c) => ({ label: c, values: [0, peak] })),
    }).element;
  return h("div", { title: gas }, chart, h("bdi", {}, gas), h("small", {}, trace ? "typical curve" : "typical peaks"));
}
