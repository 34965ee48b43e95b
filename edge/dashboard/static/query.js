// An answer from a device that a tab shows, fetched again when it may have changed.

import { h } from "./dom.js";
import { ask } from "./server.js";
import { ago } from "./words.js";

const REFRESH_MS = 60000;

export class Query {
  response = null;
  #error = "";
  #key = null;
  #askedAt = 0;
  #answeredAt = 0;

  constructor(state, name) {
    Object.assign(this, { state, name });
  }

  clear() {
    [this.response, this.#error, this.#key] = [null, "", null];
  }

  /** Fetch it if the `fields` or `version` are new, or it is old. The page is drawn when it comes. */
  refresh(fields, version) {
    const key = JSON.stringify([this.state.device, fields, version]);
    if (key === this.#key && Date.now() < this.#askedAt + REFRESH_MS) return;
    [this.#key, this.#askedAt] = [key, Date.now()];
    const settle = (response, error) => {
      if (key !== this.#key) return;
      [this.response, this.#error, this.#answeredAt] = [response, error, Date.now()];
      this.state.draw();
    };
    ask(this.state.device, this.name, fields).then((response) => settle(response, ""), (error) => settle(null, error.message));
  }

  /** The arguments of `redraw`, for a note on why there is no answer or how old it is. */
  note(fresh) {
    const make = () => {
      if (this.response) return !fresh && h("span.age", {}, "Fetched ", ago(this.#answeredAt), ".");
      return this.#error || (fresh ? "Loading…" : "The device keeps this, so it must be online.");
    };
    return [[fresh, this.#error, this.response && this.#answeredAt], make];
  }
}
