// Talking to the dashboard's server. Addresses are relative, so a proxy may serve it at any path.

const RETRY_MS = 1500;
const SILENCE_MS = 8000; // the server says something every three seconds
const ANSWER_MS = 25000;

let socket;
let focus;

async function post(path, body) {
  const signal = AbortSignal.timeout(ANSWER_MS);
  const response = await fetch(path, { method: "POST", body, signal }).catch(() => {
    throw new Error("The dashboard cannot be reached.");
  });
  if (response.ok) return response;
  if (!response.headers.get("Content-Type")?.includes("json")) throw new Error(await response.text());
  const conflict = await response.json();
  throw Object.assign(new Error(`${conflict.by} has labelled #${conflict.exposure_id} as ${conflict.gas}.`), { conflict });
}

/** The name on this browser's commands. Until one is given, it has its own, to tell it from others. */
export function author() {
  if (!localStorage.getItem("browser")) localStorage.setItem("browser", `browser ${1000 + Math.floor(9000 * Math.random())}`);
  return localStorage.getItem("author")?.trim() || localStorage.getItem("browser");
}

/**
 * Send a device a command. The `status` of the answer is "ok", or "pending" for a label that is
 * not learned yet. If another label stands in the way, the error has it as `conflict`.
 */
export async function ask(device, name, fields) {
  const response = await post(`api/devices/${device}/${name}`, JSON.stringify({ ...fields, by: author() }));
  return response.json();
}

export const signIn = (password) => post("sign-in", password);
export const signOut = () => post("sign-out");
export const dismiss = (device, id) => post(`api/devices/${device}/dismiss/${id}`);

/** Say which device is shown, if any, and how many label requests. */
export function turnTo(device, requests) {
  focus = JSON.stringify({ device, requests });
  if (socket?.readyState === WebSocket.OPEN) socket.send(focus);
}

/** Keep the updates coming. `on` has `opened`, `news`, `lost` and `signedOut`. */
export async function listen(on) {
  const retry = () => {
    on.lost();
    setTimeout(() => listen(on), RETRY_MS);
  };
  const session = await fetch("api/session", { signal: AbortSignal.timeout(SILENCE_MS) }).catch(() => null);
  if (session?.status === 401) return on.signedOut();
  if (!session?.ok) return retry();
  const { password } = await session.json().catch(() => ({}));
  socket = new WebSocket(new URL("api/news", location.href).href.replace(/^http/, "ws"));
  const drop = () => {
    clearTimeout(silence);
    socket.onmessage = socket.onclose = null;
    socket.close();
    retry();
  };
  let silence = setTimeout(drop, SILENCE_MS);
  socket.onopen = () => {
    on.opened(password);
    socket.send(focus);
  };
  socket.onmessage = (event) => {
    clearTimeout(silence);
    silence = setTimeout(drop, SILENCE_MS);
    on.news(JSON.parse(event.data));
  };
  socket.onclose = drop;
}
