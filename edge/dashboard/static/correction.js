// The dialog that labels any exposure, or corrects its label.

import { answerForm } from "./answer.js";
import { comparison } from "./comparison.js";
import { $, fill, h } from "./dom.js";
import { describe, teach, withdraw } from "./labels.js";
import { verdict, when } from "./words.js";

/** `result` is a classification, or has only the `exposure_id` of one that is not at hand. */
export function openCorrection({ devices, usable }, device, result, label) {
  const [id, dialog] = [result.exposure_id, $("#correct")];
  const { gases = [], online } = devices.get(device) ?? {};
  const closing = (act) => async (said) => (await act(said)) && dialog.close();
  const answer = closing((said) => teach(device, id, said, { previous: label }));
  const other = label?.gas && online && { text: "Withdraw", act: closing(() => withdraw(device, id, label)) };
  const { form, update } = answerForm({ scores: {}, ...result }, answer, other);
  const { details, load } = comparison(device, id, result.scores ?? {});
  update(gases, usable);
  load(usable && online);
  fill(dialog, h("div.request", {},
    h("header", {},
      h("h2", { id: "correct-title" }, `What was #${id}?`),
      h("button.quiet", { onclick: () => dialog.close() }, "Close")),
    result.time && h("p.muted", {}, result.sample_id && `${result.sample_id} · `, when(result.time)),
    h("p.reason", {},
      result.outcome && `The nose said: ${verdict(result)}. `,
      label?.gas && `Labelled ${describe(label)} by ${label.by}.`),
    form,
    details)).showModal();
}
