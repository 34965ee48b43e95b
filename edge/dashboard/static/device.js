// One device's page: its latest result, its figures, its sensors and the next sample.

import { chart, hue } from "./chart.js";
import { $, complain, fill, h, redraw, toast } from "./dom.js";
import { ask } from "./server.js";
import { ago, amount, count, percent, sentence, spaced, tone, verdict, when } from "./words.js";

const LIVE_SECONDS = 600;
const LEAST_SECONDS = 30;
const GAP_SECONDS = 10;

export class DevicePage {
  #status = null;
  #provisional = null;
  #live = [];

  constructor(state) {
    this.state = state;
    $("#announce").onsubmit = (event) => {
      event.preventDefault();
      this.#announce(event.target).catch(complain);
    };
  }

  turn() {
    [this.#status, this.#provisional, this.#live] = [null, null, []];
    $("#announce").reset();
  }

  take({ status, provisional, live }) {
    if (status !== undefined) this.#status = status;
    if (provisional) this.#provisional = provisional.at(-1);
    if (!live) return;
    // What the server sends again replaces what we have, and so does a clock that was set back.
    for (const reading of live) {
      const seconds = Date.parse(reading.time) / 1000;
      while (this.#live.at(-1)?.seconds >= seconds) this.#live.pop();
      this.#live.push({ ...reading, seconds });
    }
    const { seconds, values } = this.#live.at(-1);
    this.#live = this.#live.slice(-LIVE_SECONDS).filter(
      (point) => point.seconds > seconds - LIVE_SECONDS && point.values.length === values.length);
  }

  draw() {
    const device = this.state.devices.get(this.state.device);
    const status = this.#status;
    fill($("#condition"), device.condition).dataset.tone = tone(device);
    const away = "This device is offline. What you see is the last that it said.";
    const concerns = device.online ? device.concerns : [away];
    redraw($("#concerns"), concerns, () => concerns.map((text) => h("li", {}, sentence(text))));
    fill($("#subtitle"), [
      status?.rate_hz && `${count(status.channels.length, "sensor")} at ${amount(status.rate_hz)} Hz`,
      status?.clock_synchronised === false && "clock not synchronised",
    ].filter(Boolean).join(" · "));
    for (const section of ["#now", "#live", "#next"]) $(section).hidden = !status;
    if (!status) return;
    this.#drawLatest(status, device.online);
    this.#drawFigures(status);
    this.#drawLive(status, device.online && status.link === "connected");
    this.#drawNext(status, device.online);
  }

  #drawLatest({ latest, state }, online) {
    redraw($("#gas"), latest, () => (latest ? verdict(latest) : "No result yet"));
    $("#gas").classList.toggle("none", !latest?.gas);
    const figure = (value, unit) => h("span", {}, h("strong", {}, value), ` ${unit}`);
    redraw($("#amounts"), latest, () => latest?.gas && [
      figure(percent(latest.confidence), "sure"),
      latest.ppm !== null && figure(amount(latest.ppm), "ppm"),
    ]);
    redraw($("#latest-detail"), latest, () => latest && [
      `#${latest.exposure_id} · `,
      latest.sample_id && `${latest.sample_id} · `,
      ago(latest.time),
      !latest.gas && latest.best_guess && ` · nearest: ${latest.best_guess}`,
      ...latest.flags.map((flag) => h("span.flag", {}, spaced(flag))),
    ]);
    const early = this.#provisional;
    const running = online && ["sample", "purge"].includes(state);
    const current = running && early && early.exposure_id > (latest?.exposure_id ?? -1);
    fill($("#provisional"), h("strong", {}, "Provisional "), current
      ? `#${early.exposure_id} looks like ${early.best_guess} (${percent(early.confidence)})`
      : "").hidden = !current;
  }

  #drawFigures({ labels, exposures, label_budget, drift, field_accuracy, standards }) {
    fill($("#labels"), labels.toLocaleString());
    fill($("#labels-note"), `for ${count(exposures, "exposure")}`, h("br"), `${Math.floor(label_budget)} left in budget`);
    fill($("#drift"), drift.toFixed(2));
    fill($("#accuracy"), standards ? percent(field_accuracy) : "–");
    fill($("#accuracy-note"), standards ? `right, of the last ${standards}` : "none scored yet");
  }

  #drawLive({ channels, sensor_health }, reading) {
    const points = this.#live;
    const last = points.at(-1);
    redraw($("#live-chart"), [this.state.device, last?.seconds, reading], () => {
      if (!last) return h("p.empty", {}, reading ? "Waiting for readings" : "No readings");
      const span = Math.max(LEAST_SECONDS, last.seconds - points[0].seconds);
      const start = span < 120 ? `−${Math.round(span)} s` : `−${Math.round(span / 60)} min`;
      return chart(points, {
        name: "Live readings", from: last.seconds - span, to: last.seconds, gap: GAP_SECONDS,
        ends: [start, reading ? "now" : when(last.time)],
      });
    });
    fill($("#air"), reading && [
      last?.temperature != null && `${last.temperature.toFixed(1)} °C`,
      last?.humidity != null && `${last.humidity.toFixed(0)}% RH`,
    ].filter(Boolean).join(" · "));
    const values = reading && last ? last.values : [];
    redraw($("#sensors"), [channels, sensor_health, values], () => channels.map((name, c) => {
      const health = sensor_health[name] ?? "ok";
      const value = c in values ? amount(values[c]) : reading ? "ok" : "–";
      return h(health === "ok" ? "li" : "li.faulty", { "--hue": hue(c), title: `${name}: ${health}` },
        h("bdi", {}, name), h("span", {}, health === "ok" ? value : health));
    }));
  }

  #drawNext({ announced_sample_id: sample, gases }, online) {
    fill($("#announced"), sample
      ? ["The next exposure is ", h("strong", {}, sample), "."]
      : "Name it first, and you will know later which jar it was.");
    redraw($("#announce select"), gases, () => [
      h("option", { value: "" }, "Gas not known"),
      ...gases.map((gas) => h("option", { value: gas }, gas)),
    ]);
    $("#announce fieldset").disabled = !(online && this.state.usable);
  }

  async #announce(form) {
    const sample = form.sample.value.trim();
    await ask(this.state.device, "announce", { sample_id: sample, gas: form.gas.value || undefined });
    toast(`${sample} is announced`);
    form.reset();
  }
}
