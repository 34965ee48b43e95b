// Modal dialogs.

import { $, fill, h } from "./dom.js";

const dialogs = [...document.querySelectorAll("dialog")];

for (const dialog of dialogs) {
  dialog.addEventListener("click", ({ target }) => {
    const typedIn = [...dialog.querySelectorAll("input")].some((input) => input.value);
    if (target === dialog && !typedIn) dialog.close(); // its backdrop
  });
}

export const closeDialogs = () => dialogs.forEach((dialog) => dialog.close());

/** Show a dialog with a title and a Close button. */
export function openDialog(dialog, title, ...contents) {
  const header = h("header", {},
    h("h2", { id: `${dialog.id}-title` }, title),
    h("button.quiet", { onclick: () => dialog.close() }, "Close"));
  fill(dialog, h("div", {}, header, ...contents)).showModal();
}

/** Resolves to whether the user agreed. `action` names the button that does. */
export function confirm(question, consequence, action) {
  const dialog = $("#confirm");
  dialog.returnValue = "";
  fill(dialog, h("div", {},
    h("h2", { id: "confirm-title" }, question),
    h("p.reason", {}, consequence),
    h("div.buttons", {},
      h("button", { onclick: () => dialog.close() }, "Cancel"),
      h("button.danger", { onclick: () => dialog.close("yes") }, action)))).showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
