// The page's state, and which part of it is shown. `#/` is the fleet, and `#/<id>/<tab>` a device.

import { DevicePage } from "./device.js";
import { $, complain, fill, h, redraw } from "./dom.js";
import { Fleet } from "./fleet.js";
import { Inbox } from "./inbox.js";
import { newestLabel, noteLabel } from "./labels.js";
import { author, listen, signIn, signOut } from "./server.js";
import "./taps.js";
import { ago, sentence } from "./words.js";

const REDRAW_MS = 1000; // for what changes with time alone

const state = {
  devices: new Map(),
  device: null, // the id of the one that is shown
  tab: "now",
  broker: null,
  updatedAt: null, // when the dashboard's server last spoke
  lost: false, // it cannot be reached
  usable: false, // a command could be sent now
  isFresh: (device) => state.usable && Boolean(device?.online),
  labelOf: (id) => devicePage.history.labelOf(id) ?? newestLabel(state.device, id),
  draw,
};
const inbox = new Inbox(state);
const fleet = new Fleet(state);
const devicePage = new DevicePage(state);
let reconnected = false;

const address = () => location.hash.match(/^#\/([\w-]{1,64})(?:\/(trends|gases|care))?$/) ?? [];

/** The device in the address, or else the only one. */
function chosen() {
  return address()[1] ?? (state.devices.size === 1 ? [...state.devices.keys()][0] : null);
}

function turn() {
  state.device = chosen();
  for (const part of [inbox, devicePage]) part.turn();
}

function take(news) {
  if (reconnected) state.devices.clear();
  reconnected = state.lost = false;
  state.updatedAt = Date.now();
  state.broker = news.broker ?? state.broker;
  for (const [id, summary] of Object.entries(news.devices ?? {})) {
    if (summary) state.devices.set(id, { ...summary, heardAt: summary.heard === null ? null : Date.now() - 1000 * summary.heard });
    else state.devices.delete(id);
  }
  if (chosen() !== state.device) turn();
  for (const [device, event] of news.labelled ?? []) noteLabel(device, event);
  inbox.take(news);
  if (news.device === state.device) devicePage.take(news);
  draw();
}

function draw() {
  const { devices, device, broker, lost } = state;
  state.usable = !lost && Boolean(broker?.connected);
  state.tab = address()[2] ?? "now";
  drawLink();
  const present = device ? devices.has(device) : devices.size > 0;
  $("main").hidden = !broker;
  $("main").classList.toggle("stale", device ? !state.isFresh(devices.get(device)) : !state.usable);
  $("#back").hidden = !device || devices.size <= (present ? 1 : 0);
  $("#page").hidden = !present;
  $("#nothing").hidden = present;
  if (!present) return drawNothing();
  const shown = { page: device ? "device" : "fleet", tab: state.tab };
  if (shown.page !== $("#page").dataset.page || shown.tab !== $("#page").dataset.tab) Object.assign($("#page").dataset, shown);
  redraw($("#title"), device, () => device ?? "All devices");
  inbox.draw();
  (device ? devicePage : fleet).draw();
}

function drawLink() {
  const { broker, lost, usable } = state;
  const text = usable ? "Connected" : lost || broker?.trouble ? "No link" : "Connecting";
  const link = redraw($("#link"), text, () => text);
  link.dataset.tone = usable ? "good" : "bad";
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
  const { device, broker, usable } = state;
  const missing = device ? `No device named ${device}` : "No devices yet";
  redraw($("#nothing h1"), [usable, missing], () => (usable ? missing : "Waiting for the broker"));
  const options = ["--port /dev/ttyACM0", `--mqtt ${broker?.url}`, "--state-dir state"];
  redraw($("#nothing code"), [device, options], () => [`enose run --id ${device ?? "lab"}`, ...options].join(" \\\n  "));
  document.title = "enose";
}

const listeners = {
  news: take,
  opened(hasPassword) {
    reconnected = true;
    $("#sign-out").hidden = !hasPassword;
  },
  lost() {
    for (const [id, device] of state.devices) {
      if (state.isFresh(device)) state.devices.set(id, { ...device, heardAt: state.updatedAt });
    }
    state.lost = true;
    draw();
  },
  signedOut() {
    Object.assign(state, { broker: null, lost: false });
    draw();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    $("#sign-out").hidden = true;
    $("#sign-in").hidden = false;
    $("#sign-in input").focus();
  },
};

$("#sign-in").onsubmit = async (event) => {
  event.preventDefault();
  const form = event.target;
  try {
    await signIn(form.password.value);
  } catch (error) {
    return fill($(".error", form), error.message);
  }
  form.reset();
  form.hidden = true;
  listen(listeners);
};

$("#sign-out").onclick = () => signOut().then(() => location.reload(), complain);

author();
$("#author").placeholder = localStorage.getItem("browser");
$("#author").value = localStorage.getItem("author") ?? "";
$("#author").oninput = (event) => localStorage.setItem("author", event.target.value);

addEventListener("hashchange", () => {
  const turning = chosen() !== state.device;
  if (turning) turn();
  draw();
  if (!turning) return;
  scrollTo(0, 0);
  $("#title").focus();
});

// Once somebody types on the only device's page, a second device must not turn it into the fleet's.
addEventListener("input", () => state.device && !address()[1] && history.replaceState(null, "", `#/${state.device}`));

setInterval(() => state.broker && draw(), REDRAW_MS);

turn();
listen(listeners);
