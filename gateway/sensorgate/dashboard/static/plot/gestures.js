// Pointing, zooming and panning, by mouse, finger and keyboard.
//
// While a gesture lasts, `gesture.span` stands in for the address's, and the plot is drawn from
// the points that it has. The address changes, and the gateway is asked, when the gesture ends.

import { redraw } from "../api.js";
import { byId } from "../dom.js";
import { shareAt } from "./chart.js";
import { nearest } from "./points.js";
import { follow, jumpTo, moved, pan, slideTo, zoom } from "./span.js";

const SNAP = { mouse: 6, touch: 24, pen: 12 }; // pixels within which a flagged slot is taken
const TAP = 6; // pixels that a pointer may slip
const WHEEL_REST = 250; // ms after which turning the wheel has ended
const WHEEL_PIXELS = 300; // that double the span

export const gesture = { span: null, selection: null, pointed: null };

const area = byId("plot");
const pointers = new Map();
let scene = null;
let drag = null;
let wheelTimer;

export function setScene(latest) {
  scene = latest;
}

const timeAt = (x, { from, to } = scene.span) => from + shareAt(x) * (to - from);
const flaggedSlots = () =>
  scene.lines.flatMap(({ points }) => points.map(({ flagged }) => flagged).filter(Boolean));

function pointAt({ clientX, pointerType }) {
  const time = timeAt(clientX);
  const reach = timeAt(clientX + (SNAP[pointerType] ?? SNAP.mouse)) - time;
  const flagged = nearest(flaggedSlots(), time);
  const point = nearest(scene.lines[0].points, time);
  if (Math.abs(flagged?.time - time) <= reach) gesture.pointed = flagged.time;
  else gesture.pointed = point?.from <= time && time <= point.to ? point.time : time;
}

// Where the fingers are: their middle, and how far apart.
function grip() {
  const [first, second = first] = pointers.values();
  return { middle: (first + second) / 2, apart: Math.abs(first - second) };
}

function takeHold(selecting) {
  drag = { ...grip(), span: gesture.span ?? scene.span, selecting };
}

function dragTo({ middle, apart }) {
  if (drag.selecting) {
    const [from, to] = [drag.middle, middle].sort((a, b) => a - b).map((x) => timeAt(x));
    gesture.selection = { from, to };
    gesture.span = drag.span;
    return;
  }
  const factor = pointers.size > 1 ? Math.max(drag.apart, TAP) / Math.max(apart, TAP) : 1;
  const anchor = shareAt(drag.middle);
  gesture.span = moved(drag.span, { factor, anchor, shift: anchor - shareAt(middle) });
}

function finish(accepted = true) {
  if (accepted && gesture.selection) jumpTo(moved(gesture.selection, {}));
  else if (accepted && gesture.span) slideTo(gesture.span);
  if (gesture.span) gesture.pointed = null;
  gesture.span = null;
  gesture.selection = null;
  drag = null;
}

function listen(type, handle, options) {
  const listener = (event) => {
    if (!scene) return;
    handle(event);
    redraw();
  };
  area.addEventListener(type, listener, options);
}

listen("pointerdown", (event) => {
  if (event.button) return;
  area.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event.clientX);
  takeHold(event.pointerType === "mouse" && !event.shiftKey);
  pointAt(event);
});
listen("pointermove", (event) => {
  if (!pointers.has(event.pointerId)) return pointAt(event);
  pointers.set(event.pointerId, event.clientX);
  const now = grip();
  if (gesture.span || pointers.size > 1 || Math.abs(now.middle - drag.middle) > TAP) dragTo(now);
});
for (const type of ["pointerup", "pointercancel"]) {
  listen(type, (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (pointers.size) takeHold(false);
    else finish(type === "pointerup");
  });
}
listen("pointerleave", (event) => {
  if (event.pointerType === "mouse") gesture.pointed = null;
});
listen("blur", () => (gesture.pointed = null));
listen("dblclick", () => zoom(2));

// A plain turn of the wheel scrolls the page. A touchpad's pinch comes with Ctrl.
function turnWheel(event) {
  const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (!event.ctrlKey && !event.metaKey && !isSideways) return;
  event.preventDefault();
  const move = isSideways
    ? { shift: event.deltaX / area.clientWidth }
    : { factor: 2 ** (event.deltaY / WHEEL_PIXELS), anchor: shareAt(event.clientX) };
  gesture.span = moved(gesture.span ?? scene.span, move);
  clearTimeout(wheelTimer);
  wheelTimer = setTimeout(finish, WHEEL_REST);
}
listen("wheel", turnWheel, { passive: false });

function step(items, direction) {
  const from = gesture.pointed ?? scene.lines[0].points.at(-1)?.time;
  const beyond = items.filter(({ time }) => direction * (time - from) > 0);
  gesture.pointed = nearest(beyond, from)?.time ?? from;
}

const KEYS = {
  ArrowLeft: ({ shiftKey }) => (shiftKey ? pan(-0.25) : step(scene.lines[0].points, -1)),
  ArrowRight: ({ shiftKey }) => (shiftKey ? pan(0.25) : step(scene.lines[0].points, 1)),
  p: () => step(flaggedSlots(), -1),
  n: () => step(flaggedSlots(), 1),
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  End: follow,
};
listen("keydown", (event) => {
  const act = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act(event);
});
