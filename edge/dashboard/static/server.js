// Talking to the dashboard's server. Addresses are relative, so a proxy may serve it at any path.

const RETRY_MS = 1500;
const SILENCE_MS = 8000; // the server sends a heartbeat every three seconds
const RESPONSE_MS = 25000;

let socket;
let focus;

async function post(path, body) {
  const signal = AbortSignal.timeout(RESPONSE_MS);
  const response = await fetch(path, { method: "POST", body, signal }).catch(() => {
    throw new Error("The dashboard cannot be reached.");
  });
  if (response.ok) return response;
  if (!response.headers.get("Content-Type")?.includes("json")) throw new Error(await response.text());
  const conflict = await response.json();
  throw Object.assign(new Error(`${conflict.by} has labelled #${conflict.exposure_id} as ${conflict.gas}.`), { conflict });
}

/** A name that tells this browser from others, for as long as its user gives none. */
export function browserName() {
  if (!localStorage.getItem("browser")) localStorage.setItem("browser", `browser ${1000 + Math.floor(9000 * Math.random())}`);
  return localStorage.getItem("browser");
}

/** The name on this browser's commands. */
export const author = () => localStorage.getItem("author")?.trim() || browserName();

/** Resolves to the device's response to a command that only reads. */
export async function sendQuery(device, name, fields) {
  const response = await post(`api/devices/${device}/${name}`, JSON.stringify(fields));
  return response.json();
}

/**
 * Send a device a command. The `status` of the response is "ok", or "pending" for a label that is
 * not learned yet. If another label stands in the way, the error has it as `conflict`.
 */
export const sendCommand = (device, name, fields) => sendQuery(device, name, { ...fields, by: author() });

export const signIn = (password) => post("sign-in", password);
export const signOut = () => post("sign-out");
export const dismiss = (device, id) => post(`api/devices/${device}/dismiss/${id}`);

/** Say which device is shown, if any, and how many label requests. */
export function setFocus(device, requests) {
  focus = JSON.stringify({ device, requests });
  if (socket?.readyState === WebSocket.OPEN) socket.send(focus);
}

/** Keep the updates coming. `on` has `opened`, `update`, `lost` and `signedOut`. */
export function listen(on) {
  let opened = false;
  let silence = setTimeout(drop, SILENCE_MS);
  socket = new WebSocket(new URL("api/updates", location.href).href.replace(/^http/, "ws"));
  socket.onopen = () => socket.send(focus);
  socket.onclose = drop;
  socket.onmessage = ({ data }) => {
    clearTimeout(silence);
    silence = setTimeout(drop, SILENCE_MS);
    (opened ? on.update : on.opened)(JSON.parse(data)); // the first message is a greeting
    opened = true;
  };

  async function drop() {
    clearTimeout(silence);
    socket.onmessage = socket.onclose = null;
    socket.close();
    if (!opened && await needsSignIn()) return on.signedOut();
    on.lost();
    setTimeout(() => listen(on), RETRY_MS);
  }
}

/** A WebSocket that is refused gives no status code, so this asks. */
const needsSignIn = () => fetch("api/session", { signal: AbortSignal.timeout(SILENCE_MS) })
  .then(({ status }) => status === 401, () => false);
