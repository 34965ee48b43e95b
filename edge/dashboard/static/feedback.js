// Telling the user how an action went: in a toast, or in the form that it came from.

import { $, fill, h } from "./dom.js";

const BRIEF_MS = 4000;
const LASTING_MS = 15000; // for a toast with a button

let toastTimer;

/** Say how something went, perhaps with a way to undo it. */
export function toast(text, { undo, failed = false } = {}) {
  const element = $("#toast");
  const onclick = () => {
    fill(element);
    undo().catch(showError);
  };
  fill(element, h("span", {}, text),
    undo && h("button.undo", { onclick, title: "Ctrl+Z", "aria-keyshortcuts": "Control+Z Meta+Z" }, "Undo"),
    failed && h("button", { onclick: () => fill(element) }, "OK"));
  element.classList.toggle("failed", failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), undo || failed ? LASTING_MS : BRIEF_MS);
}

// Undo is at the end of the page, too many tab stops away to reach in time. A field with text keeps its own undo.
addEventListener("keydown", (event) => {
  const shortcut = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey && !event.altKey;
  const typing = event.target.matches("input") && event.target.value;
  if (!shortcut || typing || $("dialog[open]") || !$("#toast .undo")) return;
  event.preventDefault();
  $("#toast .undo").click();
});

/** For a form or button: run one action at a time, and put its failure in `error`. */
export function attempts(element, error) {
  return async (act) => {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = true;
    error.textContent = "";
    try {
      await act();
    } catch (failure) {
      error.textContent = failure.message;
    }
    element.ariaBusy = false;
  };
}

export const showError = (error) => toast(error.message, { failed: true });
