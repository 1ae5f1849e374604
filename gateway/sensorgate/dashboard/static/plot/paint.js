// What the plot shows besides lines: intervals, flags, gaps, marks, the ribbon and the cursor.

import * as format from "../format.js";
import { isEstimate, nearest } from "./points.js";

export const FONT = "11px system-ui, sans-serif";

// In pixels.
const RIBBON = { gap: 5, height: 8 };
const THINNEST = 2;
const DOTS_APART = 7;
const HATCH = 7;
const MARK_LANE = 15;

export const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// The canvas in CSS pixels, with times across it.
class Brush {
  constructor(plot) {
    const { left, top, width, height } = plot.bbox;
    this.plot = plot;
    this.pen = plot.ctx;
    this.left = left / uPlot.pxRatio;
    this.top = top / uPlot.pxRatio;
    this.right = (left + width) / uPlot.pxRatio;
    this.bottom = (top + height) / uPlot.pxRatio;
    this.colours = {};
  }

  paint(work) {
    const { pen } = this;
    pen.save();
    pen.scale(uPlot.pxRatio, uPlot.pxRatio);
    pen.beginPath();
    pen.rect(this.left, 0, this.right - this.left, this.plot.height);
    pen.clip();
    pen.setLineDash([]);
    Object.assign(pen, { font: FONT, textAlign: "left", textBaseline: "middle", lineWidth: 1 });
    work(this);
    pen.restore();
  }

  x(time) {
    return this.left + this.plot.valToPos(time, "x");
  }

  // Null for what has no place on the scale. What lies beyond it is at the edge.
  y(value, { level, key }) {
    if (level(value) == null) return null;
    const y = this.top + this.plot.valToPos(level(value), key);
    return Math.min(Math.max(y, this.top), this.bottom);
  }

  use(name, opacity = 1) {
    this.colours[name] ??= colour(name);
    this.pen.fillStyle = this.colours[name];
    this.pen.strokeStyle = this.colours[name];
    this.pen.globalAlpha = opacity;
  }

  // On whole pixels, so that neighbours leave no seam.
  block({ from, to }, top, bottom, thinnest = THINNEST) {
    const left = Math.round(Math.max(this.x(from), -THINNEST));
    const right = Math.round(Math.min(this.x(to), this.plot.width));
    this.pen.fillRect(left, top, Math.max(right - left, thinnest), bottom - top);
  }

  path(corners) {
    this.pen.beginPath();
    for (const [x, y] of corners) if (y != null) this.pen.lineTo(x, y);
    return this.pen;
  }

  dot(x, y, radius) {
    if (y == null) return;
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    this.pen.fill();
  }
}

export function paintUnder(plot, { lines, gaps, marks, span }) {
  new Brush(plot).paint((brush) => {
    for (const gap of gaps) hatch(brush, gap);
    paintMarks(brush, marks, span);
    ribbon(brush, lines[0].points);
    lines.forEach((line, index) => {
      brush.use(line.style, 0.25);
      band(brush, line, (point) => point.slots > 1 && [point.min, point.max]);
      brush.use(index ? line.style : "imputed", 0.2);
      band(brush, line, (point) => point.low != null && [point.low, point.high]);
    });
  });
}

export function paintOver(plot, { lines, pointed, selection }) {
  new Brush(plot).paint((brush) => {
    for (const line of lines) {
      dots(brush, line);
      flags(brush, line);
    }
    if (pointed != null) cursor(brush, lines, pointed);
    brush.use("ink", 0.12);
    if (selection) brush.block(selection, brush.top, brush.bottom);
  });
}

function hatch(brush, gap) {
  const { pen, top } = brush;
  const left = Math.max(brush.x(gap.from), brush.left);
  const right = Math.min(Math.max(brush.x(gap.to), left + THINNEST), brush.right);
  const height = brush.bottom + RIBBON.gap + RIBBON.height - top;
  if (right <= left) return;
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left, height);
  pen.clip();
  brush.use("missing", 0.3);
  pen.beginPath();
  for (let x = left - height; x < right; x += HATCH) {
    pen.moveTo(x, top + height);
    pen.lineTo(x + height, top);
  }
  pen.stroke();
  pen.restore();
}

// Each has a bar above the plot, with its text where there is room. Alarms have their own lane.
function paintMarks(brush, marks, span) {
  const free = [0, 0];
  for (const { kind, start, end, text } of marks) {
    const stretch = { from: start, to: end ?? span.to };
    if (stretch.to < span.from || stretch.from > span.to) continue;
    const lane = kind === "alarm" ? 1 : 0;
    const base = brush.top - lane * MARK_LANE;
    brush.use(kind, 0.09);
    brush.block(stretch, brush.top, brush.bottom);
    brush.use(kind);
    brush.block(stretch, base - 2, base);
    const { width } = brush.pen.measureText(text);
    const left = Math.max(Math.min(brush.x(start), brush.right - width), brush.left);
    if (left < free[lane]) continue;
    brush.pen.fillText(text, left, base - MARK_LANE / 2 - 1);
    free[lane] = left + width + 8;
  }
}

// The commonest status of each point, and over its upper half the gravest.
function ribbon(brush, points) {
  const top = brush.bottom + RIBBON.gap;
  for (const point of points) {
    brush.use(point.status === "measured" ? "ribbon" : point.status);
    brush.block(point, top, top + RIBBON.height, 0);
  }
  const remarkable = points.filter(({ gravest }) => gravest !== "measured");
  for (const point of remarkable.sort((a, b) => Boolean(a.flagged) - Boolean(b.flagged))) {
    brush.use(point.gravest);
    brush.block(point, top, top + RIBBON.height / (point.gravest === point.status ? 1 : 2));
  }
}

// Fills between the two `ends` of each point that has them.
function band(brush, { points, scale }, ends) {
  let run = [];
  const flush = () => {
    const edge = (side) =>
      run.flatMap((point) => {
        const y = brush.y(ends(point)[side], scale);
        const left = brush.x(point.from);
        // A bucket's extreme is somewhere within it, and must not be thinner than a pixel.
        const isBlock = point.slots > 1 || run.length === 1;
        const right = Math.max(brush.x(point.to), left + 1);
        const across = isBlock ? [left, right] : [brush.x(point.time)];
        return across.map((x) => [x, y]);
      });
    if (run.length) brush.path([...edge(1), ...edge(0).reverse()]).fill();
    if (run[0]?.slots > 1) brush.pen.stroke();
    run = [];
  };
  for (const point of points) {
    if (!point.joins || !ends(point)) flush();
    if (ends(point)) run.push(point);
  }
  flush();
}

// Readings that are far apart, or that no line reaches.
function dots(brush, { points, scale, style }) {
  const isLinked = (index) =>
    points[index]?.joins && points[index].value != null && points[index - 1].value != null;
  points.forEach((point, index) => {
    const hasRoom = brush.x(point.to) - brush.x(point.from) >= DOTS_APART;
    const isAlone = !isLinked(index) && !isLinked(index + 1);
    if (!isAlone && !(hasRoom && point.status === "measured")) return;
    brush.use(isEstimate(point) ? "imputed" : style);
    brush.dot(brush.x(point.time), brush.y(point.value, scale), 2.2);
  });
}

// A replaced reading is a cross. Beyond the scale it is an arrow, with its number if there is room.
function flags(brush, { points, scale }) {
  let free = 0;
  for (const { flagged } of points.filter((point) => point.flagged)) {
    const x = brush.x(flagged.time);
    const y = brush.y(flagged.status === "suspect" ? flagged.value : flagged.raw, scale);
    brush.use(flagged.status);
    if (flagged.status === "suspect") brush.dot(x, y, 3);
    if (flagged.status === "suspect" || y == null) continue;
    const inward = y === brush.top ? 1 : y === brush.bottom ? -1 : 0;
    brush.pen.lineWidth = 1.6;
    for (const side of [-3.5, 3.5]) {
      const tip = inward ? [x, y] : [x - side, y - 3.5];
      brush.path([tip, [x + side, y + (6 * inward || 3.5)]]).stroke();
    }
    const text = format.value(flagged.raw);
    const end = x + 8 + brush.pen.measureText(text).width;
    if (inward && x > free && end < brush.right) {
      brush.pen.fillText(text, x + 8, y + 13 * inward);
      free = end + 30;
    }
  }
}

function cursor(brush, lines, time) {
  brush.use("faint");
  brush.pen.fillRect(brush.x(time), brush.top, 1, brush.bottom - brush.top);
  brush.use("ink");
  for (const { points, scale } of lines) {
    const point = nearest(points, time);
    if (point && point.from <= time && time <= point.to) {
      brush.dot(brush.x(point.time), brush.y(point.value, scale), 3.5);
    }
  }
}
