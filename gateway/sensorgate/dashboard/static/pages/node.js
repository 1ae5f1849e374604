// One node: its fields, the plot of one of them, its calendar and its events.

import { adjust, changed } from "../address.js";
import { watch } from "../api.js";
import { awaiting, bdi, byId, choice, choices, dot, html, nothing, show, span } from "../dom.js";
import * as format from "../format.js";
import { showSeries } from "../plot/series.js";
import { trouble } from "../words.js";
import { nodeCalendar } from "./calendar.js";
import { nodeEvents } from "./timeline.js";

export function hideNode() {
  byId("series").hidden = true;
  show(byId("node-past"));
}

export function showNode(site, view, stream, end) {
  const { card, instead } = findNode(site, view);
  const fields = card?.values.map(({ field }) => field) ?? [];
  const field = view.field ?? Object.keys(card?.faults ?? {})[0] ?? fields[0];
  if (!card || field == null) {
    hideNode();
    show(byId("page"), card ? nothing("This node has sent no field yet.") : instead);
    return;
  }
  // So that a bookmark opens this very series, whatever is faulty then.
  if (view.field == null) adjust({ stream: view.stream, field });
  const series = { stream: view.stream, node: view.node, field };
  byId("series").hidden = false;
  show(byId("series-head"), heading(card), fieldChoices(card, field), about(card, field));
  showSeries(site, view, { series, fields, period: stream.period, end });
  show(byId("node-past"), site.history && [nodeCalendar(series, end), nodeEvents(site, series)]);
}

// A node that has been evicted is still in the history.
function findNode(site, { stream, node }) {
  const live = watch("node", { stream, node });
  if (live.error?.status !== 404) return { card: live.data, instead: awaiting(live) };
  const stored = site.history ? watch("stored", { stream, node }, { every: 60 }) : { data: [] };
  if (!stored.data) return { instead: awaiting(stored) };
  if (!stored.data.length) return { instead: nothing(`${stream} has no node “${node}”.`) };
  const values = stored.data.map(({ field }) => ({ field, about: {} }));
  const reason = "only the history still has it";
  return { card: { name: node, state: "offline", reason, faults: {}, values } };
}

function heading({ name, title, state, faults, reason }) {
  const why = format.joined(state !== "online" && state, trouble(state, faults, reason));
  return html(
    "header",
    {},
    html("h2", { id: "series-name" }, dot(state), bdi(name)),
    title && bdi(title, "faint"),
    why && span(`why ${state}`, why),
  );
}

function fieldChoices({ values, faults }, chosen) {
  const warning = (field) => Object.hasOwn(faults, field) && dot("faulty");
  const option = ({ field }) => choice(changed({ field }), field === chosen, warning(field), field);
  return choices("Field", values.map(option));
}

function about({ values }, chosen) {
  const { quantity, unit, kind, why } = values.find(({ field }) => field === chosen)?.about ?? {};
  if (!why) return null;
  const taken = [quantity?.replaceAll("_", " ") ?? "an unknown quantity", unit && `in ${unit}`];
  const text = `Taken for ${taken.filter(Boolean).join(" ")} (${kind}): ${why}.`;
  return html("p", { id: "about", class: "faint" }, text);
}
