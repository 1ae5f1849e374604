// The plot. uPlot draws the axes and the lines, and `paint` what lies under and over them.

import { byId } from "../dom.js";
import * as format from "../format.js";
import { colour, FONT, paintOver, paintUnder } from "./paint.js";
import { isEstimate } from "./points.js";
import { assignScales } from "./scales.js";

const LETTER = 6.8; // pixels, about
const EXPAND_GAPS = 2; // uPlot's mode in which a gap also covers the other lines' times
const dark = matchMedia("(prefers-color-scheme: dark)");
const area = byId("plot");

let plot = null;
let layout = null;
let scene = null;
let scales = [];

// A scene is { lines, marks, gaps, span, pointed, selection }.
export function showChart(latest) {
  scene = latest;
  scales = assignScales(scene.lines);
  const size = { width: area.clientWidth, height: area.clientHeight };
  const axes = scene.lines.map(({ scale }) => [scale.key, scale.label, Boolean(scale.ticks)]);
  const wanted = JSON.stringify([axes, size, dark.matches]);
  const tables = scene.lines.map(columns);
  const data = uPlot.join(tables, tables.map((table) => table.map(() => EXPAND_GAPS)));
  if (wanted === layout) return plot.setData(data);
  layout = wanted;
  plot?.destroy();
  plot = new uPlot({ ...size, ...options() }, data, area);
}

// How far across the plot a pointer is, from 0 to 1.
export function shareAt(clientX) {
  const { left, width } = plot.over.getBoundingClientRect();
  return (clientX - left) / width;
}

// Times, estimates with the values beside them, and readings: for a dashed line and a solid one.
function columns({ points, scale }) {
  const table = [[], [], []];
  const add = (...cells) => cells.forEach((cell, column) => table[column].push(cell));
  points.forEach((point, index) => {
    if (index && !point.joins) add(points[index - 1].to, null, null);
    const level = scale.level(point.value);
    const isDashed = points.slice(Math.max(index - 1, 0), index + 2).some(isEstimate);
    add(point.time, isDashed ? level : null, isEstimate(point) ? null : level);
  });
  return table;
}

function options() {
  const ranges = scales.map(({ key }, index) => [key, { range: () => scales[index].range }]);
  return {
    padding: [32, scales.length > 1 ? 0 : 24, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: { x: { range: () => [scene.span.from, scene.span.to] }, ...Object.fromEntries(ranges) },
    series: [{}, ...scene.lines.flatMap(strokes)],
    axes: [timeAxis(), ...scales.map(valueAxis)],
    hooks: {
      drawAxes: [(drawn) => paintUnder(drawn, scene)],
      draw: [(drawn) => paintOver(drawn, scene)],
    },
  };
}

function strokes({ scale, style }, index) {
  const shared = { scale: scale.key, points: { show: false } };
  if (scale.ticks) shared.paths = uPlot.paths.stepped({ align: 1 });
  return [
    { ...shared, stroke: colour(index ? style : "imputed"), width: 1.25, dash: [4, 4] },
    { ...shared, stroke: colour(style), width: index ? 1.5 : 2 },
  ];
}

const axisStyle = () => ({
  stroke: colour("faint"),
  font: FONT,
  labelFont: FONT,
  grid: { stroke: colour("edge"), width: 1 },
  ticks: { show: false },
});

function timeAxis() {
  const label = (time, step) => {
    if (step >= 28 * format.DAY) return format.toMonth(time);
    if (step >= format.DAY || format.local(time).endsWith("00:00:00")) return format.toDay(time);
    return step < format.MINUTE ? format.toSecond(time) : format.toMinute(time);
  };
  const values = (_, ticks, axis, room, step) => ticks.map((time) => label(time, step));
  return { ...axisStyle(), values, space: 58, gap: 18, size: 36 };
}

function valueAxis({ key, label, ticks }, index) {
  const axis = {
    ...axisStyle(),
    scale: key,
    side: index % 2 ? 1 : 3,
    label,
    labelSize: 16,
    values: (_, levels) => levels.map(scales[index].name),
    size: (_, names) => 10 + LETTER * Math.max(2, ...(names ?? []).map((name) => name.length)),
  };
  axis.grid.show = index === 0;
  if (ticks) axis.splits = () => scales[index].ticks;
  return axis;
}
