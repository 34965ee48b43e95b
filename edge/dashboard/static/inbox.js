// The label inbox. A card outlives its request only while somebody types in it or has undone it.

import { answerForm, teach } from "./answer.js";
import { chart } from "./chart.js";
import { $, arrange, fill, h, toast } from "./dom.js";
import { ask, turnTo } from "./server.js";
import { ago, sentence, spaced, when } from "./words.js";

const FIRST = matchMedia("(min-width: 52rem)").matches ? 2 : 1;
const SPARE = 2; // fetched beyond those shown, so that the next is there at once
const MORE = 10;
const MOST = 90;
const SETTLE_MS = 450;
const PHASES = ["baseline", "sample", "purge"];
const REASONS = {
  untrained: "It has not been taught two gases yet.",
  unknown: "This is unlike anything it has been taught.",
  uncertain: "Its best guesses are too close to call.",
  few_examples: "It has had only a few examples of this gas.",
  spot_check: "This is a routine check.",
  representative: "This stands for many recent exposures.",
};

export class Inbox {
  #cards = new Map();
  #limit = FIRST;
  #settling;

  constructor(state) {
    this.state = state;
    $("#inbox-more").onclick = () => {
      this.#limit = Math.min(MOST, this.#limit + MORE);
      turnTo(state.device, this.#limit + SPARE);
    };
  }

  /** Start again, for another device or the fleet. */
  turn() {
    this.#cards.clear();
    this.#limit = FIRST;
    turnTo(this.state.device, this.#limit + SPARE);
  }

  take(entries) {
    for (const card of this.#cards.values()) card.open = false;
    for (const { device, id, request } of entries) {
      const key = `${device}/${id}`;
      const card = this.#cards.get(key) ?? (request && this.#card(key, device, request));
      if (card) this.#cards.set(key, Object.assign(card, { open: true }));
    }
  }

  draw() {
    const { devices, device, usable } = this.state;
    const focused = document.activeElement;
    const inUse = (card) => !card.done && (card.undone || (card.element.contains(focused) && focused.value));
    for (const [key, card] of this.#cards) {
      const belongs = devices.has(card.device) && (device ?? card.device) === card.device;
      if (!belongs || !(card.open || inUse(card))) this.#cards.delete(key);
    }
    const online = (card) => devices.get(card.device).online;
    const cards = [...this.#cards.values()]
      .filter((card) => !card.done)
      .sort((a, b) => online(b) - online(a) || b.time - a.time || b.id - a.id)
      .filter((card, place) => place < this.#limit || inUse(card));
    for (const card of cards.filter(online)) fill(card.held);
    const changed = cards.filter((card) => card.update(devices.get(card.device).gases, usable));
    if (arrange($("#requests"), cards.map((card) => card.element)) || changed.length) this.#settle();

    const shown = device ? [devices.get(device)] : [...devices.values()];
    const open = shown.reduce((sum, each) => sum + (each?.asks ?? 0), 0);
    const dealt = (card) => card.open && (card.done || cards.includes(card));
    const beyond = open - [...this.#cards.values()].filter(dealt).length;
    fill($("#inbox-count"), open > 0 && String(open));
    fill($("#inbox-more"), `${beyond} more waiting`).hidden = beyond < 1 || this.#limit === MOST;
    $("#inbox-empty").hidden = cards.length > 0 || beyond > 0;
    document.title = `${open ? `(${open}) ` : ""}${device ? `${device} · ` : ""}enose`;
  }

  /** Buttons that have just moved under a finger ignore it, or a double tap would label two. */
  #settle() {
    $("#requests").classList.add("settling");
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => $("#requests").classList.remove("settling"), SETTLE_MS);
  }

  #card(key, device, request) {
    const id = request.exposure_id;
    const close = () => {
      const hadFocus = element.contains(document.activeElement);
      Object.assign(card, { done: true, undone: false });
      this.draw();
      if (hadFocus) $("#requests article")?.focus({ preventScroll: true });
    };
    // A withdrawal opens the request again. A skip is final, but the device takes a label unasked.
    const undone = () => {
      this.#cards.set(key, Object.assign(card, { done: false, undone: true }));
      this.draw();
    };
    const answer = async (label) => {
      const learned = await teach(device, id, label, { previous: card.sent, undone });
      card.sent = learned ? undefined : label;
      if (learned) close();
      else held.textContent = `Sent as ${label.gas}, to be learned when ${device} is back.`;
    };
    const skip = async () => {
      if (!card.skipped) await ask(device, "skip", { exposure_id: id });
      card.skipped = true;
      toast(`#${id} skipped`, { undo: async () => undone() });
      close();
    };
    const { form, update } = answerForm(request, answer, { text: "Skip", act: skip });
    const held = h("p.held", { role: "status" });
    const element = h("article.card.request", { tabindex: -1, "aria-label": `${device}, exposure ${id}` },
      h("h3", {}, request.sample_id ? h("bdi", {}, request.sample_id) : `Exposure #${id}`),
      h("p.muted", {},
        !this.state.device && [h("a", { href: `#/${device}` }, device), " · "],
        request.sample_id && `#${id} · `,
        `${when(request.time)} · `,
        ago(request.time)),
      h("p.reason", {}, Object.hasOwn(REASONS, request.reason) ? REASONS[request.reason] : sentence(spaced(request.reason))),
      curves(request.trace),
      form,
      held);
    const card = { device, id, time: Date.parse(request.time), element, held, update };
    return card;
  }
}

function curves(trace) {
  if (!trace?.seconds.length) return null;
  const points = trace.seconds.slice(0, 1000).map((seconds, i) => (
    { seconds, phase: PHASES[trace.phases[i]], values: trace.values[i] ?? [] }));
  const [from, to] = [points[0].seconds, points.at(-1).seconds];
  const ends = [from, to].map((seconds) => `${Math.round(seconds)} s`);
  return chart(points, { name: "Response", from, to, ends });
}
