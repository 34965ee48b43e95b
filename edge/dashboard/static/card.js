// One label request in the inbox.

import { answerForm } from "./answer.js";
import { comparison } from "./comparison.js";
import { traceChart } from "./curves.js";
import { h, setText } from "./dom.js";
import { toast } from "./feedback.js";
import { describe, teach } from "./labels.js";
import { sendCommand } from "./server.js";
import { ago, sentence, spaced, when } from "./words.js";

// In the past tense, since the device goes on learning while a request waits.
const REASONS = {
  untrained: "It knew fewer than two gases at the time.",
  unknown: "This was unlike anything it had been taught.",
  uncertain: "Its best guesses were too close to call.",
  few_examples: "It had only a few examples of this gas.",
  spot_check: "This is a routine check.",
  representative: "This stands for many recent exposures.",
};

export class Card {
  open = true; // the device is asking
  listed = true; // among the newest requests, which the server sends
  done = false; // answered or skipped here
  undone = false;
  shownUntil = 0; // after it was closed elsewhere
  label = null; // that somebody has given it
  #trace; // until the card is first drawn
  #skipped = false;
  #answered = false; // while it was open, so that undo opens it again

  /** `changed` is called with the card when it is done, or undone. */
  constructor(device, request, changed) {
    const id = request.exposure_id;
    Object.assign(this, { device, id, changed, time: Date.parse(request.time) });
    this.answer = answerForm(request, (label) => this.#teach(label), { text: "Skip", act: () => this.#skip() });
    this.comparison = comparison(device, id, request.scores);
    this.note = h("p.closed", { role: "status" });
    const { reason, sample_id: sample } = request;
    this.#trace = request.trace;
    this.element = h("article.card.request", { tabindex: -1, "aria-label": `${device}, exposure ${id}` },
      h("h3", {}, sample ? h("bdi", {}, sample) : `Exposure #${id}`),
      h("p.muted", {},
        h("span", { "data-for": "fleet" }, h("a", { href: `#/${device}` }, device), " · "),
        sample && `#${id} · `, `${when(request.time)} · `, ago(request.time)),
      this.note,
      h("p.reason", {}, Object.hasOwn(REASONS, reason) ? REASONS[reason] : sentence(spaced(reason))),
      this.comparison.typical,
      this.answer.form,
      this.comparison.details);
  }

  /** Somebody would lose something if it went away. */
  get inUse() {
    return !this.done && (this.undone || this.answer.inUse());
  }

  draw({ devices, connected, allows }) {
    const { gases, online } = devices.get(this.device);
    if (this.#trace?.seconds.length) this.comparison.typical.before(traceChart(this.#trace, { name: "Response", height: 140 }));
    this.#trace = null;
    this.answer.update(gases, { connected, mayLabel: allows("label", this.device), mayOther: allows("skip", this.device) });
    for (const part of [this.comparison.typical, this.comparison.details]) {
      if (part.hidden !== gases.length < 2) part.hidden = gases.length < 2;
    }
    if (gases.length > 1) this.comparison.load(connected && online);
    if (this.answer.form.ariaBusy === "true") return; // what changes now is this user's own doing
    const { label } = this;
    const closed = !this.open && !this.undone && "This request is closed, but you can still label it.";
    const note = label?.gas ? `${label.by} answered ${describe(label)}.` : closed;
    setText(this.note, note);
  }

  #finish(done) {
    Object.assign(this, { done, undone: !done, label: null });
    this.answer.form.reset();
    this.changed(this);
  }

  async #teach(label) {
    const undone = () => this.#finish(false);
    this.#answered ||= this.open;
    if (await teach(this.device, this.id, label, { previous: this.label, undone })) this.#finish(true);
  }

  /** A skip is final, but the device takes a label unasked, so undo only brings the card back. */
  async #skip() {
    const asking = this.open || (this.undone && this.#answered && !this.label?.gas);
    if (asking && !this.#skipped) await sendCommand(this.device, "skip", { exposure_id: this.id });
    this.#skipped = true;
    toast(`#${this.id} skipped`, { undo: async () => this.#finish(false) });
    this.#finish(true);
  }
}
