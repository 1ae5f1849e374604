// Four tiles that follow a reading from the source broker to the upstream one.

import { dot, html, meter, span } from "../dom.js";
import * as format from "../format.js";
import { STATUSES } from "../words.js";

const RATE_SECONDS = 10;
const NEARLY_FULL = 0.9;
const BACKED_UP = 60; // seconds that the oldest message has waited

let reports = [];

export function flowTiles(report, isCentre) {
  const isRecent = ({ uptime }) => uptime < report.uptime && uptime > report.uptime - RATE_SECONDS;
  reports = [...reports.filter(isRecent), report];
  const incoming = report.connections.filter(({ name }) => name === "source");
  const outgoing = report.connections.filter(({ name }) => name !== "source");
  return html(
    "section",
    { id: "flow", "aria-label": "From source to upstream" },
    linkTile("Source", incoming, "received", report),
    !isCentre && cleaningTile(report),
    backlogTile(report.backlog),
    linkTile("Upstream", outgoing, "published", report),
  );
}

function tile(title, style, figure, unit, ...details) {
  return html(
    "div",
    { class: "panel tile" },
    html("h2", {}, dot(style), title),
    html("p", { class: "figure" }, figure, " ", span("faint", unit)),
    details,
  );
}

const detail = (text) => html("p", { class: "detail" }, text);

function linkTile(title, links, counter, report) {
  if (!links.length) return null;
  const said = links.map(({ url, error }) => detail(error ? `${url}: ${error}` : url));
  const down = links.find((link) => !link.connected);
  if (down) {
    return tile(title, "bad", "Down", `for ${format.duration(report.time - down.since)}`, said);
  }
  const style = links.some((link) => link.error) ? "warn" : "good";
  const total = format.count(report.counters[counter]);
  return tile(title, style, total, counter, detail(pace(counter, report)), said);
}

function pace(counter, report) {
  if (counter === "received" && report.source === "backlog") return "reading the backlog";
  const [earlier] = reports;
  const rate =
    (report.counters[counter] - earlier.counters[counter]) / (report.uptime - earlier.uptime);
  return rate > 0 ? `${format.count(+rate.toFixed(rate < 10 ? 1 : 0))} a second` : "connected";
}

function cleaningTile({ streams, worker }) {
  if (worker.state !== "running") {
    return tile("Cleaning", "warn", "Worker", worker.state, detail(worker.error));
  }
  const totalOf = (status) => format.sum(streams.map(({ counts }) => counts[status]));
  const parts = Object.keys(STATUSES).map((status) => [status, totalOf(status)]);
  const total = format.sum(parts.map(([, amount]) => amount));
  const figure = total ? format.percent((totalOf("measured") + totalOf("held")) / total) : "–";
  const remarks = ["imputed", "replaced", "suspect"]
    .filter(totalOf)
    .map((status) => `${format.count(totalOf(status))}\u00a0${status}`);
  const said = detail(format.joined(remarks) || "nothing to mend yet");
  return tile("Cleaning", "good", figure, "as measured", meter(parts), said);
}

function backlogTile({ messages, bytes, capacity, age, until_full: untilFull }) {
  // A full outbox drops a batch at a time, so it may have room while it is overflowing.
  const isFull = untilFull != null && untilFull < 1;
  const isTight = isFull || bytes > NEARLY_FULL * capacity;
  const style = isTight ? "bad" : age > BACKED_UP ? "warn" : "good";
  const outlook = untilFull == null ? "not growing" : `full in ${format.duration(untilFull)}`;
  const facts = format.joined(
    `${format.size(bytes)} of ${format.size(capacity)}`,
    age != null && `oldest ${format.duration(age)}`,
    isFull ? "full" : outlook,
  );
  const used = meter([
    [style, bytes],
    ["free", capacity - bytes],
  ]);
  return tile("Backlog", style, format.count(messages), "waiting", used, detail(facts));
}
