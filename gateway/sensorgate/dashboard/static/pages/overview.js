// The first screen: what needs attention, the flow from source to upstream, streams and the fleet.

import { address } from "../address.js";
import { bdi, dot, html, link, meter, nothing, panel, span, table } from "../dom.js";
import * as format from "../format.js";
import { attentionPanel } from "./attention.js";
import { flowTiles } from "./flow.js";
import { sinksPanel } from "./gateway.js";
import { latestEvents } from "./timeline.js";

export const STATES = ["online", "faulty", "offline"];
const GATEWAYS_SHOWN = 500;

export function overviewPage(site) {
  const isCentre = !Object.keys(site.clocks).length;
  return [
    attentionPanel(site),
    html("div", { id: "streams" }, site.report.streams.map(streamCard)),
    isCentre && fleetPanel(site),
    flowTiles(site.report, isCentre),
    sinksPanel(site.report.sinks),
    site.history && latestEvents(site),
  ];
}

function streamCard({ name, period, health, counts }) {
  const parts = STATES.map((state) => [state, health[state] ?? 0]);
  const said = parts.map(([state, amount]) => amount && `${format.count(amount)} ${state}`);
  const rejected = counts.rejected && `${format.counted(counts.rejected, "message")} rejected`;
  return link(
    address({ stream: name }),
    "panel",
    span("line", html("b", {}, name), span("faint", `every ${format.period(period)}`)),
    meter(parts),
    span("detail", format.joined(format.joined(said) || "no node heard yet", rejected)),
  );
}

function fleetPanel({ report: { fleet }, now }) {
  const urgency = ({ state, problems }) => (state !== "online" ? 0 : problems.length ? 1 : 2);
  const row = (gateway) => ({
    cells: [
      [dot(["bad", "warn", "good"][urgency(gateway)]), bdi(gateway.name)],
      gateway.state,
      gateway.heard == null ? "–" : `${format.duration(now - gateway.heard)} ago`,
      format.count(gateway.backlog),
      bdi(format.joined(gateway.version, gateway.settings) || "–", "wraps"),
    ],
    remark: gateway.problems.join("; "),
  });
  const shown = [...fleet].sort((a, b) => urgency(a) - urgency(b)).slice(0, GATEWAYS_SHOWN);
  const headings = ["Gateway", "State", "Heard", "Backlog", "Version · settings"];
  return panel(
    "fleet",
    ["Fleet", span("faint", format.counted(fleet.length, "gateway"))],
    fleet.length ? table(headings, shown.map(row)) : nothing("No gateway has been heard yet."),
    fleet.length > shown.length && nothing("The command “sensorgate status” lists the rest."),
  );
}
