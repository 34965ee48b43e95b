// The list of devices. Those that need most come first.

import { $, arrange, fill, h, redraw, setText } from "./dom.js";
import { ago, chance, count, resultName, sentence, TRUST_TONES } from "./words.js";

const VERDICTS = Object.keys(TRUST_TONES);
const urgency = (device) => VERDICTS.indexOf(device.trust.verdict);

/** Ids are ASCII. With their numbers padded, nose-9 sorts before nose-10. */
const sortKey = (device) => `${urgency(device)} ${device.id.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(20, "0"))}`;

export class Fleet {
  #rows = new WeakMap(); // a device's summary -> its row, once that is up to date
  #connected = false; // as those rows show it

  constructor(state) {
    this.state = state;
    $("#filter").oninput = () => this.draw();
  }

  draw() {
    const { connected } = this.state;
    if (connected !== this.#connected) [this.#rows, this.#connected] = [new WeakMap(), connected];
    const all = [...this.state.devices.values()];
    const wanted = $("#filter").value.trim().toLowerCase();
    const found = all.filter((device) => !wanted || searchable(device).includes(wanted))
      .map((device) => [sortKey(device), device]).sort(([a], [b]) => (a < b ? -1 : 1));
    arrange($("#devices"), found.map(([, device]) => this.#row(device)));
    $("#no-match").hidden = found.length > 0;
    const tally = VERDICTS.map((name) => [name, all.filter((device) => device.trust.verdict === name).length]).filter(([, n]) => n);
    redraw($("#verdicts"), [tally, connected], () => connected && tally.map(([name, n]) =>
      h("button", { "data-tone": TRUST_TONES[name], onclick: () => this.#filter(name) }, h("strong", {}, String(n)), name)));
    const offline = all.filter((device) => !device.online).length;
    const troubled = all.filter(hasProblem).length;
    const counts = connected ? [offline > 0 && `${offline} offline`, troubled > 0 && `${troubled} with a problem`] : ["as last known"];
    const subtitle = [count(all.length, "device"), ...counts].filter(Boolean).join(" · ");
    setText($("#subtitle"), subtitle);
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
      fill(row.firstChild, contents(device, this.#connected));
      this.#rows.set(device, row);
    }
    return this.#rows.get(device);
  }
}

const hasProblem = (device) => device.trust.verdict !== "good" || device.concerns.length > 0;

const searchable = (device) =>
  [device.id, device.condition, device.trust.verdict, hasProblem(device) && device.trust.reason, device.latest?.gas, hasProblem(device) && "problem", ...device.concerns]
    .filter(Boolean).join("\n").toLowerCase();

function contents(device, connected) {
  const { latest, concerns, requests, trust, heardAt } = device;
  const live = connected && device.online;
  const concern = trust.verdict === "good" ? concerns[0] : trust.reason;
  const state = connected ? device.condition : "state unknown";
  const result = latest
    ? [h("bdi", {}, resultName(latest)), latest.gas && ` ${chance(latest.confidence)}`, " · ", ago(latest.time)]
    : "no results yet";
  const heard = heardAt ? ["last heard ", ago(heardAt)] : "last heard at an unknown time";
  return [
    h("strong", {}, device.id),
    requests > 0 && h("span.badge", { role: "img", "aria-label": count(requests, "open request") }, String(requests)),
    h("span.pill", { "data-tone": connected ? TRUST_TONES[trust.verdict] : "off" }, connected ? trust.verdict : `was: ${trust.verdict}`),
    h("span.what", {},
      h("span.muted", {}, `${sentence(state)} · `, live ? result : heard),
      device.online && concern && h("span.concern", {}, sentence(concern))),
  ];
}
