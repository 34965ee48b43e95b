// Talking to the dashboard's server. Addresses are relative, so a proxy may serve it at any path.

import { $ } from "./dom.js";

const RETRY_MS = 1500;
const SILENCE_MS = 25000; // the server says something every ten seconds

let socket;
let focus;

async function post(path, body) {
  const signal = AbortSignal.timeout(SILENCE_MS);
  const response = await fetch(path, { method: "POST", body, signal }).catch(() => {
    throw new Error("The dashboard cannot be reached.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** Send a device a request. Its `status` is "ok", or "held" if the device is offline. */
export async function ask(device, name, fields) {
  const by = $("#author").value.trim() || "dashboard";
  const response = await post(`api/devices/${device}/${name}`, JSON.stringify({ ...fields, by }));
  return response.json();
}

export const signIn = (password) => post("sign-in", password);

/** Say which device is shown, if any, and how many label requests. */
export function turnTo(device, requests) {
  focus = JSON.stringify({ device, requests });
  if (socket?.readyState === WebSocket.OPEN) socket.send(focus);
}

/** Keep the news coming. `on` has `opened`, `news`, `lost` and `signedOut`. */
export async function listen(on) {
  const retry = () => {
    on.lost();
    setTimeout(() => listen(on), RETRY_MS);
  };
  const session = await fetch("api/session", { signal: AbortSignal.timeout(SILENCE_MS) }).catch(() => null);
  if (session?.status === 401) return on.signedOut();
  if (!session?.ok) return retry();
  socket = new WebSocket(new URL("api/news", location.href).href.replace(/^http/, "ws"));
  const drop = () => {
    clearTimeout(silence);
    socket.onmessage = socket.onclose = null;
    socket.close();
    retry();
  };
  let silence = setTimeout(drop, SILENCE_MS);
  socket.onopen = () => {
    on.opened();
    socket.send(focus);
  };
  socket.onmessage = (event) => {
    clearTimeout(silence);
    silence = setTimeout(drop, SILENCE_MS);
    on.news(JSON.parse(event.data));
  };
  socket.onclose = drop;
}
