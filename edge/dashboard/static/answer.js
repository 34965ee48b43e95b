// The controls that say what an exposure was, for the inbox and for corrections alike.

import { confirm } from "./dialog.js";
import { h, redraw, setText } from "./dom.js";
import { attempts } from "./feedback.js";
import { readPpm } from "./ppm.js";
import { chance, percent } from "./words.js";

const BACKGROUND = "background";
const FIRST_CHOICES = 6;
const LONG_NAME = 18;
const NO_ANSWER = /^(unknown( gas)?|not sure|unsure|(i )?(do not|don['’]?t) know|\?+)$/i;

/** Equal for names that the device takes for one gas, as in calibration/gas_names.py. */
const gasKey = (name) => name.replace(/\p{Zs}/gu, " ").normalize("NFC").toLowerCase();

const meansAGas = (name) => !NO_ANSWER.test(name) || confirm(`Teach a gas named “${name}”?`,
  "The nose would learn this as one more gas, and report it by that name. If you do not know what it was, give no label.",
  "Teach it");

/**
 * A button for each gas, likeliest first, and fields for a new gas and the concentration.
 * `answer` gets { gas, ppm }, and `other` is one more button: { text, act }.
 */
export function answerForm(guess, answer, other) {
  const unknown = [guess.reason, guess.outcome].includes("unknown"); // so no known gas is suggested
  let expanded = false;
  let known = [];
  const error = h("p.error", { role: "alert" });
  const send = (gas) => attempt(() => answer({ gas, ppm: readPpm(ppm.value) }));
  const submit = async (event) => {
    event.preventDefault();
    const typed = name.value.trim();
    const gas = known.find((each) => gasKey(each) === gasKey(typed)); // as the device spells it
    if (gas || (await meansAGas(typed))) send(gas ?? typed);
  };
  const score = (gas) => (Object.hasOwn(guess.scores, gas) ? guess.scores[gas] : -1e9);
  const choice = (gas) => {
    const best = gas === guess.best_guess;
    const match = Math.min(1, Math.max(0, score(gas)));
    return h(`button.choice${best && !unknown ? ".primary" : ""}${gas.length > LONG_NAME ? ".long" : ""}`,
      { type: "button", onclick: () => send(gas), "--match": percent(match) },
      h("bdi", {}, gas),
      best && h("small", {}, chance(guess.confidence)));
  };
  const choices = h("div.choices", { role: "group", "aria-label": "Known gases" });
  const name = h("input", {
    name: "gas", placeholder: "New gas", "aria-label": "New gas", required: "",
    maxlength: 64, autocomplete: "off", autocapitalize: "none", enterkeyhint: "send",
  });
  const ppm = h("input.ppm", {
    placeholder: "ppm", "aria-label": "Concentration in ppm, if known",
    maxlength: 24, autocomplete: "off", inputmode: "decimal",
  });
  const otherButton = other && h("button.quiet", { type: "button", onclick: () => attempt(other.act) }, other.text);
  const controls = h("fieldset", {}, choices, h("div.entry", {}, name, ppm, h("button", {}, "Teach"), otherButton));
  const denied = h("p.muted.denied");
  const form = h("form.answer", { onsubmit: submit }, controls, denied, error);
  const attempt = attempts(form, error);
  const inUse = () => Boolean(name.value || ppm.value) || form.ariaBusy === "true";

  /** Offer the gases that the device knows now. `access` says which controls can be used. */
  function update(gases, access) {
    const { connected, mayLabel, mayOther = true } = access;
    known = BACKGROUND in guess.scores ? [...gases, BACKGROUND] : gases;
    const best = (gas) => gas === guess.best_guess; // a running episode has no scores
    const ranked = [...known].sort((a, b) => best(b) - best(a) || score(b) - score(a));
    const shown = expanded || ranked.length <= FIRST_CHOICES ? ranked : ranked.slice(0, FIRST_CHOICES - 1);
    const expand = () => {
      expanded = true;
      update(gases, access);
      choices.children[shown.length].focus();
    };
    const hidden = ranked.length - shown.length;
    controls.disabled = !connected || !mayLabel;
    if (otherButton) otherButton.disabled = !mayOther;
    setText(denied, !mayLabel && "This dashboard's login may not give labels.");
    redraw(choices, [ranked, expanded], () => [
      ...shown.map(choice),
      hidden > 0 && h("button.choice.more", { type: "button", onclick: expand }, `${hidden} more`),
    ]);
  }
  return { form, update, inUse };
}
