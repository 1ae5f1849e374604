// Series with the same unit share an axis. A scale gives a value's `level` on it, and its `range`.

import * as format from "../format.js";

const MOST_STATES = 8;
const STATE_LETTERS = 12;
const LARGEST = 1e30; // uPlot has no ticks beyond it
const REACH = 0.6; // of the values' spread: how far raw readings and intervals may widen it
const MARGIN = 0.08;

// Gives each line its `scale`, and returns those that differ.
export function assignScales(lines) {
  const groups = new Map();
  for (const line of lines) {
    const values = line.points.map(({ value }) => value).filter((value) => value != null);
    const isState = 2 * values.filter(Number.isFinite).length < values.length;
    const label = isState ? line.field : (line.unit ?? line.field);
    const key = `${isState} ${label}`;
    if (!groups.has(key)) groups.set(key, { label, isState, members: [] });
    groups.get(key).members.push(line);
  }
  return [...groups.values()].map(({ label, isState, members }, index) => {
    const points = members.flatMap((line) => line.points);
    const scale = { key: `y${index}`, label, ...(isState ? states(points) : numbers(points)) };
    for (const line of members) line.scale = scale;
    return scale;
  });
}

const tame = (value) =>
  Number.isFinite(value) ? Math.min(Math.max(value, -LARGEST), LARGEST) : null;

function extent(amounts) {
  const known = amounts.map(tame).filter((amount) => amount != null);
  return known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
}

// A replaced reading such as -9999 would flatten everything else, so it gets little room.
function numbers(points) {
  const [least, most] = extent(points.flatMap(({ min, max }) => [min, max]));
  const reach = REACH * (most - least) || 1;
  const others = points.flatMap(({ low, high, flagged }) => [low, high, flagged?.raw]);
  const near = others.filter((amount) => amount >= least - reach && amount <= most + reach);
  const [low, high] = extent([least, most, ...near]);
  const spread = high - low > 1e-12 ? MARGIN * (high - low) : 1;
  const margin = Math.max(spread, 1e-9 * Math.abs(high));
  return { range: [low - margin, high + margin], level: tame, name: (tick) => format.value(tick) };
}

function states(points) {
  const values = points.map(({ value }) => value).filter((value) => value != null);
  const names = [...new Set(values.map(String))].sort();
  const levels = new Map(names.map((name, index) => [name, index]));
  const every = Math.ceil(names.length / MOST_STATES);
  const short = (name) => (name.length > STATE_LETTERS ? `${name.slice(0, STATE_LETTERS)}…` : name);
  return {
    range: [-0.5, names.length - 0.5],
    level: (value) => (value == null ? null : (levels.get(String(value)) ?? null)),
    ticks: [...levels.values()].filter((level) => level % every === 0),
    name: (tick) => short(names[tick] ?? ""),
  };
}
