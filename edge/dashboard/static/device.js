// One device: its verdict, and the tab that is open. The first tab is drawn here.

import { drawAir } from "./air.js";
import { term } from "./dialogs.js";
import { $, complain, h, redraw, toast } from "./dom.js";
import { History } from "./history.js";
import { Live } from "./live.js";
import { estimatedPpm } from "./ppm.js";
import { ask } from "./server.js";
import { ago, amount, chance, count, headline, percent, sentence, spaced, tone, TRUST_TONES, verdict, warnings, whole, withCode } from "./words.js";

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
      this.#announce(event.target).catch(complain);
    };
    $("#cancel").onclick = () => ask(state.device, "cancel").then(() => toast("The announcement is cancelled"), complain);
  }

  turn() {
    this.#status = this.#provisional = null;
    for (const part of [this.history, this.#live, ...this.#tabs.values()]) part?.turn();
    $("#announce").reset();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  }

  take(news) {
    if (news.status !== undefined) this.#status = news.status;
    if (news.provisional) this.#provisional = news.provisional.at(-1);
    this.history.take(news);
    this.#live.take(news);
  }

  draw() {
    const { state } = this;
    const [device, status] = [state.devices.get(state.device), this.#status];
    const fresh = state.isFresh(device);
    this.#drawHeading(device, status, fresh);
    for (const link of $("#tabs").children) {
      link.href = `#/${device.id}${link.dataset.tab === "now" ? "" : `/${link.dataset.tab}`}`;
      link.ariaCurrent = link.dataset.tab === state.tab ? "page" : null;
    }
    if (state.tab !== "now") return this.#drawTab(state.tab, status, fresh);
    this.history.draw();
    for (const section of ["#now", "#live", "#next"]) $(section).hidden = !status;
    drawAir(state, status ?? {}, this.history.newest());
    if (!status) return;
    this.#drawLatest(status, fresh);
    this.#drawFigures(status);
    this.#live.draw(status, fresh);
    this.#drawNext(status, fresh);
  }

  #drawTab(name, status, fresh) {
    if (this.#tabs.has(name)) return status && this.#tabs.get(name)?.draw(status, fresh);
    if (this.state.lost) return;
    this.#tabs.set(name, null);
    import(`./${name}.js`).then(({ default: Tab }) => {
      this.#tabs.set(name, new Tab(this.state));
      this.state.draw();
    }, () => complain(new Error("This tab could not be loaded. Reload the page.")));
  }

  #drawHeading(device, status, fresh) {
    const { usable } = this.state;
    const { trust, concerns, heardAt } = device;
    const condition = usable ? device.condition : "state unknown";
    redraw($("#condition"), condition, () => condition).dataset.tone = usable ? tone(device) : "off";
    const facts = [
      status?.rate_hz && `${count(status.channels.length, "sensor")} at ${amount(status.rate_hz)} Hz`,
      status?.clock_synchronised === false && "clock not synchronised",
    ].filter(Boolean).join(" · ");
    redraw($("#subtitle"), facts, () => facts);
    redraw($("#stale"), fresh || [usable, heardAt], () => !fresh && [
      usable ? "This device is offline. " : "This is not live. ",
      heardAt ? ["It was last heard ", ago(heardAt), ", and what you see is from then."] : "What you see is the last that it said.",
    ].flat());
    $("#trust").dataset.tone = usable ? TRUST_TONES[trust.verdict] : "off";
    redraw($("#trust"), [trust, usable], () => [
      h("strong", {}, usable ? sentence(trust.verdict) : `Last known: ${trust.verdict}`),
      h("span", {}, trust.reason),
      h("span.advice", {}, withCode(trust.advice)),
    ]);
    redraw($("#concerns"), concerns, () => concerns.map((text) => h("li", {}, withCode(sentence(text)))));
  }

  #drawLatest({ latest, state, air }, fresh) {
    headline($("#gas"), latest ? verdict(latest) : "No result yet", latest?.gas);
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
    const running = fresh && ["sample", "purge"].includes(state);
    const guess = running && early?.exposure_id > (latest?.exposure_id ?? -1) && early;
    const clean = state === "baseline" && air?.state === "clean";
    const doing = running ? "Measuring…" : clean ? "The air is clean now." : "No exposure is being measured.";
    redraw($("#provisional"), [doing, guess], () => (guess
      ? [h("strong", {}, "Provisional "), `#${guess.exposure_id} looks like ${guess.best_guess} (${chance(guess.confidence)})`]
      : doing));
    $("#provisional").hidden = !fresh || !$("#open-air").hidden; // which says it already
  }

  #drawFigures({ estimated_accuracy: estimate, labels, label_budget: budget, drift, recent }) {
    const { standards, standards_right: right } = recent ?? {};
    const texts = {
      "#estimate": estimate == null ? "–" : chance(estimate),
      "#drift": drift.toFixed(2),
      "#accuracy": standards ? percent(right / standards) : "–",
      "#accuracy-note": standards ? `right, of the last ${standards}` : "none recently",
      "#budget": String(Math.floor(budget)),
      "#labels": whole.format(labels),
    };
    for (const [id, text] of Object.entries(texts)) redraw($(id), text, () => text);
  }

  #drawNext({ announced_sample_id: sample, gases }, fresh) {
    redraw($("#announced"), sample, () => (sample
      ? ["The next exposure is ", h("strong", {}, sample), "."]
      : ["Name the next exposure. Choose its gas too, and it is a ", term("standard"), "."]));
    Object.assign($("#cancel"), { hidden: !sample, disabled: !fresh });
    const select = $("#announce select");
    const chosen = select.value;
    redraw(select, gases, () => [h("option", { value: "" }, "Gas not known"), ...gases.map((gas) => h("option", { value: gas }, gas))]);
    select.value = gases.includes(chosen) ? chosen : "";
    $("#announce fieldset").disabled = !fresh;
  }

  async #announce(form) {
    const sample = form.sample.value.trim();
    await ask(this.state.device, "announce", { sample_id: sample, gas: form.gas.value || undefined });
    toast(`${sample} is announced`);
    form.reset();
  }
}
