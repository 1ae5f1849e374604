// A stream's nodes, under the plot of the one that is chosen.

import { address, adjust, changed, currentView } from "../address.js";
import { get, watch } from "../api.js";
import { awaiting, bdi, byId, choice, dot, html, nothing, show, span, tag } from "../dom.js";
import * as format from "../format.js";
import { trouble } from "../words.js";
import { streamCalendar } from "./calendar.js";
import { hideNode, showNode } from "./node.js";
import { STATES } from "./overview.js";

const search = byId("search");
let searchedStream = null;

export function hideStream() {
  hideNode();
  byId("node-list").hidden = true;
  show(byId("stream-past"));
  searchedStream = null;
}

export function showStream(site, view) {
  const stream = site.report.streams.find(({ name }) => name === view.stream);
  if (!stream) {
    hideStream();
    show(byId("page"), nothing("Waiting for the worker that cleans the readings to start."));
    return;
  }
  if (searchedStream !== stream.name) search.value = "";
  searchedStream = stream.name;
  show(byId("page"));
  const end = streamEnd(site, stream);
  if (view.node == null) hideNode();
  else showNode(site, view, stream, end);

  const found = watch("nodes", nodesQuery(view));
  byId("node-list").hidden = false;
  showNodes(stream, found, view, site.now);
  const names = found.data?.cards.map(({ name }) => name) ?? [];
  const wanted = site.history && view.node == null && names.length > 0;
  show(byId("stream-past"), wanted && streamCalendar(stream.name, names, end));
}

// The stream's "now". Under `clock: data` it has nothing to do with the wall clock.
function streamEnd({ clocks, now }, { name, time, period }) {
  const isLive = time != null && now - time < Math.max(3 * period, format.MINUTE);
  return clocks[name] === "data" && !isLive ? (time ?? now) : now;
}

const nodesQuery = ({ stream, state, page }) => ({ stream, state, page, search: search.value });

function showNodes({ health }, found, view, now) {
  const filter = (state, amount) =>
    choice(
      changed({ state, page: null }),
      (view.state ?? null) === state,
      state && dot(state),
      `${state ?? "all"} ${format.count(amount)}`,
    );
  const total = format.sum(Object.values(health));
  const filters = STATES.map((state) => filter(state, health[state] ?? 0));
  show(byId("states"), filter(null, total), filters);

  const { cards = [], matches, page, pages } = found.data ?? {};
  const none = total ? "No node matches." : "No node has reported yet. Do the topics match?";
  const instead = found.data ? nothing(none) : awaiting(found);
  show(byId("nodes"), cards.length ? cards.map((card) => nodeCard(card, view, now)) : instead);
  const turn = (text, to) => to >= 0 && to < pages && choice(changed({ page: to }), false, text);
  const place = () => `${page + 1} of ${format.count(pages)} · ${format.counted(matches, "node")}`;
  show(
    byId("pager"),
    pages > 1 && [turn("Previous", page - 1), span("faint", place()), turn("Next", page + 1)],
  );
}

// A faulty node opens on its fault. Another keeps the field and the time that are in view.
function nodeAddress({ name, faults, values }, view) {
  const kept = values.some(({ field }) => field === view.field) ? view.field : null;
  return address({ ...view, node: name, field: Object.keys(faults)[0] ?? kept, with: [] });
}

function nodeCard(card, view, now) {
  const { name, title, state, heard, more } = card;
  const row = ({ field, value, status, about }) =>
    span(
      "line",
      bdi(field, "faint"),
      !["measured", "absent"].includes(status) && tag(status),
      bdi(format.value(value, about.unit), "reading"),
    );
  const ago = heard != null && span("faint ago", `${format.duration(now - heard)} ago`);
  const why = format.joined(state !== "online" && state, trouble(state, card.faults, card.reason));
  return html(
    "a",
    {
      href: nodeAddress(card, view),
      class: `node ${state}`,
      "aria-current": name === view.node ? "true" : null,
    },
    span("line", dot(state), html("b", {}, name), ago),
    title && bdi(title, "faint"),
    card.values.map(row),
    more > 0 && span("faint", `and ${format.counted(more, "more field")}`),
    why && span("why", why),
  );
}

search.addEventListener("input", () => adjust({ page: null }));
byId("search-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const view = { stream: searchedStream, ...currentView() };
  const { cards } = await (await get("nodes", nodesQuery(view))).json();
  const exact = cards.find(({ name }) => name === search.value.trim());
  const only = cards.length === 1 ? cards[0] : exact;
  if (only) location.hash = nodeAddress(only, view);
});
