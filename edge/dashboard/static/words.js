// Numbers, times and results as a person would say them.

import { h, setText } from "./dom.js";

const OUTCOMES = {
  unknown: "Unknown gas",
  no_response: "No response",
  fault: "Fault",
  untrained: "Not trained yet",
};
// Each with its size and the age from which it is used, in seconds. Ages round down, so "1 h" could be nearly two.
const UNITS = [["days", 86400, 172800], ["h", 3600, 7200], ["min", 60, 60], ["s", 1, 0]];

/** Building one costs about a millisecond, so it waits for its first use or an idle moment. */
export function formatter(Format, options) {
  let built;
  const build = () => (built ??= new Format([], options));
  globalThis.requestIdleCallback?.(() => build().format(0));
  return (value) => build().format(value);
}

const timeOfDay = formatter(Intl.DateTimeFormat, { timeStyle: "medium" });
const dateAndTime = formatter(Intl.DateTimeFormat, { dateStyle: "medium", timeStyle: "short" });
const COMPACT = { maximumSignificantDigits: 3, notation: "compact" };
const withSign = formatter(Intl.NumberFormat, { ...COMPACT, signDisplay: "exceptZero" });
export const amount = formatter(Intl.NumberFormat, COMPACT);
export const whole = formatter(Intl.NumberFormat);

export const MEASURING = ["baseline", "sample", "purge"]; // conditions of a device
export const TRUST_TONES = { "needs service": "bad", "needs answers": "warn", "needs standards": "warn", good: "good" };

export const signed = (value) => withSign(Math.abs(value) < 1e-9 ? 0 : value);
export const percent = (share) => `${Math.round(100 * share)}%`;
/** A model's confidence or estimate, which rounding must not turn into certainty. As in edge/terminal.py. */
export const chance = (share) => (share > 0.99 ? ">99%" : percent(share));
/** The flags that `resultName` and `duration` do not already say. */
export const warnings = (result) => result.flags.filter((flag) => !["unsure", "episode"].includes(flag));
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
export const spaced = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const resultName = (result) => result.gas ?? (result.flags.includes("unsure") ? "Not sure" : OUTCOMES[result.outcome]);

/** What is wrong with a sensor, if anything. */
export function sensorFault({ sensor_health: health, recent }, name) {
  if (Object.hasOwn(health, name) && health[name] !== "ok") return health[name];
  return Object.hasOwn(recent?.weak_sensors ?? {}, name) ? "weak" : null;
}

/** A word that explains itself when it is tapped. */
export const term = (text, name = text.toLowerCase()) => h("button.term", { type: "button", "data-term": name }, text);

/** A device's message, with what it has in backticks set as a command. */
export const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? h("kbd", {}, part) : part));

/** Put a gas, or what stands for one, in a large heading. One that is not `named` is greyed. */
export function headline(element, text, named) {
  setText(element, text);
  element.classList.toggle("none", !named);
  element.classList.toggle("long", text.length > 20);
}

/** The time of day, with the date unless it is today. */
export function when(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dateAndTime)(date);
}

function since(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, size] = UNITS.find(([, , from]) => seconds >= from) ?? UNITS.at(-1);
  const passed = Math.max(0, Math.floor(seconds / size));
  return `${passed} ${unit} ago`;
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
