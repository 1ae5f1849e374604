// The view lives in the address, so that links, Back and bookmarks all work.
//
//   (nothing)                  what needs attention
//   tab=timeline, tab=gateway  those pages; the timeline takes `in`, `type` and `to`
//   stream                     its nodes, narrowed by `state` and `page`
//   stream, node, field        a plot of the last `span` seconds, or `from` and `to`;
//                              each `with` adds a series

import { parameters, redraw } from "./api.js";

export function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(given), with: given.getAll("with") };
}

export const address = (view) => `#${parameters(view)}`;

export const changed = (changes) => address({ ...currentView(), ...changes });

export function go(changes) {
  location.hash = changed(changes);
}

// For changes too small for Back to step through.
export function adjust(changes) {
  history.replaceState(null, "", changed(changes));
  redraw();
}

// The plot of something that happened from `start` to `end`, with some time on either side.
export function plotAddress({ stream, node, field }, period, start, end) {
  const margin = Math.max((end - start) / 2, 30 * period);
  const from = Math.floor(start - margin);
  return address({ stream, node, field, from, to: Math.ceil(end + margin) });
}

addEventListener("hashchange", redraw);
