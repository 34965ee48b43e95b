// Numbers, times and results as a person would say them.

import { h } from "./dom.js";

const OUTCOMES = {
  unknown: "Unknown gas",
  no_response: "No response",
  fault: "Fault",
  untrained: "Not trained yet",
};
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const clock = new Intl.DateTimeFormat([], { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const short = new Intl.NumberFormat([], { maximumSignificantDigits: 3, notation: "compact" });

export const percent = (share) => `${Math.round(100 * share)}%`;
export const amount = (value) => short.format(value);
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const spaced = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const verdict = (result) => result.gas ?? OUTCOMES[result.outcome];

/** The time of day, with the date unless it is today. */
export function when(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date);
}

function since(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
  return unit ? relative.format(-Math.floor(seconds / size), unit) : "just now";
}

/** "5 min ago", kept true as time passes. */
export const ago = (time) => h("time", { datetime: time, title: when(time) }, since(time));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = since(time.dateTime);
}, 15000);

/** How a device's condition is coloured. */
export function tone(device) {
  if (!device.online) return "off";
  if (["sample", "purge", "baseline"].includes(device.condition)) return "good";
  return ["idle", "paused", "warming up"].includes(device.condition) ? "warn" : "bad";
}
