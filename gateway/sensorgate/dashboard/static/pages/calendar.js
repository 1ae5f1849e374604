// How complete each day was: a year of one node, or a month of several.

import { address } from "../address.js";
import { watch } from "../api.js";
import { awaiting, bdi, html, nothing, panel, span } from "../dom.js";
import * as format from "../format.js";

const EVERY = 60; // seconds between looks
const COLUMNS = 31;
const GRADES = [
  { least: 0.99, style: "whole", text: "99% or more" },
  { least: 0.9, style: "most", text: "90%" },
  { least: 0.5, style: "some", text: "50%" },
  { least: Number.MIN_VALUE, style: "little", text: "less" },
  { least: 0, style: "none", text: "nothing" },
];

// The time of local midnight, so many days after the day of `time`. Days differ in length.
function midnight(time, days = 0) {
  const date = new Date(time * 1000);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days) / 1000;
}

const startOf = (day) => format.parseTime(`${day.date}T00:00`);

function calendar(stream, nodes, end, days, arrange) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const from = Math.max(midnight(end, 1 - days), 0);
  const query = { stream, node: nodes, zone, from, to: midnight(end, 1) };
  const found = watch("calendar", query, { every: EVERY });
  let content = awaiting(found);
  if (found.data?.some((each) => each.days.length)) {
    const key = GRADES.map(({ style, text }) => span("", span(`day ${style}`), text));
    content = [
      html("div", { class: "calendar" }, arrange(found.data, from)),
      html("p", { class: "key faint" }, key, span("", span("day whole flagged"), "flagged values")),
    ];
  } else if (found.data) {
    content = nothing("The history has nothing for these days.");
  }
  return panel("calendar", ["Completeness", span("faint", "slots with a reading")], content);
}

export function nodeCalendar({ stream, node, field }, end) {
  return calendar(stream, [node], end, 366, ([{ days }]) => {
    const months = new Map();
    for (const day of days) {
      const month = format.toMonth(startOf(day));
      const column = Number(day.date.slice(-2));
      months.set(month, [...(months.get(month) ?? []), cell({ stream, node, field }, day, column)]);
    }
    const scale = [1, 8, 15, 22, 29].map((column) => tick(column, column));
    return [row("", scale), [...months].map(([month, cells]) => row(month, cells))];
  });
}

export function streamCalendar(stream, nodes, end) {
  return calendar(stream, nodes, end, COLUMNS, (found, from) => {
    const columnOf = (day) => 1 + Math.round((startOf(day) - from) / format.DAY);
    const cells = (node, days) => days.map((day) => cell({ stream, node }, day, columnOf(day)));
    const scale = [0, 9, 18, 27].map((days) => tick(days + 1, format.toDay(midnight(from, days))));
    return [row("", scale), found.map(({ node, days }) => row(node, cells(node, days)))];
  });
}

const row = (name, cells) => [bdi(name, "faint"), html("div", { class: "days" }, cells)];

const tick = (column, text) =>
  html("span", { class: "faint tick", style: { "grid-column": column } }, `${text}`);

function cell(series, day, column) {
  if (!day.expected) return null;
  const share = day.complete / day.expected;
  const from = startOf(day);
  const said = format.joined(
    format.longDay(from),
    `${format.percent(share)} of ${format.counted(day.expected, "slot")}`,
    day.flagged && `${format.count(day.flagged)} flagged`,
  );
  const { style } = GRADES.find(({ least }) => share >= least);
  return html("a", {
    href: address({ ...series, from, to: midnight(from, 1) }),
    class: `day ${style} ${day.flagged ? "flagged" : ""}`,
    style: { "grid-column": column },
    title: said,
    "aria-label": said,
  });
}
