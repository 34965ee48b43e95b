// The label inbox. A card outlives its request while something is typed in it or it has been
// undone, and for a moment after somebody else has answered it.

import { Card } from "./card.js";
import { $, arrange, fill, h, redraw, setText } from "./dom.js";
import { showError } from "./feedback.js";
import { describe } from "./labels.js";
import { dismiss, setFocus } from "./server.js";
import { sentence } from "./words.js";

const FIRST = matchMedia("(min-width: 52rem)").matches ? 2 : 1;
const SPARE = 2; // fetched beyond those shown, so that the next is there at once
const MORE = 10;
const MOST = 90;
const LINGER_MS = 6000;
const PREPARE_MS = 400; // by when the card in view has faded in

export class Inbox {
  #cards = new Map();
  #limit = FIRST;
  #waiting = null; // open requests with no pending answer, once the server has said
  #outstanding = [];
  #next = undefined; // the first card that is not shown

  constructor(state) {
    this.state = state;
    $("#inbox-more").onclick = () => {
      this.#limit = Math.min(MOST, this.#limit + MORE);
      setFocus(state.device, this.#limit + SPARE);
    };
  }

  /** Start again, for another device or the fleet. */
  reset() {
    for (const [key, card] of this.#cards) if (!card.inUse) this.#cards.delete(key);
    [this.#limit, this.#waiting] = [FIRST, null];
    setFocus(this.state.device, this.#limit + SPARE);
  }

  take({ device: focus, inbox, waiting, labelled = [], outstanding }) {
    this.#outstanding = outstanding ?? this.#outstanding;
    if (inbox && focus === this.state.device) this.#takeRequests(inbox, waiting);
    const pending = (outstanding ?? []).filter((answer) => !answer.refusal).map((answer) => [answer.device, answer]);
    for (const [device, label] of [...pending, ...labelled]) {
      const card = this.#cards.get(`${device}/${label.exposure_id}`);
      if (card && !card.done) card.label = label;
    }
  }

  #takeRequests(entries, waiting) {
    const wasShown = [...this.#cards.values()].filter((card) => card.open && card.element.parentNode === $("#requests"));
    for (const card of this.#cards.values()) card.open = false;
    for (const { device, id, request } of entries) {
      const key = `${device}/${id}`;
      const card = this.#cards.get(key) ?? (request && new Card(device, request, (each) => this.#changed(key, each)));
      if (card) this.#cards.set(key, Object.assign(card, { open: true, listed: true }));
    }
    // One that newer requests have pushed down the list is still open.
    const last = this.#cards.get(`${entries.at(-1)?.device}/${entries.at(-1)?.id}`);
    for (const card of this.#cards.values()) {
      if (card.open) continue;
      card.listed = false;
      card.open = Boolean(last) && entries.length < waiting && this.#order(card, last) > 0 && !card.label?.gas;
    }
    for (const card of wasShown.filter((each) => !each.open)) card.shownUntil = Date.now() + LINGER_MS;
    this.#waiting = waiting;
  }

  #order(a, b) {
    const online = (card) => Boolean(this.state.devices.get(card.device)?.online);
    return online(b) - online(a) || b.time - a.time || b.id - a.id;
  }

  #changed(key, card) {
    const hadFocus = card.element.contains(document.activeElement);
    // An undone answer opens its request again, which may have come as a new card already.
    const { open, listed } = this.#cards.get(key) ?? card;
    this.#cards.set(key, Object.assign(card, { open, listed }));
    this.draw();
    if (card.undone && card.element.parentNode === $("#requests") && !$("input:focus")?.value) card.element.focus();
    else if (hadFocus) ($("#requests article") ?? $("#inbox-title")).focus({ preventScroll: true });
  }

  draw() {
    const { devices, device, connected } = this.state;
    const here = (each) => (device ?? each.device) === each.device;
    const lingers = (card) => !card.open && !card.done && card.shownUntil > Date.now();
    for (const [key, card] of this.#cards) {
      if (!(card.listed || card.inUse || lingers(card))) this.#cards.delete(key);
    }
    let places = this.#limit;
    const candidates = [...this.#cards.values()]
      .filter((card) => !card.done && here(card) && devices.has(card.device))
      .sort((a, b) => this.#order(a, b));
    const cards = candidates.filter((card) => (card.open && places-- > 0) || card.inUse || lingers(card));
    for (const card of cards) card.draw(this.state);
    arrange($("#requests"), cards.map((card) => card.element));
    this.#prepare(candidates.find((card) => card.open && !cards.includes(card)));

    const outstanding = this.#outstanding.filter(here);
    redraw($("#outstanding"), [outstanding, device], () => outstanding.map((answer) => this.#row(answer)));
    const open = this.#waiting ?? 0;
    const dealt = (card) => card.open && here(card) && (card.done || cards.includes(card));
    const beyond = open - [...this.#cards.values()].filter(dealt).length;
    setText($("#inbox-count"), open > 0 && String(open));
    setText($("#inbox-more"), `${beyond} more waiting`).hidden = beyond < 1 || this.#limit === MOST;
    const empty = !cards.length && beyond < 1 && !outstanding.length && connected && this.#waiting !== null;
    $("#inbox-empty").hidden = !empty;
    $("#page").classList.toggle("answered", empty);
    document.title = `${open ? `(${open}) ` : ""}${device ? `${device} · ` : ""}enose`;
  }

  /** Lay out the next card unseen, with its charts, so that it is ready when this one is answered. */
  #prepare(card) {
    if (card === this.#next) return;
    this.#next = card;
    fill($("#next-request"));
    setTimeout(() => {
      if (!card || card !== this.#next || !this.state.devices.has(card.device)) return;
      card.draw(this.state);
      fill($("#next-request"), card.element);
    }, PREPARE_MS);
  }

  /** An answer that is pending, or that the device refused when it came back. */
  #row(answer) {
    const { device, exposure_id: id, refusal } = answer;
    const change = () => this.state.correct(device, { exposure_id: id }, answer);
    return h("li.row", {},
      h("span.what", {},
        h("span", {}, `#${id} `, h("strong", {}, h("bdi", {}, describe(answer))), ", by ", h("bdi", {}, answer.by)),
        refusal
          ? h("span.error", {}, `Not learned by ${device}. ${sentence(refusal)}.`)
          : h("span.concern", {}, `Pending until ${device} has learned it`)),
      refusal
        ? h("button", { onclick: () => dismiss(device, id).catch(showError) }, "Dismiss")
        : h("button", { onclick: change, "aria-haspopup": "dialog" }, "Change"));
  }
}
