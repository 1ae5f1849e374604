// The words under the plot: each series' value where the pointer is, and the legend.

import { changed } from "../address.js";
import { bdi, byId, html, show, span, tag } from "../dom.js";
import * as format from "../format.js";
import { reason, STATUSES } from "../words.js";
import { nearest } from "./points.js";

const MEAN_DIGITS = 6;

export function showReadout({ lines, marks, pointed }, view) {
  const item = (line, index) => {
    const others = view.with.filter((each) => each !== line.key);
    const label = `Remove ${line.name}`;
    return html(
      "li",
      {},
      html("i", { class: "swatch", style: { background: `var(--${line.style})` } }),
      bdi(line.name),
      describe(line, pointed),
      index ? html("a", { href: changed({ with: others }), "aria-label": label }, "✕") : here,
    );
  };
  const here = marks
    .filter(({ start, end }) => pointed != null && start <= pointed && pointed <= (end ?? Infinity))
    .map(({ kind, text }) => tag(kind, text));
  show(byId("readout"), lines.map(item));
}

function describe({ points, unit, kind, error }, pointed) {
  if (!points.length) return span("faint", error?.message ?? "no data");
  const point = pointed == null ? points.at(-1) : nearest(points, pointed);
  if (pointed != null && (pointed < point.from || pointed > point.to)) {
    return span("faint", format.joined("no data", format.moment(pointed)));
  }
  const row = point.row ?? (point.flagged?.time === pointed && point.flagged);
  return row ? describeSlot(row, unit, kind) : describeBucket(point, unit);
}

function describeSlot({ time, value, status, raw, low, high, reason: word }, unit, kind) {
  // A counter's interval is the totals on either side.
  const sureness = kind === "counter" ? "somewhere" : "90% likely";
  const remarks = format.joined(
    word ? reason(word) : status !== "measured" && STATUSES[status],
    raw != null && `the sensor sent ${format.value(raw)}`,
    low != null && `${sureness} between ${format.value(low)} and ${format.value(high)}`,
    format.moment(time),
  );
  return [html("b", {}, format.value(value, unit)), tag(status), span("faint", remarks)];
}

function describeBucket({ first, last, value, mean, min, max, statuses }, unit) {
  const counts = Object.entries(statuses).map(([status, slots]) =>
    tag(status, `${format.count(slots)} ${status}`),
  );
  const remarks = format.joined(
    min !== max && `the mean of values from ${format.value(min)} to ${format.value(max)}`,
    `${last > first ? `${format.duration(last - first)} from ` : ""}${format.moment(first)}`,
  );
  const shown = min === max ? (min ?? value) : +mean?.toPrecision(MEAN_DIGITS);
  return [html("b", {}, format.value(shown, unit)), counts, span("faint", remarks)];
}

const LEGEND = {
  ...STATUSES,
  absent: "no data: nothing was published",
  alarm: "an alarm was raised",
  faulty: "the sensor was held to be faulty",
  offline: "the node was silent",
  annotation: "what an operator has recorded",
};
const NAMES = { absent: "absent (no data)", imputed: "imputed, with 90% interval" };

show(
  byId("legend"),
  Object.entries(LEGEND).map(([style, title]) =>
    html("li", { class: style, title }, NAMES[style] ?? style),
  ),
);
