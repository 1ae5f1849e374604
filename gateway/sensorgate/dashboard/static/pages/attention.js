// What needs attention, across the whole gateway. Each item leads to where it can be examined.

import { address } from "../address.js";
import { bdi, html, link, nothing, panel, span, tag } from "../dom.js";
import * as format from "../format.js";
import { defaultSpan } from "../plot/span.js";
import { trouble } from "../words.js";

export const LAGGING = 300; // seconds that a sink's oldest message may wait
const LEAD_IN = 2; // a plot shows this many times as long as the trouble has lasted
const LABELS = { alarm: "alarm", faulty: "faulty", offline: "silent" };
const GATEWAY = address({ tab: "gateway" });

// Each is { style, label, href, subject, text, since, count }.
export function attentionItems(site) {
  const { report, concerns } = site;
  const silent = report.streams.filter(
    ({ health }) => health.offline > 1 && !health.online && !health.faulty,
  );
  const isCovered = (concern) =>
    concern.kind === "offline" && silent.some(({ name }) => name === concern.stream);
  const items = [
    ...report.problems.map((text) => ({ style: "bad", label: "gateway", href: GATEWAY, text })),
    ...silent.map(silentStream),
    ...concerns.filter((each) => !isCovered(each)).flatMap((each) => concernItems(each, site)),
    ...report.sinks.filter((sink) => sink.state === "running" && sink.age > LAGGING).map(lagging),
    ...report.streams.flatMap(({ plugins }) => failingPlugins(plugins, report.worker.benched)),
  ];
  return items.map((item) => ({ count: 1, ...item }));
}

const silentStream = ({ name, health }) => ({
  style: "bad",
  label: "silent",
  href: address({ stream: name }),
  subject: name,
  text: `all ${format.count(health.offline)} nodes of this stream are offline`,
});

const lagging = ({ name, waiting, age }) => ({
  style: "warn",
  label: "sink",
  href: GATEWAY,
  subject: name,
  text: `${format.duration(age)} behind, with ${format.counted(waiting, "message")} waiting`,
});

// Those that are benched are among the gateway's problems. These are between two benchings.
const failingPlugins = (plugins, benched) =>
  plugins
    .filter(({ label, error }) => error && !(label in benched))
    .map(({ label, error }) => ({
      style: "warn",
      label: "plugin",
      href: GATEWAY,
      subject: label,
      text: `failed lately: ${error}`,
    }));

function concernItems(concern, site) {
  const { kind, stream, node, since, more } = concern;
  const shared = { style: kind === "alarm" ? "bad" : "warn", label: LABELS[kind] };
  const item = {
    ...shared,
    href: address({ stream, node, field: concern.subject, span: spanFor(concern, site) }),
    subject: `${stream} / ${node}`,
    text: trouble(kind, concern.faults, concern.text),
    since,
  };
  if (!more) return [item];
  const alarms = { tab: "timeline", in: stream, type: "alarm" };
  const rest = kind === "alarm" ? alarms : { stream, state: kind };
  const text = `and ${format.count(more)} more`;
  return [item, { ...shared, href: address(rest), subject: stream, text, count: more }];
}

// Long enough to show how it began. Null if the usual span is.
function spanFor({ stream, since }, { report }) {
  const { time, period } = report.streams.find(({ name }) => name === stream) ?? {};
  if (since == null || time == null) return null;
  const usual = defaultSpan(period);
  const needed = LEAD_IN * (time - since);
  return needed > usual ? Math.ceil(needed / usual) * usual : null;
}

// The style and the text of the pill at the top of every page.
export function verdict({ report, items }) {
  if (!report.advancing) return ["bad", "Stalled"];
  if (!items.length) return ["good", "All is well"];
  const total = format.sum(items.map((item) => item.count));
  const style = items.some((item) => item.style === "bad") ? "bad" : "warn";
  return [style, `${format.count(total)} ${total === 1 ? "needs" : "need"} attention`];
}

export function attentionPanel({ items, now }) {
  const row = ({ style, label, href, subject, text, since }) =>
    link(
      href,
      "row",
      tag(style, label),
      span("what", subject && [html("b", {}, subject), " "], bdi(text)),
      since != null && span("faint", `for ${format.duration(now - since)}`),
    );
  const content = items.length ? items.map(row) : nothing("Nothing needs attention.");
  return panel("attention", "Needs attention", content);
}
