// Open air: what is in it now, and a timeline of the episodes, a row for each day.

import { $, h, redraw, setText } from "./dom.js";
import { seriesColour } from "./plot.js";
import { ago, chance, duration, headline, MEASURING, percent, resultName, term, when } from "./words.js";

const MOST_DAYS = 7;
const STEP_MS = 60000; // by which a running episode's bar grows
const weekday = new Intl.DateTimeFormat([], { weekday: "short" });

const isEpisode = ({ result }) => result.flags.includes("episode");

/** `entries` are those of the history, newest first. A rig that only sniffs has no such section. */
export function drawAir(state, { air }, entries) {
  const device = state.devices.get(state.device);
  const live = state.isLive(device);
  const lasting = air?.state === "gas" && Date.now() - Date.parse(air.since) > 2 * STEP_MS;
  $("#open-air").hidden = !air || !(lasting || entries.some(isEpisode));
  if ($("#open-air").hidden) return;
  const running = air.state === "gas" && { exposure_id: air.exposure_id, time: air.since, best_guess: air.gas, confidence: air.confidence };
  const label = (result) => () => state.correct(state.device, result, state.labelOf(result.exposure_id));
  const measuring = live && MEASURING.includes(device.condition);
  setText($("#air-title"), measuring ? "In the air now" : "In the air when last measured");
  headline($("#air-gas"), running ? air.gas ?? "A gas, not named" : "Clean air", air.gas && measuring);
  const given = running && state.labelOf(running.exposure_id);
  redraw($("#air-detail"), [air, given], () => running && [
    "Began ", ago(air.since),
    given?.gas ? ` · labelled by ${given.by}` : air.confidence && ` · ${chance(air.confidence)} sure`,
    air.intensity && [" · ", term("intensity"), ` ${percent(air.intensity)}`],
  ].flat());
  Object.assign($("#air-label"), { hidden: !running, disabled: !live || !state.allows("label"), onclick: running ? label(running) : null });

  const episodes = entries.filter(({ result }) => result.started && result.outcome !== "no_response").map(({ result, label: own }) => {
    const start = Date.parse(result.started);
    const gas = own?.gas ?? result.gas;
    return { result, start, end: start + 1000 * result.duration_s, gas, name: gas ?? resultName(result) };
  });
  if (running && measuring) {
    const end = Math.ceil(Date.now() / STEP_MS) * STEP_MS;
    episodes.unshift({ result: running, start: Date.parse(air.since), end, gas: air.gas, name: air.gas ?? "Not named" });
  }
  const met = [...new Set(episodes.map(({ gas }) => gas).filter(Boolean))].sort(); // few, so their colours differ well
  const paint = ({ gas }) => ({ "--colour": gas ? seriesColour(met.indexOf(gas)) : "var(--edge)" });
  const names = new Map(episodes.map((episode) => [episode.name, episode]));
  redraw($("#timeline"), [state.device, episodes.map(({ start, end, name }) => [start, end, name])], () => [
    ...days(episodes).map(([from, to, within]) => h("div.day", {},
      h("span", {}, `${weekday.format(from)} ${new Date(from).getDate()}`),
      h("div.lane", {}, within.map((episode) => {
        const [start, end] = [Math.max(episode.start, from), Math.min(episode.end, to)];
        const title = `${episode.name}, ${when(episode.start)}, for ${duration((episode.end - episode.start) / 1000)}`;
        const bar = h("button.episode", {
          ...paint(episode), title, "aria-label": title, "aria-haspopup": "dialog", onclick: label(episode.result),
          "--from": `${(100 * (start - from)) / (to - from)}%`, "--length": `${(100 * (end - start)) / (to - from)}%`,
        });
        return Object.assign(bar, { disabled: episode.result.outcome === "fault" });
      })))),
    h("div.day", { "aria-hidden": true }, h("span"), h("div.hours", {}, ["0:00", "6:00", "12:00", "18:00"].map((hour) => h("span", {}, hour)))),
    h("ul.legend.few", {}, [...names].map(([name, episode]) => h("li", paint(episode), h("bdi", {}, name)))),
    episodes.length > 0 && h("p", {}, `The latest episodes and sniffs, from ${when(Math.min(...episodes.map(({ start }) => start)))} on. Tap one to label it.`),
  ]);
}

/** The start, end and episodes of each local day from the newest episode's back. Long ones come first, beneath. */
function days(episodes) {
  const rows = [];
  const day = new Date(Math.max(...episodes.map(({ end }) => end)));
  day.setHours(24, 0, 0, 0);
  while (rows.length < MOST_DAYS && episodes.some(({ start }) => start < day)) {
    const to = day.getTime();
    const from = day.setDate(day.getDate() - 1);
    const within = episodes.filter(({ start, end }) => start < to && end >= from);
    rows.push([from, to, within.sort((a, b) => b.end - b.start - (a.end - a.start))]);
  }
  return rows;
}
