// A device's past results, any of which can be corrected. Pages come from the device, and newer
// results from the server's updates, which are also all there is while the device is away.

import { $, afterPaint, arrange, h, redraw, setText } from "./dom.js";
import { describe } from "./labels.js";
import { estimatedPpm } from "./ppm.js";
import { sendQuery } from "./server.js";
import { chance, duration, resultName, spaced, warnings, when } from "./words.js";

const FIRST = 8;
const MORE = 25;
const LARGEST_PAGE = 100; // that a device sends
const KEPT = 50; // however few are listed, for the timeline

export class History {
  #entries = new Map(); // exposure id -> { result, label, row }
  #early = new Map(); // exposure id -> its label, given before its result, as for a running episode
  #shown = FIRST;
  #fetched = false;
  #older = false; // the device has results before the oldest here
  #error = "";

  constructor(state) {
    this.state = state;
    $("#history-more").onclick = () => {
      this.#shown += MORE;
      const before = this.newest().at(-1)?.result.exposure_id;
      if (this.#entries.size < this.#shown && this.#older) this.#fetch(before, MORE);
      else this.draw();
    };
  }

  reset() {
    this.#entries = new Map();
    this.#early.clear();
    [this.#shown, this.#fetched, this.#older, this.#error] = [FIRST, false, false, ""];
  }

  take({ classification = [], label = [], status }) {
    for (const result of classification) this.#put(result);
    if (status?.latest) this.#put(status.latest);
    for (const event of label) {
      const entry = this.#entries.get(event.exposure_id);
      if (entry) entry.label = event;
      else if (!(event.exposure_id < this.newest()[0]?.result.exposure_id)) this.#early.set(event.exposure_id, event);
    }
  }

  draw() {
    const reachable = this.state.isLive(this.state.devices.get(this.state.device));
    const kept = Math.max(KEPT, this.#shown);
    if (reachable && !this.#fetched) this.#fetch(undefined, Math.min(LARGEST_PAGE, kept));
    this.#fetched = reachable; // results may be missed while it is away
    const entries = this.newest();
    for (const { result } of entries.splice(kept)) {
      this.#entries.delete(result.exposure_id);
      this.#older = true;
    }
    arrange($("#results"), entries.slice(0, this.#shown).map((entry) => {
      const onclick = () => this.state.correct(this.state.device, entry.result, entry.label);
      entry.row ??= h("li", {}, h("button.row", { onclick, "aria-haspopup": "dialog" }));
      redraw(entry.row.firstChild, [entry.result, entry.label], () => contents(entry));
      entry.row.firstChild.disabled = entry.result.outcome === "fault";
      return entry.row;
    }));
    const note = this.#error || (entries.length ? "" : "No results yet.");
    setText($("#history-note"), note);
    $("#history-more").hidden = !(entries.length > this.#shown || (reachable && this.#older));
  }

  newest() {
    return [...this.#entries.values()].sort((a, b) => b.result.exposure_id - a.result.exposure_id);
  }

  labelOf(id) {
    return this.#entries.get(id)?.label ?? this.#early.get(id);
  }

  #put(result) {
    const entry = this.#entries.get(result.exposure_id) ?? { label: this.#early.get(result.exposure_id) ?? null };
    this.#early.delete(result.exposure_id);
    this.#entries.set(result.exposure_id, Object.assign(entry, { result }));
    return entry;
  }

  async #fetch(before, limit) {
    const [entries, { device }] = [this.#entries, this.state];
    await new Promise(afterPaint); // the top of the page comes first
    const page = await sendQuery(device, "history", { before, limit }).catch((error) => ({ error: error.message }));
    if (entries !== this.#entries) return; // another device is shown by now
    for (const { classification, label } of page.entries ?? []) {
      const entry = this.#put(classification);
      if (!(entry.label?.model_revision > (label?.model_revision ?? -1))) entry.label = label;
    }
    this.#error = page.error ?? "";
    if (!page.error) this.#older = page.next_before !== null;
    this.state.draw();
  }
}

function contents({ result, label }) {
  const corrected = label?.gas && result.gas && label.gas !== result.gas;
  const faults = Object.entries(result.sensor_faults).map((pair) => pair.join(" "));
  const episode = result.flags.includes("episode") && result.duration_s;
  return [
    h("span.what", {},
      h("span", {},
        h(corrected ? "s" : result.gas ? "strong" : "em", {}, h("bdi", {}, resultName(result))),
        result.gas && h("span.muted", {}, ` ${chance(result.confidence)}`, result.ppm !== null && ` · ${estimatedPpm(result.ppm)}`),
        [...warnings(result), ...faults].map((flag) => h("span.flag", {}, spaced(flag)))),
      h("span.muted.line", {},
        `#${result.exposure_id} · ${when(result.time)}`,
        episode && ` · lasted ${duration(result.duration_s)}`,
        result.sample_id && ` · ${result.sample_id}`)),
    label?.gas
      ? h("span.labelled", {}, h("bdi.label", {}, describe(label)), h("small.line", {}, `by ${label.by}`))
      : result.outcome !== "fault" && h("span.action", {}, "Label"),
  ];
}
