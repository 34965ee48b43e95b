// A device's past results, any of which can be corrected. Pages come from the device, and newer
// results from the news, which is also all there is while the device is away.

import { answerForm, teach } from "./answer.js";
import { $, arrange, complain, fill, h, redraw, toast } from "./dom.js";
import { ask } from "./server.js";
import { amount, percent, spaced, verdict, when } from "./words.js";

const FIRST = 8;
const MORE = 25;

export class History {
  #entries = new Map(); // exposure id -> { result, label, row }
  #shown = FIRST;
  #fetched = false;
  #older = false;
  #trouble = "";

  constructor(state) {
    this.state = state;
    $("#history-more").onclick = () => {
      this.#shown += MORE;
      this.#fetch(this.#newest().at(-1)?.result.exposure_id, MORE).catch(complain);
    };
    $("#correct").onclick = ({ target }) => {
      if (target === $("#correct")) target.close(); // its backdrop
    };
  }

  turn() {
    this.#entries = new Map();
    [this.#shown, this.#fetched, this.#older, this.#trouble] = [FIRST, false, false, ""];
    $("#correct").close();
  }

  take({ classification = [], label = [], status }) {
    for (const result of classification) this.#put(result);
    if (status?.latest) this.#put(status.latest);
    for (const event of label) {
      const entry = this.#entries.get(event.exposure_id);
      if (entry) entry.label = event;
    }
  }

  draw() {
    const reachable = this.state.usable && this.state.devices.get(this.state.device).online;
    if (reachable && !this.#fetched) {
      this.#fetch(undefined, Math.min(100, this.#shown)).catch((error) => {
        this.#trouble = error.message;
      });
    }
    this.#fetched = reachable; // results may be missed while it is away
    const entries = this.#newest();
    for (const { result } of entries.splice(this.#shown)) {
      this.#entries.delete(result.exposure_id);
      this.#older = true;
    }
    arrange($("#results"), entries.map((entry) => {
      redraw(entry.row.firstChild, [entry.result, entry.label], () => contents(entry));
      entry.row.firstChild.disabled = entry.result.outcome === "fault";
      return entry.row;
    }));
    fill($("#history-note"), this.#trouble || (entries.length ? "" : "No results yet."));
    $("#history-more").hidden = !(reachable && this.#older);
  }

  #newest() {
    return [...this.#entries.values()].sort((a, b) => b.result.exposure_id - a.result.exposure_id);
  }

  #put(result) {
    const onclick = () => this.#correct(entry);
    const entry = this.#entries.get(result.exposure_id) ??
      { label: null, row: h("li", {}, h("button.row", { onclick, "aria-haspopup": "dialog" })) };
    this.#entries.set(result.exposure_id, Object.assign(entry, { result }));
    return entry;
  }

  async #fetch(before, limit) {
    const entries = this.#entries;
    const page = await ask(this.state.device, "history", { before, limit });
    if (entries !== this.#entries) return; // the page has turned meanwhile
    for (const { classification, label } of page.entries) {
      const entry = this.#put(classification);
      if (!(entry.label?.model_revision > (label?.model_revision ?? -1))) entry.label = label;
    }
    [this.#older, this.#trouble] = [page.next_before !== null, ""];
    if (this.state.devices.has(this.state.device)) this.draw();
  }

  #correct({ result, label }) {
    const { device, devices, usable } = this.state;
    const [id, dialog] = [result.exposure_id, $("#correct")];
    const answer = async (said) => {
      await teach(device, id, said, { previous: label });
      dialog.close();
    };
    const withdraw = async () => {
      await ask(device, "withdraw", { exposure_id: id, expect: label.gas });
      toast(`The label of #${id} is withdrawn`, { undo: () => teach(device, id, label) });
      dialog.close();
    };
    const { form, update } = answerForm(result, answer, label?.gas && { text: "Withdraw", act: withdraw });
    update(devices.get(device).gases, usable);
    fill(dialog, h("div.request", {},
      h("header", {},
        h("h2", { id: "correct-title" }, `What was #${id}?`),
        h("button.quiet", { onclick: () => dialog.close() }, "Close")),
      h("p.muted", {}, result.sample_id && `${result.sample_id} · `, when(result.time)),
      h("p.reason", {}, `The nose said: ${verdict(result)}.`,
        label?.gas && ` Labelled ${label.gas} by ${label.by}.`),
      form)).showModal();
  }
}

function contents({ result, label }) {
  const corrected = label?.gas && result.gas && label.gas !== result.gas;
  const faults = Object.entries(result.sensor_faults).map((pair) => pair.join(" "));
  return [
    h("span.what", {},
      h("span", {},
        h(corrected ? "s" : result.gas ? "strong" : "em", {}, h("bdi", {}, verdict(result))),
        result.gas && h("span.muted", {}, ` ${percent(result.confidence)}`,
          result.ppm !== null && ` · ${amount(result.ppm)} ppm`),
        [...result.flags, ...faults].map((flag) => h("span.flag", {}, spaced(flag)))),
      h("span.muted.line", {},
        `#${result.exposure_id} · ${when(result.time)}`,
        result.sample_id && ` · ${result.sample_id}`)),
    label?.gas
      ? h("span.label", { title: `Labelled by ${label.by}` }, h("bdi", {}, label.gas))
      : result.outcome !== "fault" && h("span.action", {}, "Label"),
  ];
}
