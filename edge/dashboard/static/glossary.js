// What the page's terms mean.

import { openDialog } from "./dialog.js";
import { $, h } from "./dom.js";

const TERMS = {
  exposure: "One encounter with a gas, whether a sniff or an episode of hours. Each has a number.",
  "label request": "The nose's question about an exposure that it is unsure of. Your answer is a label, which it learns from.",
  "label budget": "How many label requests the nose may make now. It refills slowly, so that it does not pester you.",
  standard: "A sample whose gas you announce beforehand. The nose names it without that help, is scored, and then learns it. Standards are the only independent check of its accuracy.",
  "estimated accuracy": "The share of its recent guesses that the nose believes were right. It is its own opinion, which standards check.",
  drift: "How far the sensors' responses have moved since calibration, in standard deviations of the calibration set. All sensors drift, and it does no harm while the nose gets answers.",
  unknown: "The result for an exposure that the nose cannot name safely. Many of them point to drift, or to a gas that it was never taught.",
  baseline: "What a sensor reads in clean air.",
  sensitivity: "How strongly a sensor responds to a gas, against what it did at calibration. Weaker samples lower all sensors alike; one that falls alone is failing.",
  "sample and purge": "The two phases of a sniff: gas reaches the sensors, and then clean air clears them.",
  intensity: "The largest change of any sensor, as a share of its baseline.",
  ppm: "Parts per million: the concentration of a gas.",
  background: "The label for something that is not a gas, such as a step in humidity.",
  service: "A record that sensors were replaced. The nose then checks their health afresh, and marks its results unverified until it names three standards in a row.",
  checkpoint: "A saved copy of all that the nose has learned, which it can roll back to.",
};

/** Explain one term, or all of them if `name` is empty. */
export function explain(name) {
  const entries = (name ? [name] : Object.keys(TERMS)).flatMap((each) => [h("dt", {}, each), h("dd", {}, TERMS[each])]);
  openDialog($("#glossary"), name ? "What it means" : "Glossary", h("dl", {}, entries));
}
