// The time that the plot shows, and the controls that change it.

import { adjust, changed, go } from "../address.js";
import { byId, choice, html, show } from "../dom.js";
import * as format from "../format.js";
import { DAY, HOUR, MINUTE } from "../format.js";

const PRESETS = [MINUTE, 5 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const FEWEST_SLOTS = 5;
const USUAL_SLOTS = 120;
const SHORTEST = 5; // seconds
const ROUNDING = 0.01; // seconds
const LONGEST = 3650 * DAY;
const LAST_TIME = 1e10; // the gateway takes none later

export const defaultSpan = (period) =>
  PRESETS.find((length) => length >= USUAL_SLOTS * period) ?? PRESETS.at(-1);

const clamp = (amount, least, most) => Math.min(Math.max(amount, least), most);

let shown = null;
let datesTyped = false;

// Gives { from, to, following }. A span that is following ends at `end`, the stream's now.
export function readSpan(view, period, end) {
  const from = Number(view.from);
  const to = Number(view.to);
  if (from >= 0 && from < to && to <= LAST_TIME) {
    shown = { from, to, end, following: false };
  } else {
    const length = clamp(Number(view.span) || defaultSpan(period), SHORTEST, LONGEST);
    shown = { from: Math.max(end - length, 0), to: end, end, length, following: true };
  }
  return shown;
}

// Longer by `factor` about the point at `anchor`, then later by `shift`. Both are shares of it.
export function moved({ from, to }, { factor = 1, anchor = 0.5, shift = 0 }) {
  const length = clamp((to - from) * factor, SHORTEST, LONGEST);
  const start = from + anchor * (to - from - length) + shift * length;
  const kept = clamp(start, 0, LAST_TIME - length);
  return { from: kept, to: kept + length };
}

// A span that reaches the present goes on following it.
function asView({ from, to }) {
  if (to >= shown.end - ROUNDING) return { span: Math.round(to - from), from: null, to: null };
  return { span: null, from: Math.round(from), to: Math.round(to) };
}

export const jumpTo = (span) => go(asView(span));
export const slideTo = (span) => adjust(asView(span));
export const pan = (shift) => slideTo(moved(shown, { shift }));
export const follow = () => slideTo({ from: shown.end, to: shown.end + shown.to - shown.from });

export function zoom(factor) {
  slideTo(moved(shown, { factor, anchor: shown.following ? 1 : 0.5 }));
}

export function freeze() {
  adjust({ span: null, from: Math.floor(shown.from), to: Math.ceil(shown.to) });
}

const MOVES = {
  Earlier: { sign: "‹", act: () => pan(-0.5) },
  "Zoom out": { sign: "−", act: () => zoom(2) },
  "Zoom in": { sign: "+", act: () => zoom(0.5) },
  Later: { sign: "›", act: () => pan(0.5) },
  Now: { sign: "Now", act: follow },
};

export function showSpanControls(period) {
  const preset = (length) =>
    choice(
      changed({ span: length, from: null, to: null }),
      length === shown.length,
      length === PRESETS.at(-1) ? "1 y" : format.duration(length),
    );
  const button = ([name, { sign }]) => {
    const disabled = shown.following && ["Later", "Now"].includes(name) ? "" : null;
    return html("button", { type: "button", "aria-label": name, title: name, disabled }, sign);
  };
  const presets = PRESETS.filter((length) => length >= FEWEST_SLOTS * period);
  const moves = html("span", { class: "moves" }, Object.entries(MOVES).map(button));
  show(byId("spans"), presets.map(preset), moves);
  if (datesTyped || byId("dates").contains(document.activeElement)) return;
  byId("from").value = format.local(shown.from);
  byId("to").value = format.local(shown.to);
}

byId("spans").addEventListener("click", ({ target }) => {
  datesTyped = false;
  MOVES[target.getAttribute("aria-label")]?.act();
});
byId("dates").addEventListener("input", () => {
  datesTyped = true;
  byId("to").setCustomValidity("");
});
byId("dates").addEventListener("submit", (event) => {
  event.preventDefault();
  const from = format.parseTime(byId("from").value);
  const to = format.parseTime(byId("to").value);
  if (from >= 0 && from < to && to <= LAST_TIME) {
    datesTyped = false;
    document.activeElement.blur();
    go({ span: null, from, to });
  } else {
    byId("to").setCustomValidity("Give a start after 1970, and an end after it.");
    byId("to").reportValidity();
  }
});
addEventListener("hashchange", () => (datesTyped = false));
