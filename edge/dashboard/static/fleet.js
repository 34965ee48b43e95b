// The list of devices. Those that need most come first.

import { $, arrange, h, redraw } from "./dom.js";
import { ago, chance, count, sentence, TRUST_TONES, verdict } from "./words.js";

const byName = new Intl.Collator([], { numeric: true });
const VERDICTS = Object.keys(TRUST_TONES);
const urgency = (device) => VERDICTS.indexOf(device.trust.verdict);

export class Fleet {
  #rows = new WeakMap(); // a device's summary -> its row, once that is up to date
  #usable = false; // as those rows show it

  constructor(state) {
    this.state = state;
    $("#filter").oninput = () => this.draw();
  }

  draw() {
    const { usable } = this.state;
    if (usable !== this.#usable) [this.#rows, this.#usable] = [new WeakMap(), usable];
    const all = [...this.state.devices.values()].sort((a, b) => urgency(a) - urgency(b) || byName.compare(a.id, b.id));
    const wanted = $("#filter").value.trim().toLowerCase();
    const found = all.filter((device) => searchable(device).includes(wanted));
    arrange($("#devices"), found.map((device) => this.#row(device)));
    $("#no-match").hidden = found.length > 0;
    const tally = VERDICTS.map((name) => [name, all.filter((device) => device.trust.verdict === name).length]).filter(([, n]) => n);
    redraw($("#verdicts"), [tally, usable], () => usable && tally.map(([name, n]) =>
      h("button", { "data-tone": TRUST_TONES[name], onclick: () => this.#filter(name) }, h("strong", {}, String(n)), name)));
    const offline = all.filter((device) => !device.online).length;
    const troubled = all.filter(hasProblem).length;
    const counts = usable ? [offline > 0 && `${offline} offline`, troubled > 0 && `${troubled} with a problem`] : ["as last known"];
    const subtitle = [count(all.length, "device"), ...counts].filter(Boolean).join(" · ");
    redraw($("#subtitle"), subtitle, () => subtitle);
  }

  #filter(text) {
    $("#filter").value = $("#filter").value === text ? "" : text;
    this.draw();
    $("#fleet").scrollIntoView({ block: "nearest" });
  }

  #row(device) {
    if (!this.#rows.has(device)) {
      const row = document.getElementById(`device-${device.id}`) ??
        h("li", { id: `device-${device.id}` }, h("a.row", { href: `#/${device.id}` }));
      redraw(row.firstChild, [device, this.#usable], () => contents(device, this.#usable));
      this.#rows.set(device, row);
    }
    return this.#rows.get(device);
  }
}

const hasProblem = (device) => device.trust.verdict !== "good" || device.concerns.length > 0;

const searchable = (device) =>
  [device.id, device.condition, device.trust.verdict, hasProblem(device) && device.trust.reason, device.latest?.gas, hasProblem(device) && "problem", ...device.concerns]
    .filter(Boolean).join("\n").toLowerCase();

function contents(device, usable) {
  const { latest, concerns, asks, trust, heardAt } = device;
  const fresh = usable && device.online;
  const concern = trust.verdict === "good" ? concerns[0] : trust.reason;
  const state = usable ? device.condition : "state unknown";
  const result = latest
    ? [h("bdi", {}, verdict(latest)), latest.gas && ` ${chance(latest.confidence)}`, " · ", ago(latest.time)]
    : "no results yet";
  const heard = heardAt ? ["last heard ", ago(heardAt)] : "last heard at an unknown time";
  return [
    h("strong", {}, device.id),
    asks > 0 && h("span.badge", { role: "img", "aria-label": count(asks, "open request") }, String(asks)),
    h("span.pill", { "data-tone": usable ? TRUST_TONES[trust.verdict] : "off" }, usable ? trust.verdict : `was: ${trust.verdict}`),
    h("span.what", {},
      h("span.muted", {}, `${sentence(state)} · `, fresh ? result : heard),
      device.online && concern && h("span.concern", {}, sentence(concern))),
  ];
}
