// What can be taken away from the span in view: a CSV file, and the command that annotates it.

import { get, redraw } from "../api.js";
import { byId, html, show } from "../dom.js";
import * as format from "../format.js";
import { freeze } from "./span.js";

const PIECE_SLOTS = 20_000; // asked for at once, so that neither end holds a year as objects
const INSTANT = 1e-5; // seconds; the gateway's spans include both ends

let site = null;
let scene = null;

export function showTakeaway(latestSite, latestScene) {
  site = latestSite;
  scene = latestScene;
  if (!byId("annotation").hidden) show(byId("command"), command(scene.lines[0], scene.span));
}

// Names come from sensors, so each is quoted for the shell, with control characters spelt out.
function quoted(text) {
  if (/^[\w./:@-]+$/.test(text)) return text;
  const spelt = (control) => `'$'\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}''`;
  return `'${text.replaceAll("'", "'\\''").replace(/\p{Cc}/gu, spelt)}'`;
}

function command({ stream, node, field }, { from, to }) {
  const options = { stream, node, field, from: format.utc(from), to: format.utc(Math.ceil(to)) };
  const words = Object.entries(options).map(([name, text]) => `--${name} ${quoted(text)}`);
  const start = `sudo sensorgate annotate add ${byId("kind").value} -c ${quoted(site.config)}`;
  return [start, ...words, "-m 'what happened'"].join(" ");
}

// The parts of the span in which a line can have values.
async function pieces({ stream, node, field, period }, { from, to }) {
  if (!site.history) return [{ from, to }];
  const stored = await (await get("stored", { stream, node })).json();
  const { first, last } = stored.find((each) => each.field === field) ?? { first: to, last: to };
  const length = PIECE_SLOTS * period;
  const found = [];
  const end = Math.min(to, last);
  for (let start = Math.max(from, Math.floor(first)); start <= end; start += length) {
    found.push({ from: start, to: Math.min(start + length - INSTANT, to) });
  }
  return found;
}

async function download({ lines, span }) {
  const parts = [];
  for (const line of lines) {
    const { stream, node, field } = line;
    for (const piece of await pieces(line, span)) {
      show(byId("download-note"), `Reading ${line.name}, ${format.longDay(piece.from)}…`);
      const text = await (await get("csv", { stream, node, field, ...piece })).text();
      parts.push(new Blob([parts.length ? text.slice(text.indexOf("\n") + 1) : text]));
    }
  }
  if (!parts.length) throw new Error("There are no values in this span.");
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  const name = `${lines[0].node} ${lines[0].field} ${format.local(span.from).slice(0, 10)}.csv`;
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

byId("download").addEventListener("click", async ({ target }) => {
  target.disabled = true;
  try {
    await download(scene);
    show(byId("download-note"));
  } catch (error) {
    show(byId("download-note"), `Nothing was saved. ${error.message}`);
  }
  target.disabled = false;
});
byId("annotate").addEventListener("click", ({ target }) => {
  const opening = byId("annotation").hidden;
  byId("annotation").hidden = !opening;
  target.setAttribute("aria-expanded", opening);
  if (opening) freeze();
});
byId("kind").addEventListener("change", redraw);
