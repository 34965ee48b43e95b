// Giving, changing and withdrawing labels, with undo. Nobody's label is overruled without asking.

import { confirm } from "./dialog.js";
import { toast } from "./feedback.js";
import { ppm } from "./ppm.js";
import { author, sendCommand } from "./server.js";

const REMEMBERED = 500;
const newest = new Map(); // "device/id" -> its newest label event

export function noteLabel(device, event) {
  newest.set(`${device}/${event.exposure_id}`, event);
  if (newest.size > REMEMBERED) newest.delete(newest.keys().next().value);
}

export const newestLabel = (device, id) => newest.get(`${device}/${id}`);

export const describe = (label) => (label.ppm ? `${label.gas}, ${ppm(label.ppm)}` : label.gas);

const mayOverrule = (id, label, change) => !label?.gas || label.by === author() ||
  confirm(`Overrule ${label.by}?`, `${label.by} labelled #${id} as ${describe(label)}. ${change}`, "Overrule");

/**
 * Label an exposure. `previous` is the label that the user saw on it, if any.
 * Resolves to false if the user chose to leave somebody else's label as it is.
 */
export async function teach(device, id, label, { previous, undone } = {}) {
  const repeats = previous?.gas === label.gas && [undefined, previous.ppm].includes(label.ppm);
  if (repeats) {
    const pending = "refusal" in previous; // as only the server's outstanding answers have
    toast(`#${id} is already ${pending ? "pending as" : "labelled"} ${describe(previous)}, by ${previous.by}`);
    return true;
  }
  if (!(await mayOverrule(id, previous, `You would change it to ${describe(label)}.`))) return false;
  try {
    const { status } = await sendCommand(device, "label", { exposure_id: id, ...label, expect: previous?.gas ?? null });
    const undo = () => restore(device, id, previous, label.gas).then(previous?.gas ? null : undone);
    if (status === "pending") toast(`#${id} is pending until ${device} has learned it`);
    else toast(`#${id} learned as ${describe(label)}`, { undo });
    return true;
  } catch (error) {
    if (!error.conflict) throw error;
    return teach(device, id, label, { previous: error.conflict });
  }
}

/** Resolves to whether the label was withdrawn. */
export async function withdraw(device, id, label) {
  if (!(await mayOverrule(id, label, "You would withdraw that label."))) return false;
  await sendCommand(device, "withdraw", { exposure_id: id, expect: label.gas });
  toast(`The label of #${id} is withdrawn`, { undo: () => restore(device, id, label, null) });
  return true;
}

/** Undo our own change, which left the gas `expect`, unless somebody has made another since. */
async function restore(device, id, label, expect) {
  const last = newestLabel(device, id);
  const refuse = ({ by }) => Promise.reject(new Error(`Not undone, since ${by} has changed the label of #${id}.`));
  if (last && last.by !== author() && last.gas === expect) await refuse(last); // its ppm, which `expect` misses
  const { status } = await (label?.gas
    ? sendCommand(device, "label", { exposure_id: id, gas: label.gas, ppm: label.ppm ?? null, expect })
    : sendCommand(device, "withdraw", { exposure_id: id, expect })
  ).catch((error) => (error.conflict ? refuse(error.conflict) : Promise.reject(error)));
  if (status === "pending") toast(`The undo is pending until ${device} has learned it`);
  else toast(label?.gas ? `#${id} is ${describe(label)} again` : `The label of #${id} is withdrawn`);
}
