// What surrounds every view: who is signed in, the fleet's mode, the tabs, and word that the page is out of date.

import { href } from "./address.js";
import { pauseButton } from "./brakes.js";
import { byId, fill, h } from "./dom.js";
import { facts, modePill, moment, number, pill, prose } from "./words.js";

const TABS = [
  [undefined, "Overview"],
  ["incidents", "Incidents"],
  ["clusters", "Clusters"],
  ["databases", "Databases"],
  ["campaigns", "Campaigns"],
  ["reservations", "Reservations"],
  ["limits", "Pauses and limits"],
  ["journal", "Journal"],
];

export function showFrame({ session, status }, current) {
  const isPaused = status?.pauses.items.some(({ resume }) => resume?.all);
  fill(
    byId("identity"),
    h("span.soft", session.fleet),
    status && modePill(status.mode),
    isPaused && h("a", { href: href({ view: "limits" }) }, pill("waiting", "the fleet is paused")),
    session.role === "follower" && !session.outage && pill("quiet", "standby"),
    session.simulated && pill("waiting", "simulated fleet"),
  );
  const limits = session.clusters && `only ${session.clusters.join(", ")}`;
  fill(
    byId("account"),
    h("span.soft", facts(session.holder, session.access === "read" && "read-only", limits)),
    session.holder && h("button", { type: "button", id: "sign-out" }, "Sign out"),
    !session.clusters && pauseButton(session),
  );
  const tab = ([view, label]) =>
    h("a", { href: href({ view }), "aria-current": view === current && "page" }, label);
  fill(byId("tabs"), TABS.map(tab));
  fill(byId("position"), status && `As of ${moment(status.time)} · journal record ${number(session.seq)}`);
}

export function outageText({ outage }) {
  return outage && `Out of date since ${outage.since}: the planner decides nothing (${outage.cause}).`;
}

export function showTrouble(text) {
  fill(byId("trouble"), text && prose(text));
  document.body.classList.toggle("out-of-date", Boolean(text));
}
