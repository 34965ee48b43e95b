// The Gases tab: their map, and renaming, merging and forgetting them.

import { confirm, openDialog } from "./dialog.js";
import { $, h, redraw } from "./dom.js";
import { attempts, toast } from "./feedback.js";
import { gasMap } from "./gas-map.js";
import { seriesColour } from "./plot.js";
import { Query } from "./query.js";
import { sendCommand } from "./server.js";
import { count } from "./words.js";

const UNDO = "A checkpoint is kept first, so you can roll back under Care.";

export default class Gases {
  #picked = null;

  constructor(state) {
    this.state = state;
    this.query = new Query(state, "map");
  }

  reset() {
    this.query.clear();
    this.#picked = null;
  }

  draw({ gases, model_revision: revision }, live) {
    if (live) this.query.refresh({}, revision);
    const { response } = this.query;
    const width = $("#map").clientWidth;
    this.query.drawNote($("#map-note"), live);
    redraw($("#map"), [response?.gases, width, this.#picked], () =>
      response && gasMap(response, { width, first: this.#picked ? [this.#picked] : [] }));
    const places = response?.gases ?? [];
    const rows = [...gases].sort((a, b) => a.localeCompare(b, [], { numeric: true })).map((gas) => {
      const index = places.findIndex((place) => place.gas === gas);
      return { gas, index, examples: places[index]?.examples };
    });
    const editable = live && ["rename", "merge", "forget"].some((name) => this.state.allows(name));
    const focused = $("#gas-list :focus");
    redraw($("#gas-list"), [rows, editable], () => (rows.length
      ? rows.map((row) => this.#row(row, gases, editable))
      : h("li.empty", {}, "It has not been taught any gas yet.")));
    if (focused && !focused.isConnected) {
      const same = [...$("#gas-list").querySelectorAll("button")].find((button) => button.dataset.key === focused.dataset.key);
      (same ?? $("#gas-list-title")).focus({ preventScroll: true });
    }
    rows.forEach(({ gas }, i) => ($("#gas-list").children[i].firstChild.ariaPressed = gas === this.#picked));
  }

  #row({ gas, index, examples }, gases, editable) {
    const pick = () => {
      this.#picked = this.#picked === gas ? null : gas;
      this.state.draw();
      $("#map").scrollIntoView({ block: "nearest" });
    };
    const edit = h("button", { onclick: () => this.#edit(gas, gases), "data-key": `edit ${gas}`, "aria-label": `Edit ${gas}`, "aria-haspopup": "dialog" }, "Edit");
    return h("li.gas-row", {},
      h("button.row", { onclick: pick, "data-key": `show ${gas}`, title: "Show it on the map", "--colour": index < 0 ? "var(--edge)" : seriesColour(index) },
        h("span.what", {}, h("strong", {}, h("bdi", {}, gas)), examples && h("span.muted", {}, count(examples, "example")))),
      Object.assign(edit, { disabled: !editable }));
  }

  #edit(gas, gases) {
    const [dialog, { device }] = [$("#edit-gas"), this.state];
    const error = h("p.error", { role: "alert" });
    const attempt = attempts(dialog, error);
    const form = (command, act, ...controls) => h("form", {
      onsubmit(event) {
        event.preventDefault();
        attempt(async () => {
          const done = await act();
          if (!done) return;
          dialog.close();
          toast(done);
        });
      },
    }, Object.assign(h("fieldset.entry", {}, controls), { disabled: !this.state.allows(command) }));
    const name = h("input", { "aria-label": "New name", placeholder: "New name", maxlength: 64, required: "", autocomplete: "off", autocapitalize: "none" });
    const into = h("select", { "aria-label": "Merge into", required: "" },
      h("option", { value: "" }, "Merge into…"),
      gases.filter((other) => other !== gas).map((other) => h("option", { value: other }, other)));
    const rename = async () => await sendCommand(device, "rename", { gas, to: name.value.trim() }) && `${gas} is now ${name.value.trim()}`;
    const merge = async () =>
      await confirm(`Merge ${gas} into ${into.value}?`, `Every example of ${gas} becomes one of ${into.value}. ${UNDO}`, "Merge") &&
      await sendCommand(device, "merge", { gas, into: into.value }) && `${gas} is merged into ${into.value}`;
    const forget = async () =>
      await confirm(`Forget ${gas}?`, `${device} loses all its examples of ${gas}, and will no longer name it. ${UNDO}`, "Forget") &&
      await sendCommand(device, "forget", { gas }) && `${gas} is forgotten`;
    openDialog(dialog, h("bdi", {}, gas), h("div.stack", {},
      form("rename", rename, name, h("button", {}, "Rename")),
      gases.length > 1 && form("merge", merge, into, h("button", {}, "Merge")),
      form("forget", forget, h("button.forget", {}, "Forget this gas")),
      error));
  }
}
