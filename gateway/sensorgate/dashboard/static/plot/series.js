// Gathers what the plot shows: the chosen series, those compared with it, and the node's marks.

import { changed } from "../address.js";
import { redraw, watch } from "../api.js";
import { byId, link, show, span } from "../dom.js";
import * as format from "../format.js";
import { showChart } from "./chart.js";
import { gesture, setScene } from "./gestures.js";
import { gaps, toPoints } from "./points.js";
import { showReadout } from "./readout.js";
import { readSpan, showSpanControls } from "./span.js";
import { showTakeaway } from "./takeaway.js";

const MOST_LINES = 6;
const FIELDS_OFFERED = 4;
const STEPS = 300; // a following plot is renewed this often in the time that it spans
const SELDOM = 30; // seconds between renewals of the past, which revisions may change
const SLOWEST = 300; // seconds between renewals of any plot
const HISTORY_LAG = 30; // seconds by which the history's answer may be behind

// By series, the last answer. It stays on the plot until the one for a new span comes.
let known = new Map();

const keyOf = ({ stream, node, field }) => JSON.stringify([stream, node, field]);

function parseKey(key) {
  try {
    const [stream, node, field] = JSON.parse(key).map(String);
    return field == null ? [] : [{ stream, node, field }];
  } catch {
    return [];
  }
}

export function showSeries(site, view, { series, fields, period, end }) {
  const shown = readSpan(view, period, end);
  const others = view.with.filter((key) => key !== keyOf(series)).flatMap(parseKey);
  const chosen = [series, ...others].slice(0, MOST_LINES);
  const lines = chosen.map((each, index) => loadLine(site, each, shown, index, series));
  known = new Map(lines.map((line) => [line.key, line]));
  const [main] = lines;
  const asked = main.asked && { from: main.asked.from, to: Math.min(main.asked.to, end) };
  const slack = 3 * period + Math.min(HISTORY_LAG, lengthOf(shown) / 20);
  const scene = {
    ...gesture,
    lines,
    span: gesture.span ?? shown,
    marks: loadMarks(site, series, shown),
    gaps: asked ? gaps(main.points, asked, slack) : [],
  };
  if (scene.pointed < scene.span.from || scene.pointed > scene.span.to) scene.pointed = null;
  byId("plot").setAttribute("aria-label", `Plot of ${lines.map(({ name }) => name).join(", ")}`);
  byId("plot").setAttribute("aria-busy", lines.some(({ loading }) => loading));
  showSpanControls(period);
  showChart(scene);
  setScene(scene);
  showReadout(scene, view);
  show(byId("plot-note"), note(site, main, fields));
  showOffers(series, fields, lines, view);
  showTakeaway(site, scene);
}

const lengthOf = ({ from, to }) => to - from;

// A span that is following stays the same question as time moves on.
function watchSpan(path, query, shown, least) {
  const { from, to, length, following } = shown;
  const fastest = to >= shown.end ? least : SELDOM;
  const every = Math.min(Math.max(lengthOf(shown) / STEPS, fastest), SLOWEST);
  const question = following ? { ...query, length } : { ...query, from, to };
  return watch(path, question, { every, moving: { from, to } });
}

function loadLine(site, series, shown, index, main) {
  const { stream, node, field } = series;
  const key = keyOf(series);
  const period = site.report.streams.find(({ name }) => name === stream)?.period ?? format.MINUTE;
  const answer = watchSpan("series", series, shown, 0.5);
  const before = known.get(key);
  const { data, asked } = answer.data || !before ? answer : before;
  const card = watch("node", { stream, node }).data;
  const about = card?.values.find((value) => value.field === field)?.about;
  return {
    ...series,
    key,
    period,
    data,
    asked,
    name: [stream !== main.stream && stream, node, field].filter(Boolean).join(" / "),
    style: `line-${index}`,
    unit: about?.unit,
    kind: about?.kind,
    points: data === before?.data ? (before?.points ?? []) : toPoints(data, period),
    loading: !answer.data && !answer.error,
    error: answer.error,
  };
}

// With no history there is no log, and only what is wrong now can be drawn.
function loadMarks(site, { stream, node, field }, shown) {
  const current = site.concerns
    .filter((each) => each.stream === stream && each.node === node && each.since != null)
    .map(({ kind, since, subject }) => {
      return { kind, start: since, fields: [subject ?? field], text: kind };
    });
  const marks = site.history ? watchSpan("marks", { stream, node }, shown, 5).data : current;
  return (marks ?? [])
    .filter(({ fields }) => !fields.length || fields.includes(field))
    .sort((a, b) => a.start - b.start);
}

function note(site, { loading, error, points, node, field }, fields) {
  if (loading) return "Loading…";
  if (!points.length && !fields.includes(field)) return `${node} has no field “${field}”.`;
  if (error) return error.message;
  if (points.length) return null;
  if (site.history) return "There are no values in this span.";
  return "There are no values in this span. The history is off, so only the newest are kept.";
}

function showOffers(series, fields, lines, view) {
  const isNew = (each) => !lines.some(({ key }) => key === keyOf(each));
  const offer = (text, ...added) => {
    const keys = [...view.with, ...added.map(keyOf)].slice(0, MOST_LINES - 1);
    return link(changed({ with: keys }), null, `+ ${text}`);
  };
  const search = byId("find").value.trim();
  let offers;
  if (lines.length >= MOST_LINES) {
    offers = span("faint", `A plot holds ${MOST_LINES} series.`);
  } else if (search) {
    const { data } = watch("find", { search }, { every: SELDOM });
    const found = data?.map(([stream, node, field]) => ({ stream, node, field })).filter(isNew);
    offers = found?.map((each) => offer(Object.values(each).join(" / "), each));
    if (found?.length === 0) offers = span("faint", "No other series matches.");
  } else {
    const names = watch("neighbours", series, { every: SELDOM }).data ?? [];
    const neighbours = names.map((node) => ({ ...series, node })).filter(isNew);
    const siblings = fields.map((field) => ({ ...series, field })).filter(isNew);
    offers = [
      neighbours.length > 1 && offer("Neighbours", ...neighbours),
      neighbours.map((each) => offer(each.node, each)),
      siblings.slice(0, FIELDS_OFFERED).map((each) => offer(each.field, each)),
    ];
  }
  show(byId("offers"), offers);
}

byId("find").addEventListener("input", redraw);
addEventListener("resize", redraw);
