// One device: its verdict, and the tab that is open. The first tab is drawn here.

import { drawAir } from "./air.js";
import { $, h, redraw, setText } from "./dom.js";
import { showError, toast } from "./feedback.js";
import { History } from "./history.js";
import { Live } from "./live.js";
import { estimatedPpm } from "./ppm.js";
import { sendCommand } from "./server.js";
import { ago, amount, chance, count, headline, MEASURING, resultName, sentence, spaced, term, TRUST_TONES, warnings, whole, withCode } from "./words.js";

function conditionTone({ online, condition }) {
  if (!online) return "off";
  if (MEASURING.includes(condition)) return "good";
  return ["idle", "paused", "warming up"].includes(condition) ? "warn" : "bad";
}

export class DevicePage {
  #status = null;
  #provisional = null;
  #live = new Live();
  #tabs = new Map(); // the others, each loaded when it is first opened

  constructor(state) {
    this.state = state;
    this.history = new History(state);
    $("#announce").onsubmit = (event) => {
      event.preventDefault();
      this.#announce(event.target).catch(showError);
    };
    $("#cancel").onclick = () => sendCommand(state.device, "cancel").then(() => toast("The announcement is cancelled"), showError);
  }

  reset() {
    this.#status = this.#provisional = null;
    for (const part of [this.history, this.#live, ...this.#tabs.values()]) part?.reset();
    $("#announce").reset();
  }

  take(update) {
    if (update.status !== undefined) this.#status = update.status;
    if (update.provisional) this.#provisional = update.provisional.at(-1);
    this.history.take(update);
    this.#live.take(update);
  }

  draw() {
    const { state } = this;
    const [device, status] = [state.devices.get(state.device), this.#status];
    const live = state.isLive(device);
    this.#drawHeading(device, status, live);
    for (const link of $("#tabs").children) {
      link.href = `#/${device.id}${link.dataset.tab === "now" ? "" : `/${link.dataset.tab}`}`;
      link.ariaCurrent = link.dataset.tab === state.tab ? "page" : null;
    }
    if (state.tab !== "now") return this.#drawTab(state.tab, status, live);
    this.history.draw();
    for (const section of ["#now", "#live", "#next"]) $(section).hidden = !status;
    drawAir(state, status ?? {}, this.history.newest());
    if (!status) return;
    this.#drawLatest(status, live);
    this.#drawFigures(status);
    this.#live.draw(status, live);
    this.#drawNext(status, live);
  }

  #drawTab(name, status, live) {
    if (this.#tabs.has(name)) return status && this.#tabs.get(name)?.draw(status, live);
    if (this.state.lost) return;
    this.#tabs.set(name, null);
    import(`./${name}.js`).then(({ default: Tab }) => {
      this.#tabs.set(name, new Tab(this.state));
      this.state.draw();
    }, () => showError(new Error("This tab could not be loaded. Reload the page.")));
  }

  #drawHeading(device, status, live) {
    const { connected } = this.state;
    const { trust, concerns, heardAt } = device;
    const condition = connected ? device.condition : "state unknown";
    setText($("#condition"), condition).dataset.tone = connected ? conditionTone(device) : "off";
    const facts = [
      status?.rate_hz && `${count(status.channels.length, "sensor")} at ${amount(status.rate_hz)} Hz`,
      status?.clock_synchronised === false && "clock not synchronised",
    ].filter(Boolean).join(" · ");
    setText($("#subtitle"), facts);
    redraw($("#stale"), live || [connected, heardAt], () => !live && [
      connected ? "This device is offline. " : "This is not live. ",
      heardAt ? ["It was last heard ", ago(heardAt), ", and what you see is from then."] : "What you see is its last report.",
    ].flat());
    $("#trust").dataset.tone = connected ? TRUST_TONES[trust.verdict] : "off";
    redraw($("#trust"), [trust, connected], () => [
      h("strong", {}, connected ? sentence(trust.verdict) : `Last known: ${trust.verdict}`),
      h("span", {}, trust.reason),
      h("span.advice", {}, withCode(trust.advice)),
    ]);
    redraw($("#concerns"), concerns, () => concerns.map((text) => h("li", {}, withCode(sentence(text)))));
    const denied = Object.hasOwn(this.state.denied, device.id) && this.state.denied[device.id].join(", ");
    setText($("#denied"), denied && `The broker does not let this dashboard's login send: ${denied}.`);
  }

  #drawLatest({ latest, state, air }, live) {
    headline($("#gas"), latest ? resultName(latest) : "No result yet", latest?.gas);
    redraw($("#amounts"), latest, () => latest?.gas && [
      h("span", {}, h("strong", {}, chance(latest.confidence)), " sure"),
      latest.ppm !== null && h("strong", {}, estimatedPpm(latest.ppm)),
    ]);
    redraw($("#latest-detail"), latest, () => latest && [
      `#${latest.exposure_id} · `,
      latest.sample_id && `${latest.sample_id} · `,
      ago(latest.time),
      !latest.gas && latest.best_guess && ` · nearest: ${latest.best_guess}`,
      ...warnings(latest).map((flag) => h("span.flag", {}, spaced(flag))),
    ]);
    const early = this.#provisional;
    const running = live && ["sample", "purge"].includes(state);
    const guess = running && early?.exposure_id > (latest?.exposure_id ?? -1) && early;
    const clean = state === "baseline" && air?.state === "clean";
    const doing = running ? "Measuring…" : clean ? "The air is clean now." : "No exposure is being measured.";
    redraw($("#provisional"), [doing, guess], () => (guess
      ? [h("strong", {}, "Provisional "), `#${guess.exposure_id} looks like ${guess.best_guess} (${chance(guess.confidence)})`]
      : doing));
    $("#provisional").hidden = !live || !$("#open-air").hidden; // which says it already
  }

  #drawFigures({ estimated_accuracy: estimate, labels, label_budget: budget, drift, recent }) {
    const { standards, standards_right: right } = recent ?? {};
    const texts = {
      "#estimate": estimate == null ? "–" : chance(estimate),
      "#drift": drift.toFixed(2),
      "#accuracy": standards ? `${right} of ${standards}` : "–",
      "#accuracy-note": standards ? "right recently" : "none recently",
      "#budget": String(Math.floor(budget)),
      "#labels": whole(labels),
    };
    for (const [id, text] of Object.entries(texts)) setText($(id), text);
  }

  #drawNext({ announced_sample_id: sample, gases }, live) {
    redraw($("#announced"), sample, () => (sample
      ? ["The next exposure is ", h("strong", {}, sample), "."]
      : ["Name the next exposure. Choose its gas too, and it is a ", term("standard"), "."]));
    Object.assign($("#cancel"), { hidden: !sample, disabled: !live || !this.state.allows("cancel") });
    const select = $("#announce select");
    const chosen = select.value;
    redraw(select, gases, () => [h("option", { value: "" }, "Gas not known"), ...gases.map((gas) => h("option", { value: gas }, gas))]);
    select.value = gases.includes(chosen) ? chosen : "";
    $("#announce fieldset").disabled = !live || !this.state.allows("announce");
  }

  async #announce(form) {
    const sample = form.sample.value.trim();
    await sendCommand(this.state.device, "announce", { sample_id: sample, gas: form.gas.value || undefined });
    toast(`${sample} is announced`);
    form.reset();
  }
}
