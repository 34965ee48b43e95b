// The Gases tab: their map, and renaming, merging and forgetting them.

import { confirm } from "./dialogs.js";
import { $, attempts, fill, h, redraw, toast } from "./dom.js";
import { gasMap } from "./gas-map.js";
import { hue } from "./plot.js";
import { Query } from "./query.js";
import { ask } from "./server.js";
import { count } from "./words.js";

const UNDO = "A checkpoint is kept first, so you can roll back under Care.";

export default class Gases {
  #picked = null;

  constructor(state) {
    this.state = state;
    this.query = new Query(state, "map");
  }

  turn() {
    this.query.clear();
    this.#picked = null;
  }

  draw({ gases, model_revision: revision }, fresh) {
    if (fresh) this.query.refresh({}, revision);
    const { response } = this.query;
    const width = Math.max(240, $("#map").clientWidth);
    redraw($("#map-note"), ...this.query.note(fresh));
    redraw($("#map"), [response?.gases, width, this.#picked], () =>
      response && gasMap(response, { width, first: this.#picked ? [this.#picked] : [] }));
    const places = response?.gases ?? [];
    const rows = [...gases].sort((a, b) => a.localeCompare(b)).map((gas) => {
      const index = places.findIndex((place) => place.gas === gas);
      return { gas, index, examples: places[index]?.examples };
    });
    const focused = $("#gas-list :focus");
    redraw($("#gas-list"), [rows, fresh], () => (rows.length
      ? rows.map((row) => this.#row(row, gases, fresh))
      : h("li.empty", {}, "It has not been taught any gas yet.")));
    if (focused && !focused.isConnected) {
      const same = [...$("#gas-list").querySelectorAll("button")].find((button) => button.dataset.key === focused.dataset.key);
      (same ?? $("#gas-list-title")).focus({ preventScroll: true });
    }
    rows.forEach(({ gas }, i) => ($("#gas-list").children[i].firstChild.ariaPressed = gas === this.#picked));
  }

  #row({ gas, index, examples }, gases, fresh) {
    const pick = () => {
      this.#picked = this.#picked === gas ? null : gas;
      this.state.draw();
      $("#map").scrollIntoView({ block: "nearest" });
    };
    const edit = h("button", { onclick: () => this.#edit(gas, gases), "data-key": `edit ${gas}`, "aria-label": `Edit ${gas}`, "aria-haspopup": "dialog" }, "Edit");
    return h("li.gas-row", {},
      h("button.row", { onclick: pick, "data-key": `show ${gas}`, title: "Show it on the map", "--colour": index < 0 ? "var(--edge)" : `hsl(${hue(index)} var(--curve))` },
        h("span.what", {}, h("strong", {}, h("bdi", {}, gas)), examples && h("span.muted", {}, count(examples, "example")))),
      Object.assign(edit, { disabled: !fresh }));
  }

  #edit(gas, gases) {
    const [dialog, { device }] = [$("#edit-gas"), this.state];
    const error = h("p.error", { role: "alert" });
    const attempt = attempts(dialog, error);
    const form = (act, ...controls) => h("form.entry", {
      onsubmit(event) {
        event.preventDefault();
        attempt(async () => {
          const done = await act();
          if (!done) return;
          dialog.close();
          toast(done);
        });
      },
    }, controls);
    const name = h("input", { "aria-label": "New name", placeholder: "New name", maxlength: 64, required: "", autocomplete: "off", autocapitalize: "none" });
    const into = h("select", { "aria-label": "Merge into", required: "" },
      h("option", { value: "" }, "Merge into…"),
      gases.filter((other) => other !== gas).map((other) => h("option", { value: other }, other)));
    const rename = async () => await ask(device, "rename", { gas, to: name.value.trim() }) && `${gas} is now ${name.value.trim()}`;
    const merge = async () =>
      await confirm(`Merge ${gas} into ${into.value}?`, `Every example of ${gas} becomes one of ${into.value}. ${UNDO}`, "Merge") &&
      await ask(device, "merge", { gas, into: into.value }) && `${gas} is merged into ${into.value}`;
    const forget = async () =>
      await confirm(`Forget ${gas}?`, `${device} loses all its examples of ${gas}, and will no longer name it. ${UNDO}`, "Forget") &&
      await ask(device, "forget", { gas }) && `${gas} is forgotten`;
    fill(dialog, h("div.stack", {},
      h("header", {},
        h("h2", { id: "edit-gas-title" }, h("bdi", {}, gas)),
        h("button.quiet", { onclick: () => dialog.close() }, "Close")),
      form(rename, name, h("button", {}, "Rename")),
      gases.length > 1 && form(merge, into, h("button", {}, "Merge")),
      form(forget, h("button.forget", {}, "Forget this gas")),
      error)).showModal();
  }
}
