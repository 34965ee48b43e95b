// Building the page. Strings only ever become text nodes, so no name can become markup.

const SVG_TAGS = new Set(["svg", "path", "g", "circle", "line", "text", "title"]);

export const $ = (selector, root = document) => root.querySelector(selector);

/** An element from "tag.class.class". `onclick` and the like are listeners. */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value);
  }
  return children.length ? fill(element, ...children) : element;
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

export const setText = (element, text) => redraw(element, text, () => text);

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

/** Run `work` once the next frame is on the screen. */
export const afterPaint = (work) => requestAnimationFrame(() => setTimeout(work));
