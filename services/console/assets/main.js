// Shows the view that the address names, and keeps it current.

import { address, href, hrefWith, link } from "./address.js";
import { get, Refusal, token } from "./api.js";
import { ask, signIn } from "./ask.js";
import { byId, fill, h } from "./dom.js";
import { outageText, showFrame, showTrouble } from "./frame.js";
import { heading } from "./list.js";
import { campaign, campaigns } from "./views/campaigns.js";
import { find } from "./views/find.js";
import * as fleet from "./views/fleet.js";
import { journal } from "./views/journal.js";
import { target } from "./views/target.js";
import { prose } from "./words.js";

const POLL_MS = 1500;
const TYPING_MS = 200;
/** Ages and expiries move on while the journal stands still. */
const REDRAW_MS = 20_000;

const { incidents, clusters, databases, reservations, limits } = fleet;
const TABS = new Map(
  Object.entries({ incidents, clusters, databases, campaigns, reservations, limits, journal }),
);

/** The view, and the tab that it is under. */
function viewAt(here) {
  if (here.incident || here.target) return [target, here.incident ? "incidents" : null];
  if (here.find) return [find, null];
  if (here.campaign) return [campaign, "campaigns"];
  if (here.view) return [TABS.get(here.view) ?? noSuchView, here.view];
  return here.cluster ? [fleet.cluster, "clusters"] : [fleet.overview, undefined];
}

function noSuchView({ here }) {
  throw new Refusal(404, `the console has no view ${JSON.stringify(here.view)}`);
}

function wrongAddress({ message }) {
  const ways = ["Look for it by name above, or go to ", link({}, "the overview"), "."];
  return [heading("Nothing at this address"), h("section", h("p.row", prose(message)), h("p.row", ways))];
}

let session;
let drawn = {};
let latest = 0;
let timer;
const scrolled = new Map();

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  const isCurrent = () => mine === latest;
  try {
    session = await get("session");
    if (isCurrent() && session.outage) showTrouble(outageText(session));
    await draw(isCurrent);
    if (isCurrent()) showTrouble(outageText(session));
  } catch (error) {
    if (isCurrent() && error.status === 401) signIn(error.message);
    // Before the first sign-in the page shows nothing that could be out of date.
    if (isCurrent() && (session || error.status !== 401)) showTrouble(`Not up to date: ${error.message}.`);
  }
  if (isCurrent() && !document.hidden) timer = setTimeout(refresh, POLL_MS);
}

async function draw(isCurrent) {
  const here = address();
  const [view, tab] = viewAt(here);
  // A search may read every name of the fleet, so it is not repeated.
  const isLive = view !== find;
  const key = JSON.stringify([location.hash, isLive ? session : session.holder]);
  if (key === drawn.key && (!isLive || Date.now() - drawn.at < REDRAW_MS)) return;
  const cluster = view === target ? undefined : here.cluster;
  const page = { session, here, cluster, isCurrent, main: byId("main") };
  let content;
  try {
    page.status = await get("status", {
      cluster,
      limit: view === fleet.overview || view === fleet.cluster ? fleet.ROWS.some : 1,
    });
    content = await view(page);
  } catch (error) {
    if (error.status !== 400 && error.status !== 404) throw error;
    content = wrongAddress(error);
  }
  if (!isCurrent()) return;
  const place = JSON.stringify([
    here.view,
    here.cluster,
    here.incident,
    here.target,
    here.campaign,
    here.find,
  ]);
  showFrame(page, tab);
  if (place !== drawn.place) fill(page.main);
  fill(page.main, content);
  document.title = `${byId("title").textContent} · Salve ${session.fleet}`;
  if (place !== drawn.place) arrive(Boolean(drawn.place));
  drawn = { key, place, at: Date.now() };
}

/** As after a page load: a reader starts at the heading, and Back returns to where they had scrolled. */
function arrive(hasNavigated) {
  if (hasNavigated) byId("title").focus({ preventScroll: true });
  scrollTo(0, scrolled.get(history.state?.visit) ?? 0);
  byId("find").value = address().find ?? "";
}

let visit;

function followAddress() {
  scrolled.set(visit, scrollY);
  if (address().token) token.set(address().token);
  visit = history.state?.visit ?? Math.random();
  history.replaceState({ visit }, "", hrefWith({ token: null }));
  refresh();
}

let typing;

document.addEventListener("input", ({ target: { dataset, value } }) => {
  if (!dataset.resets) return;
  clearTimeout(typing);
  // What is typed takes the place of this address, so that Back does not undo it letter by letter.
  history.replaceState(history.state, "", hrefWith({ [dataset.key]: value, [dataset.resets]: null }));
  typing = setTimeout(refresh, TYPING_MS);
});

document.addEventListener("click", ({ target }) => {
  const request = target.closest("[data-request]")?.dataset.request;
  if (request) ask(session, JSON.parse(request));
  const paged = target.closest(".pager a")?.closest("section");
  if (paged?.getBoundingClientRect().top < 0) paged.scrollIntoView();
  if (target.id === "skip") byId("title")?.focus();
  if (target.id === "sign-out") {
    token.forget();
    location.reload();
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, dialog")) return;
  event.preventDefault();
  byId("find").focus();
  byId("find").select();
});

byId("find").form.onsubmit = (event) => {
  event.preventDefault();
  drawn.key = null;
  location.hash = href({ find: byId("find").value.trim() });
};

history.scrollRestoration = "manual";
addEventListener("hashchange", followAddress);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", refresh);
followAddress();
