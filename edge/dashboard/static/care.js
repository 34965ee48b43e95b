// The Care tab: pausing, services and checkpoints. The broker's ACL decides which are allowed.

import { confirm } from "./dialog.js";
import { $, h, redraw } from "./dom.js";
import { showError, toast } from "./feedback.js";
import { sendCommand } from "./server.js";

const DONE = { pause: "Measuring is paused", resume: "Measuring has resumed", unfreeze: "It learns again", service: "The service is recorded" };

export default class Care {
  #checkpoints = [];

  constructor(state) {
    this.state = state;
    for (const button of document.querySelectorAll("#care [data-command]")) {
      const name = button.dataset.command;
      const question = name === "service" &&
        ["Record a service?", "Its standards' score starts again, and its results are unverified until it names three standards in a row.", "Record it"];
      button.onclick = () => this.#send(name, {}, DONE[name], question);
    }
    $("#checkpoint").onsubmit = async (event) => {
      event.preventDefault();
      const name = event.target.called.value.trim();
      const question = this.#checkpoints.includes(name) && [`Replace ${name}?`, "The checkpoint of that name is lost.", "Replace"];
      if (await this.#send("checkpoint", { name }, `Checkpoint ${name} is saved`, question)) event.target.reset();
    };
  }

  reset() {
    $("#checkpoint").reset();
  }

  draw({ state, learning, checkpoints }, live) {
    this.#checkpoints = checkpoints;
    $("#care").disabled = !live;
    const focused = document.activeElement.closest("#running, #paused");
    $("#running").hidden = state === "paused";
    $("#paused").hidden = state !== "paused";
    $("#frozen").hidden = learning;
    if (focused?.hidden) $(focused.id === "paused" ? "#running [data-command]" : "#paused [data-command]").focus();
    const { allows, device } = this.state;
    for (const each of $("#care").querySelectorAll("[data-command]")) each.disabled = !allows(each.dataset.command);
    $("#checkpoint fieldset").disabled = !allows("checkpoint");
    const button = (command, name, attributes, text) => Object.assign(h(name, attributes, text), { disabled: !allows(command) });
    redraw($("#checkpoints"), [device, checkpoints, allows("rollback"), allows("discard")], () => [...checkpoints].reverse().map((name) => {
      const rollBack = () => this.#send("rollback", { name }, `Rolled back to ${name}`,
        [`Roll back to ${name}?`, "It loses what it has learned since. The current model is kept as a checkpoint first.", "Roll back"]);
      const discard = () => this.#send("discard", { name }, `Checkpoint ${name} is deleted`,
        [`Delete ${name}?`, "This cannot be undone.", "Delete"]);
      return h("li.row", {},
        h("span.what", {}, h("bdi", {}, name)),
        button("rollback", "button", { onclick: rollBack, "aria-label": `Roll back to ${name}` }, "Roll back"),
        button("discard", "button.quiet", { onclick: discard, "aria-label": `Delete ${name}` }, "Delete"));
    }));
  }

  /** Resolves to whether it was done. `question` has the arguments of `confirm`, if it needs one. */
  async #send(name, fields, done, question) {
    const { device } = this.state;
    if (question && !(await confirm(...question))) return false;
    try {
      await sendCommand(device, name, fields);
    } catch (error) {
      showError(error);
      return false;
    }
    toast(done);
    return true;
  }
}
