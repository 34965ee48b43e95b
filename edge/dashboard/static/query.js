// A device's response that a tab shows, fetched again when it may have changed.

import { h, redraw } from "./dom.js";
import { sendQuery } from "./server.js";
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
    sendQuery(this.state.device, this.name, fields).then((response) => settle(response, ""), (error) => settle(null, error.message));
  }

  /** Say why there is no response, or how old it is. */
  drawNote(element, live) {
    redraw(element, [live, this.#error, this.response && this.#answeredAt], () => {
      if (this.response) return !live && h("span.age", {}, "Fetched ", ago(this.#answeredAt), ".");
      return this.#error || (live ? "Loading…" : "This is stored on the device, which cannot be reached now.");
    });
  }
}
