// The Trends tab: the device's daily summaries, over a week to five years.

import { $, fill, h, redraw } from "./dom.js";
import { Plot, shade } from "./plot.js";
import { Query } from "./query.js";
import { amount, percent, sensorFault, signed, term } from "./words.js";

const DAY = 86400;
const SPANS = [["Week", 7], ["Month", 30], ["Quarter", 90], ["Year", 365], ["5 years", 1830]];
const DAY_STEPS = [1, 2, 7, 14, 30, 60, 90, 180, 365, 730].map((days) => days * DAY);
const WHOLE_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 1e5, 1e6];
const SHARE_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 100, 1e4];
const utc = (style) => new Intl.DateTimeFormat([], { timeZone: "UTC", ...style });
const [dayAndMonth, monthAndYear, fullDate] = [{ day: "numeric", month: "short" }, { month: "short", year: "numeric" }, { dateStyle: "medium" }].map(utc);

export default class Trends {
  #days = 365;
  #drawn = null; // the response that the charts show

  constructor(state) {
    this.query = new Query(state, "trends");
    fill($("#spans"), SPANS.map(([text, days]) => h("button", {
      "data-days": days,
      onclick: () => {
        this.#days = days;
        state.draw();
      },
    }, text)));
  }

  reset() {
    this.query.clear();
  }

  draw(status, live) {
    if (live) this.query.refresh({ days: this.#days }, status.verified);
    for (const button of $("#spans").children) {
      Object.assign(button, { ariaPressed: +button.dataset.days === this.#days, disabled: !live });
    }
    const { response } = this.query;
    this.query.drawNote($("#trends-note"), live);
    if (response === this.#drawn) return;
    this.#drawn = response;
    const faulty = (name) => Boolean(sensorFault(status, name));
    redraw($("#trend-charts"), [response?.periods, response?.channels], () =>
      response && (response.periods.length ? charts(response, faulty) : h("p.card.empty", {}, "No days in this span.")));
  }
}

function charts({ periods, period_days: size, channels }, faulty) {
  const start = (period) => Date.parse(period.start) / 1000;
  // A period that is missing becomes an empty one, so that no line crosses it.
  const rows = periods.flatMap((period, i) => {
    const next = start(period) + size * DAY;
    return periods[i + 1] && start(periods[i + 1]) > next ? [{ period, x: start(period) }, { x: next }] : { period, x: start(period) };
  });
  const xs = rows.map((row) => row.x);
  const values = (pick) => rows.map(({ period }) => (period ? pick(period) ?? null : null));
  const total = (field, sum = 0) => values((period) => (sum += period[field]));
  const services = periods.filter((period) => period.services).map(start);
  const dates = xs.at(-1) - xs[0] > 200 * DAY ? monthAndYear : dayAndMonth;
  const x = {
    time: true, utc: true, steps: DAY_STEPS, format: (seconds) => dates.format(1000 * seconds),
    range: (_, first, last) => (xs.length > 1 ? [first, last] : [xs[0] - DAY, xs[0] + DAY]),
  };
  const chart = (title, caption, y, series) => h("section", {},
    h("h2", {}, h("span", {}, title)),
    h("div.card", {}, series.some((line) => line.values.some((value) => value !== null))
      ? new Plot({ height: 160, x, y, legend: "open" }).show({
        name: caption, xs, series,
        at: (place) => fullDate.formatRange(1000 * xs[place], 1000 * (xs[place] + (size - 1) * DAY)),
        caption: () => [caption, services.length > 0 && h("span.key.service", {}, "service")],
        under: (plot) => services.forEach((day) => shade(plot, day, day, "service")),
      }).element
      : h("p.empty", {}, "Nothing recorded in this span.")));
  const fromZero = (least) => (_, __, high) => [0, Math.max(least, 1.1 * high)];
  const sensors = (pick) => channels.map((label, c) => {
    const line = pick(c);
    return { label, values: line, faulty: faulty(label), last: line.findLast((value) => value !== null) };
  });
  const noted = (series, format) => series.map((line) => ({ ...line, note: line.last === undefined ? "–" : format(line.last) }));
  const change = (share) => `${signed(Math.abs(share) < 0.1 ? +(100 * share).toFixed(1) : Math.round(100 * share))}%`;
  const sinceFirst = (line) => {
    const first = line.find(Boolean);
    return line.map((value) => (value === null || !first ? null : (value - first) / Math.abs(first)));
  };
  return [
    chart(["Accuracy: ", term("estimated", "estimated accuracy"), " and ", term("checked", "standard")], "Share named rightly",
      { format: percent, steps: SHARE_STEPS, range: (_, low) => [Math.max(-0.03, Math.min(0.8, low - 0.05)), 1.02] }, [
        { label: "estimated", colour: "accent", values: values((p) => p.estimated_accuracy) },
        { label: "checked", colour: "second", dots: true, values: values((p) => (p.standards ? p.standards_right / p.standards : null)) },
      ]),
    chart([term("Label requests", "label request"), " and answers"], "Running totals over this span",
      { format: amount, steps: WHOLE_STEPS, range: fromZero(3) }, [
        { label: "requests", colour: "second", values: total("requests") },
        { label: "answers", colour: "accent", dash: [5, 4], values: total("answers") },
      ]),
    chart([term("Drift")], "In standard deviations", { format: amount, range: fromZero(1) }, [
      { label: "drift", colour: "accent", values: values((p) => p.drift) },
    ]),
    chart([term("Unknowns", "unknown"), " and faults"], "Share of exposures", { format: percent, steps: SHARE_STEPS, range: fromZero(0.1) }, [
      { label: "unknown", colour: "second", values: values((p) => (p.exposures ? p.unknowns / p.exposures : null)) },
      { label: "fault", colour: "bad", values: values((p) => (p.exposures ? p.faults / p.exposures : null)) },
    ]),
    chart(["Each sensor's ", term("sensitivity")], "Share of its response at calibration", { format: percent, range: fromZero(1.2) },
      noted(sensors((c) => values((p) => p.sensitivity[c])), percent)),
    chart(["Each sensor's ", term("baseline")], "Change over this span", { format: change },
      noted(sensors((c) => sinceFirst(values((p) => p.baseline[c]))), change)),
  ];
}
