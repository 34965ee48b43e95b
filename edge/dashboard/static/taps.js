// No tap acts on a control that has just appeared or moved, or that a double tap has uncovered.
// The finger was aimed at what was there before. The keyboard is not affected.

import { afterPaint } from "./dom.js";

const SETTLE_MS = 500;
const SLACK_PX = 4;
const DOUBLE_TAP_PX = 40;
const CONTROLS = "button, a, summary, dialog";
const ROWS = "#devices li"; // measured in place of their links, which are not laid out off screen

const places = new WeakMap(); // control -> { x, y, pageY, since }
let pressed = 0;
let lastTap = { at: -Infinity, x: 0, y: 0 };
let scheduled = false;

/** The time since which a control has been where it is. Scrolling does not count as moving. */
function steadySince(control, scrolled = false) {
  const { x, y, width } = control.getBoundingClientRect();
  const [old, pageY] = [places.get(control), y + scrollY];
  const near = (a, b) => Math.abs(a - b) <= SLACK_PX;
  const stayed = old && (scrolled || (near(x, old.x) && (near(y, old.y) || near(pageY, old.pageY))));
  const since = stayed ? old.since : performance.now();
  if (width && control.checkVisibility?.() !== false) places.set(control, { x, y, pageY, since });
  else places.delete(control);
  return since;
}

function measure(root, scrolled) {
  for (const control of root.querySelectorAll(`${ROWS}, :is(${CONTROLS}):not(${ROWS} *, [inert] *)`)) {
    steadySince(control, scrolled);
  }
}

function remeasure() {
  if (scheduled) return;
  scheduled = true;
  afterPaint(() => {
    scheduled = false;
    measure(document);
  });
}

/** Whether a tap that began at this time could have been meant for the control. */
export function isSteady(control, at = performance.now()) {
  return at - steadySince(control.closest(ROWS) ?? control) >= SETTLE_MS;
}

addEventListener("pointerdown", () => (pressed = performance.now()), true);
addEventListener("click", (event) => {
  const control = event.target.closest(CONTROLS);
  if (!control || event.detail === 0 || event.target.closest("input, select")) return;
  const tap = { at: pressed, x: event.clientX, y: event.clientY };
  const second = tap.at - lastTap.at < SETTLE_MS && Math.hypot(tap.x - lastTap.x, tap.y - lastTap.y) < DOUBLE_TAP_PX;
  if (!second && isSteady(control, pressed)) {
    lastTap = tap;
  } else {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);
addEventListener("scroll", ({ target }) => target !== document && measure(target, true), true);
addEventListener("resize", remeasure);
new MutationObserver(remeasure).observe(document.body, {
  subtree: true, childList: true, attributeFilter: ["hidden", "open", "class", "data-page", "data-tab"],
});
