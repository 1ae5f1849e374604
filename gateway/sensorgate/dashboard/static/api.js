// Asking the gateway.
//
// The page is drawn from what is known now. While it is drawn, `watch` gives the last answer to a
// question, and asks again if that is old. An answer causes another drawing. A question that a
// drawing did not put is forgotten.

const PATIENCE = 100_000; // ms; a year of history takes a while on a small machine
const THRIFT = 4; // wait at least this many times as long as the answer took
const RETRY = 2000; // ms after a failure

export class Refusal extends Error {
  constructor(status, cause) {
    super(cause);
    this.status = status;
  }
}

export const token = {
  get: () => localStorage.getItem("token"),
  set(value) {
    if (value) localStorage.setItem("token", value);
    else localStorage.removeItem("token");
    forgetUnless(() => false);
  },
};

export async function get(path, query, signal = AbortSignal.timeout(PATIENCE)) {
  const headers = {};
  if (token.get()) {
    // A header holds bytes, so a token beyond ASCII goes as UTF-8.
    const bytes = new TextEncoder().encode(token.get());
    headers.Authorization = `Bearer ${String.fromCharCode(...bytes)}`;
  }
  const response = await fetch(`api/${path}?${parameters(query)}`, { headers, signal });
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  return response;
}

// A list repeats its key, and null is left out.
export function parameters(query) {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    [value].flat().map((each) => [key, each]),
  );
  return new URLSearchParams(pairs.filter(([, value]) => value != null));
}

const watched = new Map();
let drawing = 0;

// `every` is in seconds. `moving` holds parameters, such as "now", that make no new question.
// Gives { data, error, asked, answered }, of which any may be missing.
export function watch(path, query = {}, { every = 2, moving = {}, patience = PATIENCE } = {}) {
  const key = `${path}?${parameters(query)}`;
  if (!watched.has(key)) watched.set(key, { due: 0 });
  const entry = watched.get(key);
  entry.drawing = drawing;
  if (!entry.request && performance.now() >= entry.due) {
    renew(entry, path, { ...query, ...moving }, every, patience);
  }
  return entry;
}

async function renew(entry, path, query, every, patience) {
  const started = performance.now();
  entry.request = new AbortController();
  const timer = setTimeout(() => entry.request.abort(), patience);
  try {
    entry.data = await (await get(path, query, entry.request.signal)).json();
    entry.asked = query;
    entry.error = null;
    entry.answered = performance.now();
    entry.due = started + Math.max(1000 * every, THRIFT * (entry.answered - started));
  } catch (error) {
    const refused = error instanceof Refusal && error.message;
    entry.error = refused ? error : new Refusal(0, "No answer from the gateway.");
    entry.due = error.status === 401 ? Infinity : performance.now() + RETRY;
  }
  clearTimeout(timer);
  entry.request = null;
  redraw();
}

function forgetUnless(wanted) {
  for (const [key, entry] of watched) {
    if (wanted(entry)) continue;
    entry.request?.abort();
    watched.delete(key);
  }
}

let draw;
let scheduled = false;

// A tab that is out of sight gets no frames, and so asks nothing.
export function redraw() {
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    drawing += 1;
    draw();
    forgetUnless((entry) => entry.drawing === drawing);
  });
}

export function keepDrawing(page) {
  draw = page;
  setInterval(redraw, 1000);
  redraw();
}
