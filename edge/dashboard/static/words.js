// Numbers, times and results as a person would say them.

import { h, redraw } from "./dom.js";

const OUTCOMES = {
  unknown: "Unknown gas",
  no_response: "No response",
  fault: "Fault",
  untrained: "Not trained yet",
};
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const clock = new Intl.DateTimeFormat([], { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const short = new Intl.NumberFormat([], { maximumSignificantDigits: 3, notation: "compact" });
export const whole = new Intl.NumberFormat();
const withSign = new Intl.NumberFormat([], { maximumSignificantDigits: 3, notation: "compact", signDisplay: "exceptZero" });

export const TRUST_TONES = { "needs service": "bad", "needs answers": "warn", "needs standards": "warn", good: "good" };

export const signed = (value) => withSign.format(Math.abs(value) < 1e-9 ? 0 : value);
export const percent = (share) => `${Math.round(100 * share)}%`;
/** A model's confidence or estimate, which rounding must not turn into certainty. */
export const chance = (share) => (share > 0.99 ? ">99%" : percent(share));
export const amount = (value) => short.format(value);
/** The flags that `verdict` and `duration` do not already say. */
export const warnings = (result) => result.flags.filter((flag) => !["unsure", "episode"].includes(flag));
export const count = (n, noun) => `${whole.format(n)} ${noun}${n === 1 ? "" : "s"}`;
export const spaced = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const verdict = (result) => result.gas ?? (result.flags.includes("unsure") ? "Not sure" : OUTCOMES[result.outcome]);

/** A device's message, with what it has in backticks set as a command. */
export const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? h("kbd", {}, part) : part));

/** Put a gas, or what stands for one, in a large heading. One that is not `named` is greyed. */
export function headline(element, text, named) {
  redraw(element, text, () => text);
  element.classList.toggle("none", !named);
  element.classList.toggle("long", text.length > 20);
}

/** The time of day, with the date unless it is today. */
export function when(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date);
}

function since(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
  return relative.format(-Math.max(0, Math.floor(seconds / size)), unit);
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** "5 min ago", kept true as time passes. */
export const ago = (time) => h("time", { datetime: new Date(time).toISOString() }, since(time));

addEventListener("pointerover", ({ target }) => {
  if (target.dateTime) target.title = when(target.dateTime);
});

setInterval(() => {
  for (const time of document.querySelectorAll("time")) {
    const text = since(time.dateTime);
    if (time.firstChild.data !== text) time.firstChild.data = text;
  }
}, 2000);

/** How a device's condition is coloured. */
export function tone(device) {
  if (!device.online) return "off";
  if (["sample", "purge", "baseline"].includes(device.condition)) return "good";
  return ["idle", "paused", "warming up"].includes(device.condition) ? "warn" : "bad";
}
