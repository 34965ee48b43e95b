// A device's live readings, and its sensors' health. Readings that have stopped say how long ago.

import { Curves } from "./curves.js";
import { $, fill, h, redraw, setText } from "./dom.js";
import { ago, amount, formatter, sensorFault, when } from "./words.js";

const LIVE_SECONDS = 600;
const LEAST_SECONDS = 30;
const GAP_SECONDS = 10;
const GAP_READINGS = 3; // for a board that is slower than that

const clock = formatter(Intl.DateTimeFormat, { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

export class Live {
  #points = [];
  #arrived = 0; // when the newest did, by our clock
  #drawn = "";
  #curves = new Curves({
    height: 200,
    legend: "open",
    x: {
      time: true,
      format: (seconds) => clock(1000 * seconds),
      range: (_, first, last) => [Math.min(first, last - LEAST_SECONDS), last],
    },
  });

  constructor() {
    fill($("#live-chart"), this.#curves.element);
  }

  reset() {
    [this.#points, this.#drawn] = [[], ""];
  }

  take({ live, live_age: age }) {
    if (!live) return;
    this.#arrived = Date.now() - 1000 * age;
    // What the server sends again replaces what we have, and so does a clock that was set back.
    for (const reading of live) {
      const seconds = Date.parse(reading.time) / 1000;
      while (this.#points.at(-1)?.seconds >= seconds) this.#points.pop();
      this.#points.push({ ...reading, seconds });
    }
    const { seconds, values } = this.#points.at(-1);
    this.#points = this.#points.slice(-LIVE_SECONDS).filter(
      (point) => point.seconds > seconds - LIVE_SECONDS && point.values.length === values.length);
  }

  draw(status, live) {
    const { channels, link, rate_hz: rate, units } = status;
    const last = this.#points.at(-1);
    const gap = Math.max(GAP_SECONDS, GAP_READINGS / (rate || 1));
    const reading = live && link === "connected";
    const current = Boolean(reading && last && Date.now() - this.#arrived < 1000 * gap);
    $("#live").classList.toggle("stale", !current);
    $("#live").classList.toggle("blank", !last);
    const note = current && [
      last.temperature != null && `${last.temperature.toFixed(1)} °C`,
      last.humidity != null && `${last.humidity.toFixed(0)}% RH`,
      units && `readings in ${units}`,
    ].filter(Boolean).join(" · ");
    setText($("#live-name"), current ? "Live sensors" : "Sensors");
    redraw($("#live-note"), [note, current || (last ? this.#arrived : reading)], () => {
      if (current) return note;
      return last ? h("span.age", {}, "last reading ", ago(this.#arrived)) : reading ? "waiting for readings" : "no readings";
    });
    const series = channels.map((label, c) => {
      const fault = sensorFault(status, label);
      return { label, faulty: Boolean(fault), note: fault || (current && c in last.values ? amount(last.values[c]) : "–") };
    });
    const signature = JSON.stringify([last?.seconds, series]);
    if (signature === this.#drawn) return;
    this.#drawn = signature;
    this.#curves.show(this.#points, series, { name: "Readings", at: (seconds) => when(1000 * seconds), units, gap });
  }
}
