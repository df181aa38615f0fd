// Keeps the page current. The planner pages and sorts, so the work here does not grow with the fleet.

import { get, getLines, token } from "./api.js";
import { signIn } from "./ask.js";
import { showDetail } from "./detail.js";
import { byId } from "./dom.js";
import { showFleet, showSession } from "./fleet.js";
import { PAGE, showApprovals, showIncidents, showLatest } from "./incidents.js";

const POLL_MS = 1500;
/** Ages and expiries move on while the journal stands still. */
const REDRAW_MS = 20_000;
const SHOWN = { clusters: 12, approvals: 5, decisions: 8 };
/** How far back to look for one cluster's latest decisions, which may be none. */
const RECORDS_SEARCHED = 20_000;

/** What the person has chosen. It lives in the address, so a view can be linked to. */
const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let wantsDetail = false;

function choose(change) {
  wantsDetail ||= Boolean(change.incident);
  const chosen = Object.entries({ ...view(), ...change }).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
  refresh();
}

let drawn = { key: null, at: 0 };
let latest = 0;
let timer;

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  const isLatest = () => mine === latest;
  try {
    await draw(isLatest);
    if (isLatest()) showTrouble(null);
    if (isLatest() && wantsDetail) revealDetail();
  } catch (error) {
    if (isLatest() && error.status === 401) signIn(error.message);
    if (isLatest())
      showTrouble(`Not up to date: ${error.status ? error.message : "the planner does not answer"}.`);
  }
  if (isLatest() && !document.hidden) timer = setTimeout(refresh, POLL_MS);
}

async function draw(isLatest) {
  const session = await get("session");
  const key = JSON.stringify([session, location.hash]);
  if (key === drawn.key && Date.now() - drawn.at < REDRAW_MS) return;
  const { cluster, search, offset, incident } = view();
  const [status, incidents, approvals, decisions] = await Promise.all([
    get("status", { cluster, limit: SHOWN.clusters }),
    get("incidents", { cluster, search, offset, limit: PAGE }),
    get("incidents", { cluster, guard: "approval", limit: SHOWN.approvals }),
    getLines("decisions", {
      cluster,
      last: SHOWN.decisions,
      after: cluster && Math.max(session.seq - RECORDS_SEARCHED, 0),
    }),
  ]);
  const chosen = incident ?? incidents.items[0]?.decision.incident;
  const [explanation] = chosen ? await get("explain", { target: chosen }).catch(noneIfUnknown) : [];
  if (!isLatest()) return;
  const page = { session, status, view: { ...view(), incident: chosen }, choose };
  showSession(page);
  showFleet(page);
  showApprovals(page, approvals);
  showIncidents(page, incidents);
  showLatest(page, decisions);
  showDetail(page, explanation);
  drawn = { key, at: Date.now() };
}

/** On a narrow screen it lies below the lists, where a tap or an alert's link would seem to do nothing. */
function revealDetail() {
  wantsDetail = false;
  const { top } = byId("detail").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("detail").scrollIntoView();
}

function noneIfUnknown(error) {
  if (error.status === 404) return [];
  throw error;
}

function showTrouble(text) {
  Object.assign(byId("trouble"), { hidden: !text, textContent: text });
  document.body.classList.toggle("out-of-date", Boolean(text));
}

function followAddress() {
  if (view().token) token.set(view().token);
  byId("search").value = view().search ?? "";
  choose({ token: null, incident: view().incident });
}

let typing;
byId("search").oninput = ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => choose({ search: target.value.trim(), offset: null }), 200);
};
addEventListener("hashchange", followAddress);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", refresh);
followAddress();
