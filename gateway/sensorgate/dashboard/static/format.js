// Numbers and times, as people read them. Times are epoch seconds, shown in the browser's zone.

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

const whole = new Intl.NumberFormat();
const brief = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });

export const sum = (amounts) => amounts.reduce((total, amount) => total + (amount ?? 0), 0);
export const count = (amount) => whole.format(amount);
export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.flat().filter(Boolean).join(" · ");

// Only all is 100%, and only none is 0%.
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${Math.min(+(100 * share).toFixed(1), share < 1 ? 99.9 : 100)}%`;
}

export function value(reading, unit) {
  if (reading == null) return "–";
  if (typeof reading !== "number") return String(reading);
  const digits = String(Number.isInteger(reading) ? reading : +reading.toPrecision(12));
  return unit ? `${digits}\u00a0${unit}` : digits;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${brief.format(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  for (const [unit, length] of Object.entries({ d: DAY, h: HOUR, min: MINUTE })) {
    const amount = seconds / length;
    if (amount >= 1) return `${count(+amount.toFixed(amount < 10 ? 1 : 0))} ${unit}`;
  }
  return `${Math.max(Math.round(seconds), 0)} s`;
}

export function timing(seconds) {
  if (seconds >= 1) return `${brief.format(seconds)} s`;
  if (seconds >= 0.001) return `${brief.format(seconds * 1e3)} ms`;
  return `${Math.round(seconds * 1e6)} µs`;
}

export const period = (seconds) => (seconds < MINUTE ? `${seconds} s` : duration(seconds));

function dated(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => format.format(time * 1000);
}

const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const seconds = { ...clock, second: "2-digit" };
const day = { month: "short", day: "numeric" };

export const toSecond = dated(seconds);
export const toMinute = dated(clock);
export const toDay = dated(day);
export const toMonth = dated({ year: "numeric", month: "short" });
export const longDay = dated({ weekday: "short", year: "numeric", ...day });
// With the zone, since one hour comes twice when the clocks go back.
export const moment = dated({ year: "numeric", ...day, ...seconds, timeZoneName: "short" });

// For written times, in ISO 8601. Those with no zone are local.
export const parseTime = (text) => Date.parse(text) / 1000;
export const utc = (time) => `${new Date(time * 1000).toISOString().slice(0, 19)}Z`;
export const local = (time) =>
  utc(time - MINUTE * new Date(time * 1000).getTimezoneOffset()).slice(0, -1);
