// The page's state, and which part of it is shown. `#/` is the fleet, and `#/<id>` one device.

import { DevicePage } from "./device.js";
import { $, fill } from "./dom.js";
import { Fleet } from "./fleet.js";
import { History } from "./history.js";
import { Inbox } from "./inbox.js";
import { listen, signIn } from "./server.js";
import { sentence } from "./words.js";

const state = {
  devices: new Map(),
  device: null, // the id of the one that is shown
  broker: null,
  lost: false, // the dashboard's own server cannot be reached
  usable: false, // a request could be sent now
};
const inbox = new Inbox(state);
const fleet = new Fleet(state);
const deviceParts = [new DevicePage(state), new History(state)];
let reconnected = false;

/** The device in the address, or else the only one. */
function chosen() {
  const named = location.hash.match(/^#\/([\w-]{1,64})$/)?.[1];
  return named ?? (state.devices.size === 1 ? [...state.devices.keys()][0] : null);
}

function turn() {
  state.device = chosen();
  for (const part of [inbox, ...deviceParts]) part.turn();
}

function take(news) {
  if (reconnected) state.devices.clear();
  reconnected = state.lost = false;
  state.broker = news.broker ?? state.broker;
  for (const [id, summary] of Object.entries(news.devices ?? {})) {
    if (summary) state.devices.set(id, summary);
    else state.devices.delete(id);
  }
  if (chosen() !== state.device) turn();
  if (news.device === state.device) {
    if (news.inbox) inbox.take(news.inbox);
    for (const part of deviceParts) part.take(news);
  }
  draw();
}

function draw() {
  const { devices, device, broker, lost } = state;
  state.usable = !lost && Boolean(broker?.connected);
  drawLink();
  const present = device ? devices.has(device) : devices.size > 0;
  $("main").hidden = !broker;
  $("main").classList.toggle("stale", !state.usable || devices.get(device)?.online === false);
  $("#back").hidden = !device || devices.size <= (present ? 1 : 0);
  $("#page").hidden = !present;
  $("#nothing").hidden = present;
  if (!present) return drawNothing();
  $("#page").dataset.page = device ? "device" : "fleet";
  fill($("#title"), device ?? "All devices");
  for (const part of [inbox, ...(device ? deviceParts : [fleet])]) part.draw();
}

function drawLink() {
  const { broker, lost, usable } = state;
  const link = fill($("#link"), usable ? "Connected" : lost || broker?.trouble ? "No link" : "Connecting");
  link.dataset.tone = usable ? "good" : "bad";
  link.hidden = !broker && !lost;
  let trouble = [];
  if (lost) trouble = ["The dashboard cannot be reached.", "Trying again."];
  else if (broker?.trouble) trouble = ["The broker is lost.", `${sentence(broker.trouble)}. Trying again.`];
  else if (broker?.overflowed) trouble = ["Some devices are left out.", "The broker holds more than the dashboard keeps."];
  $("#trouble").hidden = !trouble.length;
  trouble.forEach((text, i) => {
    const part = $("#trouble").children[i];
    if (part.textContent !== text) fill(part, text); // or a screen reader would say it again
  });
}

function drawNothing() {
  const { device, broker, usable } = state;
  const missing = device ? `No device named ${device}` : "No devices yet";
  fill($("#nothing h1"), usable ? missing : "Waiting for the broker");
  const options = ["--port /dev/ttyACM0", `--mqtt ${broker?.url}`, "--state-dir state"];
  fill($("#nothing code"), [`enose run --id ${device ?? "lab"}`, ...options].join(" \\\n  "));
  document.title = "enose";
}

const listeners = {
  news: take,
  opened() {
    reconnected = true;
  },
  lost() {
    state.lost = true;
    draw();
  },
  signedOut() {
    Object.assign(state, { broker: null, lost: false });
    draw();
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

$("#author").value = localStorage.getItem("author") ?? "";
$("#author").oninput = (event) => localStorage.setItem("author", event.target.value);

addEventListener("hashchange", () => {
  turn();
  draw();
  scrollTo(0, 0);
  $("#title").focus();
});

turn();
listen(listeners);
