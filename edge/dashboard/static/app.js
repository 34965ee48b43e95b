// The page's state, and which part of it is shown. `#/` is the fleet, and `#/<id>/<tab>` a device.

import { closeDialogs } from "./dialog.js";
import { $, afterPaint, h, redraw, setText } from "./dom.js";
import { showError } from "./feedback.js";
import { Fleet } from "./fleet.js";
import { Inbox } from "./inbox.js";
import { newestLabel, noteLabel } from "./labels.js";
import { listen } from "./server.js";
import "./taps.js";
import { ago, sentence } from "./words.js";

const REDRAW_MS = 1000; // for what changes with time alone
const NAVIGATE_MS = 150;

const state = {
  devices: new Map(),
  device: null, // the id of the one that is shown
  tab: "now",
  broker: null,
  updatedAt: null, // the time of the server's last update
  lost: false, // the server cannot be reached
  connected: false, // to the server, and through it to the broker
  denied: {}, // device id -> the commands that the broker's ACL has refused
  isLive: (device) => state.connected && Boolean(device?.online),
  allows: (name, id = state.device) => !(Object.hasOwn(state.denied, id) && state.denied[id].includes(name)),
  labelOf: (id) => devicePage.history.labelOf(id) ?? newestLabel(state.device, id),
  correct: (...what) => loadLater().then(({ openCorrection }) => openCorrection(state, ...what)),
  draw,
};
const inbox = new Inbox(state);
const fleet = new Fleet(state);
let devicePage = null; // until later.js is loaded
let later = null;
let navigating = null; // the timer that ends the wait for a new page's first update
let reconnected = false;

/** Resolves to the exports of later.js. */
function loadLater() {
  later ??= import("./later.js").then((exports) => {
    devicePage = new exports.DevicePage(state);
    if (state.device) inbox.reset(); // so that the server sends what the device's page has missed
    return exports;
  });
  later.catch(() => showError(new Error("Part of the page could not be loaded. Reload it.")));
  return later;
}

const address = () => location.hash.match(/^#\/([\w-]{1,64})(?:\/(trends|gases|care))?$/) ?? [];

/** The device in the address, or else the only one. */
function chosen() {
  return address()[1] ?? (state.devices.size === 1 ? [...state.devices.keys()][0] : null);
}

function changeDevice() {
  state.device = chosen();
  closeDialogs();
  inbox.reset();
  devicePage?.reset();
  if (state.device) loadLater();
}

function take(update) {
  if (reconnected) state.devices.clear();
  reconnected = state.lost = false;
  state.updatedAt = Date.now();
  state.broker = update.broker ?? state.broker;
  state.denied = update.denied ?? state.denied;
  for (const [id, summary] of Object.entries(update.devices ?? {})) {
    if (summary) state.devices.set(id, { ...summary, heardAt: summary.heard === null ? null : Date.now() - 1000 * summary.heard });
    else state.devices.delete(id);
  }
  if (chosen() !== state.device) changeDevice();
  for (const [device, event] of update.labelled ?? []) noteLabel(device, event);
  inbox.take(update);
  if (update.device === state.device) devicePage?.take(update);
  if (navigating && update.device === state.device) arrive();
  else draw();
  if (!later) afterPaint(loadLater);
}

function draw() {
  if (navigating) return;
  const { devices, device, broker, lost } = state;
  state.connected = !lost && Boolean(broker?.connected);
  state.tab = address()[2] ?? "now";
  drawLink();
  const present = device ? devices.has(device) : devices.size > 0;
  $("main").hidden = !broker;
  $("main").classList.toggle("stale", device ? !state.isLive(devices.get(device)) : !state.connected);
  $("#back").hidden = !device || devices.size <= (present ? 1 : 0);
  $("#page").hidden = !present || Boolean(device && !devicePage);
  $("#nothing").hidden = present;
  if (!present) return drawNothing();
  const shown = { page: device ? "device" : "fleet", tab: state.tab };
  if (shown.page !== $("#page").dataset.page || shown.tab !== $("#page").dataset.tab) Object.assign($("#page").dataset, shown);
  setText($("#title"), device ?? "All devices");
  inbox.draw();
  (device ? devicePage : fleet)?.draw();
}

function drawLink() {
  const { broker, lost, connected } = state;
  const text = connected ? "Connected" : lost || broker?.trouble ? "No link" : "Connecting";
  const link = setText($("#link"), text);
  link.dataset.tone = connected ? "good" : "bad";
  link.hidden = !broker && !lost;
  let trouble = [];
  if (lost) trouble = ["The dashboard cannot be reached.", "Trying again."];
  else if (broker?.trouble) trouble = ["The broker is lost.", `${sentence(broker.trouble)}. Trying again.`];
  else if (broker?.overflowed) trouble = ["Some devices are left out.", "The broker holds more than the dashboard keeps."];
  $("#trouble").hidden = !trouble.length;
  redraw($("#trouble [role=alert]"), trouble, () => [h("strong", {}, trouble[0]), " ", trouble[1]]);
  const since = lost && broker && state.updatedAt;
  redraw($("#updated"), since, () => since && ["Last update: ", ago(since), "."]);
}

function drawNothing() {
  const { device, broker, connected } = state;
  const missing = device ? `No device named ${device}` : "No devices yet";
  setText($("#nothing h1"), connected ? missing : "Waiting for the broker");
  const options = ["--port /dev/ttyACM0", `--mqtt ${broker?.url}`, "--state-dir state"];
  redraw($("#nothing code"), [device, options], () => [`enose run --id ${device ?? "lab"}`, ...options].join(" \\\n  "));
  document.title = "enose";
}

const listeners = {
  update: take,
  opened({ has_password: hasPassword }) {
    reconnected = true;
    $("#sign-out").hidden = !hasPassword;
  },
  lost() {
    for (const [id, device] of state.devices) {
      if (state.isLive(device)) state.devices.set(id, { ...device, heardAt: state.updatedAt });
    }
    state.lost = true;
    draw();
  },
  signedOut() {
    Object.assign(state, { broker: null, lost: false });
    draw();
    loadLater().then(({ askForPassword }) => askForPassword(() => listen(listeners)));
  },
};

addEventListener("click", ({ target }) => {
  const name = target.closest("[data-term]")?.dataset.term;
  if (name !== undefined) loadLater().then(({ explain }) => explain(name));
});

// The old page stays until the new one's first update, so that it does not flash up empty.
addEventListener("hashchange", () => {
  if (chosen() === state.device) return draw();
  changeDevice();
  clearTimeout(navigating);
  navigating = setTimeout(arrive, NAVIGATE_MS);
});

function arrive() {
  clearTimeout(navigating);
  navigating = null;
  draw();
  scrollTo(0, 0);
  $("#title").focus();
}

// Once somebody types on the only device's page, a second device must not turn it into the fleet's.
addEventListener("input", () => state.device && !address()[1] && history.replaceState(null, "", `#/${state.device}`));

setInterval(() => state.broker && draw(), REDRAW_MS);

changeDevice();
listen(listeners);
