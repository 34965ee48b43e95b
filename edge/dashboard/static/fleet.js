// The list of devices. It stays in the order of their names, so that no row moves under a finger.

import { $, arrange, fill, h, redraw } from "./dom.js";
import { ago, count, percent, sentence, tone, verdict } from "./words.js";

const byName = new Intl.Collator([], { numeric: true });

export class Fleet {
  #rows = new WeakMap(); // a device's summary -> its row, once that is up to date

  constructor(state) {
    this.state = state;
    $("#filter").oninput = () => this.draw();
  }

  draw() {
    const all = [...this.state.devices.values()].sort((a, b) => byName.compare(a.id, b.id));
    const wanted = $("#filter").value.trim().toLowerCase();
    const found = all.filter((device) => searchable(device).includes(wanted));
    arrange($("#devices"), found.map((device) => this.#row(device)));
    $("#no-match").hidden = found.length > 0;
    const offline = all.filter((device) => !device.online).length;
    const troubled = all.filter(hasProblem).length;
    fill($("#subtitle"),
      count(all.length, "device"),
      offline > 0 && ` · ${offline} offline`,
      troubled > 0 && ` · ${troubled} with a problem`);
  }

  #row(device) {
    if (!this.#rows.has(device)) {
      const row = document.getElementById(`device-${device.id}`) ??
        h("li", { id: `device-${device.id}` }, h("a.row", { href: `#/${device.id}` }));
      redraw(row.firstChild, device, () => contents(device));
      this.#rows.set(device, row);
    }
    return this.#rows.get(device);
  }
}

const hasProblem = (device) => device.online && (device.concerns.length > 0 || tone(device) === "bad");

const searchable = (device) =>
  [device.id, device.condition, device.latest?.gas, hasProblem(device) && "problem", ...device.concerns]
    .filter(Boolean).join("\n").toLowerCase();

function contents(device) {
  const { latest, concerns, asks } = device;
  return [
    h("span.what", {},
      h("strong", {}, device.id),
      h("span.muted", {}, latest
        ? [h("bdi", {}, verdict(latest)), latest.gas && ` ${percent(latest.confidence)}`, " · ", ago(latest.time)]
        : "No results yet"),
      device.online && concerns.length > 0 && h("span.concern", {}, sentence(concerns[0]))),
    asks > 0 && h("span.badge", { role: "img", "aria-label": count(asks, "open request") }, String(asks)),
    h("span.pill", { "data-tone": tone(device) }, device.condition),
  ];
}
