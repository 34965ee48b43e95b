// Concentrations, as people type and read them in any country.

const grouped = (mark) => new RegExp(`^[1-9]\\d{0,2}(?:[${mark}]\\d{3})+$`);
let shown; // the number format, built when it is first used

/** The number in `text`, or undefined if it is empty. Throws if it is unclear. */
export function readPpm(text) {
  const typed = text.normalize("NFKC").trim().replace(/\s*ppm$/i, "");
  if (!typed) return undefined;
  if (/^[1-9]\d{0,2}[.,]\d{3}$/.test(typed)) {
    const decimal = typed.endsWith("0") ? typed.replace(/[.,]?0+$/, "") : `${typed}0`;
    throw new Error(`${typed} can be read in two ways. Write ${typed.replace(/[.,]/, "")} or ${decimal}.`);
  }
  const plain = (whole, marks) =>
    /^\d*$/.test(whole) || [...marks].some((mark) => grouped(mark).test(whole)) ? whole.replace(/\D/g, "") : null;
  const [, whole, point, fraction] = typed.match(/^(.*)([.,])(\d*)$/) ?? [];
  const integer = plain(typed, ",. '’");
  const before = point && plain(whole, ",. '’".replace(point, ""));
  const value = integer ? Number(integer) : typeof before === "string" ? Number(`${before}.${fraction}`) : NaN;
  if (!(value > 0 && value < Infinity)) throw new Error("Write the concentration as a number above 0, such as 50 or 0.5.");
  return value;
}

/** Thousands are set apart by a space, so that a point or a comma is always the decimal one. */
export function ppm(value) {
  const parts = (shown ??= new Intl.NumberFormat([], { maximumSignificantDigits: 6 })).formatToParts(value);
  return `${parts.map((part) => (part.type === "group" ? "\u202f" : part.value)).join("")}\u00a0ppm`;
}

/** The device's own estimate, with no more digits than it can stand for. As in edge/terminal.py. */
export const estimatedPpm = (value) => `≈${ppm(Number(value.toPrecision(2)))}`;
