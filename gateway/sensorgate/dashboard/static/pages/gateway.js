// The gateway itself: its problems, sinks, plugins, history and rejected input.

import { watch } from "../api.js";
import { awaiting, bdi, dot, html, meter, nothing, panel, span, table, tag } from "../dom.js";
import * as format from "../format.js";
import { LAGGING } from "./attention.js";
import { flowTiles } from "./flow.js";

const REJECTIONS_SHOWN = 20;

export function gatewayPage(site) {
  const { report } = site;
  const isCentre = !Object.keys(site.clocks).length;
  const about = `Version ${report.version}, running for ${format.duration(report.uptime)}`;
  const plugins = report.streams.map((stream) => pluginsPanel(stream, report.worker.benched));
  return [
    report.problems.map((problem) => html("p", { class: "notice bad" }, problem)),
    flowTiles(report, isCentre),
    sinksPanel(report.sinks),
    !isCentre &&
      html(
        "div",
        { class: "pair" },
        html("div", { id: "plugins", class: "stack" }, plugins),
        html("div", { class: "stack" }, historyPanel(report.history), rejectionsPanel(site)),
      ),
    html("p", { class: "faint" }, about),
  ];
}

export function sinksPanel(sinks) {
  const style = ({ state, age }) =>
    state === "failing" ? "bad" : state !== "running" || age > LAGGING ? "warn" : "good";
  const row = (sink) => ({
    cells: [
      [dot(style(sink)), sink.name, " ", span("faint", format.joined(sink.plugin, sink.state))],
      format.count(sink.waiting),
      sink.age == null ? "–" : format.duration(sink.age),
      format.count(sink.written),
      format.count(sink.errors),
    ],
    remark: format.joined(
      sink.error,
      sink.set_aside && `${format.counted(sink.set_aside, "message")} set aside`,
    ),
  });
  const headings = ["Sink", "Waiting", "Oldest", "Written", "Errors"];
  return sinks.length > 0 && panel("sinks", "Sinks", table(headings, sinks.map(row)));
}

function pluginsPanel({ name, plugins }, benched) {
  const row = (plugin) => {
    const isOut = plugin.benched || plugin.label in benched;
    const error = benched[plugin.label] ?? plugin.error;
    const style = isOut ? "bad" : error ? "warn" : "good";
    const kind = span("faint kind", plugin.kind);
    return {
      cells: [
        [dot(style), plugin.name, " ", kind, " ", isOut && tag("bad", "benched")],
        format.count(plugin.calls),
        plugin.calls ? format.timing(plugin.seconds / plugin.calls) : "–",
        plugin.calls ? format.timing(plugin.slowest) : "–",
        format.count(plugin.failures),
      ],
      remark: error,
    };
  };
  const headings = ["Plugin", "Calls", "Mean", "Slowest", "Failures"];
  return panel(null, `Plugins of ${name}`, table(headings, plugins.map(row)));
}

function historyPanel(history) {
  if (!history?.cap) return panel("history", "History", nothing("The history is turned off."));
  const { bytes, cap, tasks } = history;
  const task = ({ kind, stream, cause, reached, error }) => {
    const progress = reached == null ? "waiting" : `done through ${format.moment(reached)}`;
    return span("detail", format.joined(`${kind} of ${stream}`, cause, progress, error));
  };
  const used = meter([
    ["good", bytes],
    ["free", cap - bytes],
  ]);
  const size = span("faint", `${format.size(bytes)} of ${format.size(cap)}`);
  return panel("history", ["History", size], used, tasks.map(task));
}

// Of every stream. Only the history has those from before the last start.
function rejectionsPanel({ report, history }) {
  let rejections = report.streams.flatMap(({ name, rejections: recent }) =>
    recent.map((each) => ({ ...each, stream: name })),
  );
  let none = nothing("Nothing has been rejected since the last start or reload.");
  if (history) {
    const stored = watch("rejections", {}, { every: 10 });
    none = stored.data ? nothing("The history holds no rejected input.") : awaiting(stored);
    rejections =
      stored.data?.map((each) => ({ ...each, time: format.parseTime(each.time) })) ?? rejections;
  }
  const item = ({ time, stream, topic, payload, reason }) =>
    html(
      "li",
      {},
      html("b", {}, reason),
      span("detail", format.joined(stream, format.moment(time))),
      html("code", {}, bdi(topic, "faint"), " ", bdi(payload)),
    );
  const newest = rejections.sort((a, b) => b.time - a.time).slice(0, REJECTIONS_SHOWN);
  const content = newest.length ? html("ul", {}, newest.map(item)) : none;
  return panel("rejections", "Latest rejections", content);
}
