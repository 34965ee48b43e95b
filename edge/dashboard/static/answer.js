// The controls that say what an exposure was, for the inbox and for corrections alike.

import { h, redraw, toast } from "./dom.js";
import { ask } from "./server.js";
import { percent } from "./words.js";

const BACKGROUND = "background";
const FIRST_CHOICES = 6;

/**
 * Teach a label, and offer to undo it. `previous` is the label that it replaces, if any:
 * the device refuses if somebody else has changed it meanwhile.
 * Resolves to false if the device is offline, and the broker holds the label for it.
 */
export async function teach(device, id, { gas, ppm }, { previous, undone } = {}) {
  const { status } = await ask(device, "label", { exposure_id: id, gas, ppm, expect: previous?.gas ?? null });
  if (status === "held") {
    toast(`Sent. ${device} learns it when it is back.`);
    return false;
  }
  const undo = async () => {
    if (previous?.gas) await teach(device, id, previous, { previous: { gas, ppm } });
    else await ask(device, "withdraw", { exposure_id: id, expect: gas });
    toast(previous?.gas ? `#${id} is ${previous.gas} again` : `The label of #${id} is withdrawn`);
    undone?.();
  };
  toast(`#${id} learned as ${gas}`, { undo });
  return true;
}

/**
 * A button for each gas, likeliest first, and fields for a new gas and the concentration.
 * `answer` gets { gas, ppm }, and `other` is one more button: { text, act }.
 */
export function answerForm(guess, answer, other) {
  let busy = false;
  let expanded = false;
  const error = h("p.error", { role: "alert" });
  const attempt = async (act) => {
    if (busy) return;
    form.ariaBusy = busy = true;
    error.textContent = "";
    await act().catch((failure) => (error.textContent = failure.message));
    form.ariaBusy = busy = false;
  };
  const send = (gas) =>
    ppm.reportValidity() && attempt(() => answer({ gas, ppm: ppm.value ? +ppm.value : undefined }));
  const submit = (event) => {
    event.preventDefault();
    send(name.value.trim());
  };
  const choice = (gas) => {
    const best = gas === guess.best_guess;
    const match = Math.min(1, Math.max(0, guess.scores[gas] || 0));
    return h(best ? "button.choice.primary" : "button.choice",
      { type: "button", onclick: () => send(gas), "--match": percent(match) },
      h("bdi", {}, gas),
      best && h("small", {}, percent(guess.confidence)));
  };
  const choices = h("div.choices", { role: "group", "aria-label": "Known gases" });
  const name = h("input", {
    name: "gas", placeholder: "New gas", "aria-label": "New gas", required: "",
    maxlength: 64, autocomplete: "off", autocapitalize: "none", enterkeyhint: "send",
  });
  const ppm = h("input.ppm", {
    type: "number", placeholder: "ppm", "aria-label": "Concentration in ppm, if known",
    min: 1e-9, step: "any", inputmode: "decimal",
  });
  const controls = h("fieldset", {},
    choices,
    h("div.entry", {}, name, ppm, h("button", {}, "Teach"),
      other && h("button.quiet", { type: "button", onclick: () => attempt(other.act) }, other.text)));
  const form = h("form.answer", { onsubmit: submit }, controls, error);

  /** Offer the gases that the device knows now. Says whether the buttons have changed. */
  function update(gases, usable) {
    const score = (gas) => (Object.hasOwn(guess.scores, gas) ? guess.scores[gas] : -1e9);
    const known = BACKGROUND in guess.scores ? [...gases, BACKGROUND] : gases;
    const ranked = [...known].sort((a, b) => score(b) - score(a));
    const shown = expanded || ranked.length <= FIRST_CHOICES ? ranked : ranked.slice(0, FIRST_CHOICES - 1);
    const expand = () => {
      expanded = true;
      update(gases, usable);
      choices.children[shown.length].focus();
    };
    const [before, hidden] = [choices.firstChild, ranked.length - shown.length];
    controls.disabled = !usable;
    redraw(choices, [ranked, expanded], () => [
      ...shown.map(choice),
      hidden > 0 && h("button.choice.more", { type: "button", onclick: expand }, `${hidden} more`),
    ]);
    return before !== null && before !== choices.firstChild;
  }
  return { form, update };
}
