// The log of alarms, changes of health and annotations, newest first.

import { address, changed, plotAddress } from "../address.js";
import { watch } from "../api.js";
import { awaiting, bdi, choice, choices, html, link, nothing, panel, span, tag } from "../dom.js";
import * as format from "../format.js";
import { trouble } from "../words.js";

const EVERY = 10; // seconds between looks
const LATEST = 6;
const TYPES = { alarm: "Alarms", health: "Health", annotation: "Annotations" };
const STYLES = { raised: "bad", faulty: "warn", offline: "warn", cleared: "good", online: "good" };

export function timelinePage(site, view) {
  const query = { stream: view.in, type: view.type, to: view.to };
  const events = watch("events", query, { every: EVERY });
  const filter = (key, value, text) =>
    choice(changed({ [key]: value, to: null }), (view[key] ?? null) === value, text);
  const types = Object.entries(TYPES).map(([type, text]) => filter("type", type, text));
  const streams = Object.keys(site.clocks).map((name) => filter("in", name, name));
  const older = events.data?.older;
  return panel(
    "timeline",
    [
      "Timeline",
      choices("Type", filter("type", null, "Everything"), types),
      choices("Stream", filter("in", null, "All streams"), streams),
    ],
    eventList(site, events),
    choices(
      "Pages",
      view.to && choice(changed({ to: null }), false, "Newest"),
      older && choice(changed({ to: format.parseTime(older) }), false, "Older"),
    ),
  );
}

export function latestEvents(site) {
  const events = watch("events", {}, { every: EVERY });
  const all = link(address({ tab: "timeline" }), "plain last", "The whole timeline");
  return panel("latest", ["Latest events", all], eventList(site, events, LATEST));
}

export function nodeEvents(site, { stream, node }) {
  const events = watch("events", { stream, node }, { every: EVERY });
  return panel("node-events", "Latest events", eventList(site, events, 2 * LATEST));
}

function eventList(site, events, most = Infinity) {
  if (!events.data) return awaiting(events);
  if (!events.data.events.length) return nothing("The history has no such events.");
  let day = null;
  return events.data.events.slice(0, most).map((event) => {
    const before = day;
    day = format.longDay(format.parseTime(event.time));
    return [day !== before && html("h3", {}, day), eventRow(site, event)];
  });
}

function eventRow(site, event) {
  const { stream, node, state } = event;
  const time = format.parseTime(event.time);
  const label = event.type === "annotation" ? "annotation" : state;
  const said =
    event.type === "health"
      ? (trouble(state, event.fields, event.reason) ?? `no longer ${event.previous}`)
      : event.message.replace(`${node}: `, "");
  return link(
    eventAddress(site, event),
    "row",
    html("time", { class: "faint", title: format.moment(time) }, format.toSecond(time)),
    tag(STYLES[state] ?? "annotation", label),
    span("what", html("b", {}, node == null ? stream : `${stream} / ${node}`), " ", bdi(said)),
  );
}

function eventAddress({ report }, event) {
  const { stream, node } = event;
  if (node == null) return address({ stream });
  const field = event.field ?? Object.keys(event.fields ?? {})[0];
  const period = report.streams.find(({ name }) => name === stream)?.period ?? format.MINUTE;
  const start = format.parseTime(event.start ?? event.since ?? event.time);
  const end = format.parseTime(event.end ?? event.start ?? event.time);
  return plotAddress({ stream, node, field }, period, start, end);
}
