// The dialog that labels any exposure, or corrects its label.

import { answerForm } from "./answer.js";
import { comparison } from "./comparison.js";
import { openDialog } from "./dialog.js";
import { $, h } from "./dom.js";
import { describe, teach, withdraw } from "./labels.js";
import { resultName, when } from "./words.js";

/** `result` is a classification, or has only the `exposure_id` of one that is not at hand. */
export function openCorrection(state, device, result, label) {
  const [id, dialog] = [result.exposure_id, $("#correct")];
  const { gases = [], online } = state.devices.get(device) ?? {};
  const closing = (act) => async (said) => (await act(said)) && dialog.close();
  const answer = closing((said) => teach(device, id, said, { previous: label }));
  const other = label?.gas && online && state.allows("withdraw", device) && { text: "Withdraw the label", act: closing(() => withdraw(device, id, label)) };
  const { form, update } = answerForm({ scores: {}, ...result }, answer, other);
  const { details, load } = comparison(device, id, result.scores ?? {});
  update(gases, { connected: state.connected, mayLabel: state.allows("label", device) });
  load(state.connected && online);
  openDialog(dialog, `What was #${id}?`,
    result.time && h("p.muted", {}, result.sample_id && `${result.sample_id} · `, when(result.time)),
    h("p.reason", {},
      result.outcome && `The nose said: ${resultName(result)}. `,
      label?.gas && `Labelled ${describe(label)} by ${label.by}.`),
    form,
    details);
}
