// The gateway sends single slots for a short span, and buckets of slots for a long one. Both
// become points, so that the rest of the plot need not tell them apart.

import * as format from "../format.js";
import { STATUSES } from "../words.js";

const GRAVITY = Object.keys(STATUSES);
const FLAGS = ["suspect", "replaced"];
const GAP = 1.5; // usual steps between two points, beyond which there is no data

export const isEstimate = ({ status }) => status === "imputed" || status === "replaced";

// A point has `time`, `first`, `last`, `value`, `min`, `max`, `low`, `high`, `slots`, its
// commonest `status`, its `gravest`, and its `flagged` slot if any. `row` is its only slot.
const fromRow = (row) => ({
  ...row,
  first: row.time,
  last: row.time,
  min: row.value,
  max: row.value,
  slots: 1,
  gravest: row.status,
  flagged: FLAGS.includes(row.status) ? row : null,
  row,
});

function fromBucket(bucket) {
  const { statuses } = bucket;
  const present = GRAVITY.filter((status) => statuses[status]);
  return {
    ...bucket,
    time: (bucket.first + bucket.last) / 2,
    value: bucket.mean ?? bucket.value,
    slots: format.sum(Object.values(statuses)),
    status: present.reduce((a, b) => (statuses[b] > statuses[a] ? b : a), present[0]),
    gravest: present.at(-1),
  };
}

// Also gives each point the time that it covers, `from` and `to`, and says if it `joins` the last.
export function toPoints({ rows, buckets }, period) {
  const points = rows ? rows.map(fromRow) : buckets.map(fromBucket);
  const steps = points.slice(1).map((point, index) => point.first - points[index].last);
  // A field may be read less often than its stream's period. A few steps do not show that.
  const usual = steps.length >= 3 ? [...steps].sort((a, b) => a - b)[(steps.length - 1) >> 1] : 0;
  const step = Math.max(period, usual);
  points.forEach((point, index) => {
    point.joins = steps[index - 1] <= GAP * step;
    point.from = point.joins ? points[index - 1].to : point.first - step / 2;
    point.to = point.last + step / 2;
  });
  return points;
}

// The stretches of a span that no point covers. The newest slots may simply not have closed.
export function gaps(points, { from, to }, slack) {
  const found = [];
  let reached = from;
  for (const point of points) {
    if (!point.joins && point.from - reached > (reached === from ? slack : 0)) {
      found.push({ from: reached, to: point.from });
    }
    reached = point.to;
  }
  if (to - reached > slack) found.push({ from: reached, to });
  return found;
}

export function nearest(items, time) {
  const distance = (item) => Math.abs(item.time - time);
  return items.reduce((best, item) => (distance(item) < distance(best) ? item : best), items[0]);
}
