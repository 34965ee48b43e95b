// Building the page. Strings only ever become text nodes, so no name can become markup.

export const $ = (selector, root = document) => root.querySelector(selector);

/** An element from "tag.class.class". `onclick` and the like are listeners. */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = ["svg", "path", "g", "circle", "line", "text", "title"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

/** Replace the children, leaving out those that are null, false or empty. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

const drawn = new WeakMap();

/** Fill an element only if `data` has changed, so that focus and selection survive. */
export function redraw(element, data, children) {
  const signature = JSON.stringify(data);
  if (drawn.get(element) !== signature) fill(element, children());
  drawn.set(element, signature);
  return element;
}

/** Make `elements` the children, moving as few as possible, and keeping the focus. */
export function arrange(parent, elements) {
  const wanted = new Set(elements);
  const gone = [...parent.children].filter((child) => !wanted.has(child));
  for (const child of gone) child.remove();
  const focused = document.activeElement;
  let next = parent.firstElementChild;
  for (const element of elements) {
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
  }
  if (focused !== document.activeElement && parent.contains(focused)) focused.focus({ preventScroll: true });
}

let toastTimer;

/** Say how something went, perhaps with a way to undo it. */
export function toast(text, { undo, failed = false } = {}) {
  const element = $("#toast");
  const onclick = () => {
    fill(element);
    undo().catch(complain);
  };
  fill(element, h("span", {}, text),
    undo && h("button.undo", { onclick, title: "Ctrl+Z", "aria-keyshortcuts": "Control+Z Meta+Z" }, "Undo"),
    failed && h("button", { onclick: () => fill(element) }, "OK"));
  element.classList.toggle("failed", failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), undo || failed ? 15000 : 4000);
}

// Undo is at the end of the page, too many tab stops away to reach in time. A field with text keeps its own undo.
addEventListener("keydown", (event) => {
  const shortcut = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey && !event.altKey;
  const typing = event.target.matches("input") && event.target.value;
  if (!shortcut || typing || $("dialog[open]") || !$("#toast .undo")) return;
  event.preventDefault();
  $("#toast .undo").click();
});

/** For a form or button: run one action at a time, and put its failure in `error`. */
export function attempts(element, error) {
  return async (act) => {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = true;
    error.textContent = "";
    try {
      await act();
    } catch (failure) {
      error.textContent = failure.message;
    }
    element.ariaBusy = false;
  };
}

export const complain = (error) => toast(error.message, { failed: true });
