// Draws the page that the address names, and keeps it current.

import { address, currentView } from "./address.js";
import { keepDrawing, redraw, token, watch } from "./api.js";
import { byId, choice, link, nothing, show } from "./dom.js";
import * as format from "./format.js";
import { attentionItems, verdict } from "./pages/attention.js";
import { gatewayPage } from "./pages/gateway.js";
import { overviewPage } from "./pages/overview.js";
import { hideStream, showStream } from "./pages/stream.js";
import { timelinePage } from "./pages/timeline.js";

const PATIENCE = 10_000; // ms before the gateway counts as gone
const TABS = new Map([
  ["timeline", { title: "Timeline", build: timelinePage }],
  ["gateway", { title: "Gateway", build: gatewayPage }],
]);

let place = null;

function draw() {
  const { data, error, answered } = watch("overview", {}, { patience: PATIENCE });
  const locked = error?.status === 401;
  showLock(locked);
  document.querySelector("main").hidden = locked || !data;
  byId("tabs").hidden = locked;
  byId("gone").hidden = locked || !error;
  document.body.classList.toggle("stale", Boolean(error));
  if (locked) return showVerdict("warn", "Locked");
  if (error) {
    const since = data && `This page is as it was at ${format.toSecond(data.report.time)}.`;
    show(byId("gone"), error.message, " ", since);
    showVerdict("bad", "No answer");
  }
  if (!data) return;
  // The gateway's clock, carried on, so that ages grow while it does not answer.
  const now = data.report.time + (performance.now() - answered) / 1000;
  const site = { ...data, now };
  site.items = attentionItems(site);
  if (!error) showVerdict(...verdict(site));
  showPage(site, currentView());
}

function showVerdict(style, text) {
  byId("verdict").className = `pill ${style}`;
  show(byId("verdict"), text);
}

function showLock(locked) {
  const opening = locked && byId("login").hidden;
  byId("login").hidden = !locked;
  byId("refused").hidden = !token.get();
  byId("sign-out").hidden = locked || !token.get();
  if (opening) byId("token").focus();
}

function showPage(site, view) {
  const streams = Object.keys(site.clocks);
  if (view.node != null) view.stream ??= streams[0];
  const isHome = view.stream == null && view.tab == null;
  const tabs = [...TABS].filter(([tab]) => tab !== "timeline" || streams.length);
  show(
    byId("tabs"),
    choice("#", isHome, "Overview"),
    streams.map((stream) => choice(address({ stream }), stream === view.stream, stream)),
    tabs.map(([tab, { title }]) => choice(address({ tab }), tab === view.tab, title)),
  );
  let titles = [view.field, view.node, view.stream];
  if (streams.includes(view.stream)) {
    showStream(site, view);
  } else {
    hideStream();
    const page = isHome ? { title: "Overview", build: overviewPage } : TABS.get(view.tab);
    show(byId("page"), page ? page.build(site, view) : unknown(view));
    titles = [page?.title ?? "Not found"];
  }
  document.title = format.joined(titles, "sensorgate");
  const arrived = JSON.stringify([view.tab, view.stream, view.node]);
  if (arrived !== place) scrollTo(0, 0);
  place = arrived;
}

function unknown(view) {
  const what = view.stream == null ? `page “${view.tab}”` : `stream “${view.stream}”`;
  return nothing(`There is no ${what}. `, link("#", "plain", "Go to the overview."));
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  byId("token").value = "";
  redraw();
});
byId("sign-out").addEventListener("click", () => {
  token.set(null);
  location.reload();
});
keepDrawing(draw);
