// The first page, one cluster's page, and the pages that are lists of the whole fleet.

import { href } from "../address.js";
import { askButton } from "../ask.js";
import * as brakes from "../brakes.js";
import { campaignRow } from "../campaigns.js";
import { clusterList, clusterMap, clusterPills, clusterTroubles } from "../clusters.js";
import { briefDatabaseRow, databaseList } from "../databases.js";
import { h } from "../dom.js";
import { incidentList } from "../incidents.js";
import { columns, heading, statusList } from "../list.js";
import { plot } from "../plot.js";
import { count, facts, number } from "../words.js";

/** Rows of a list: beside others, and as a page's main one. */
export const ROWS = { few: 5, some: 12, many: 25 };

const all = (...parts) => Promise.all(parts);

const campaignsUnderWay = (page) =>
  statusList(page, { id: "campaigns", title: "Campaigns under way", limit: ROWS.few, row: campaignRow });

function totals({ totals, clusters, mode }) {
  const tile = (tone, figure, label, view, isNews = figure > 0) =>
    h(`a.total.${isNews ? tone : "plain"}`, { href: href({ view }) }, h("strong", number(figure)), label);
  const { staleClusters: stale, nodesNotReady: down } = totals;
  return h(
    "div",
    { id: "totals" },
    tile("bad", totals.escalated, "in need of a person", "incidents"),
    tile("ask", totals.awaitingApproval, "awaiting approval", "incidents"),
    tile("active", totals.acting, mode === "observe" ? "would be repaired" : "being repaired", "incidents"),
    tile("waiting", totals.held, "held by a guard", "incidents"),
    tile(
      "bad",
      clusters.total,
      `cluster${clusters.total === 1 ? "" : "s"}, ${number(stale)} stale`,
      "clusters",
      stale > 0,
    ),
    tile("plain", totals.nodes, `nodes, ${number(down)} not ready`, "clusters"),
  );
}

export async function overview(page) {
  const sides = await all(
    all(brakes.pauseList(page, 3), incidentList(page, ROWS.some)),
    all(
      plot(page),
      clusterList(page, ROWS.few),
      campaignsUnderWay(page),
      databaseList(undefined, ROWS.few, null, briefDatabaseRow),
      brakes.reservationList(page, ROWS.few),
    ),
  );
  return [
    h("h1.unseen", { id: "title", tabindex: "-1" }, "Overview"),
    totals(page.status),
    columns(...sides),
  ];
}

export async function cluster(page) {
  const { session, status } = page;
  const [shown] = status.clusters.items;
  const { name, nodes, machines, pods, watcher, fresh } = shown;
  const title = `Drop ${name}, which has left the fleet`;
  const forget = { route: "forget", body: { cluster: name }, label: "Forget", title };
  const sides = await all(
    all(
      brakes.pauseList(page, 3),
      incidentList(page, ROWS.some),
      clusterMap(shown),
      databaseList(name, ROWS.few),
    ),
    all(
      plot(page),
      brakes.poolList(page, ROWS.few, "No machine policy is in force."),
      brakes.budgetList(page, ROWS.few),
      campaignsUnderWay(page),
      brakes.reservationList(page, ROWS.few),
      brakes.refusalList(page, ROWS.few),
    ),
  );
  return [
    heading(
      name,
      clusterPills(shown),
      h(
        "div.buttons.end",
        h("a.button", { href: href({ view: "journal", cluster: name }) }, "Journal"),
        !fresh && askButton(session, forget),
        brakes.pauseButton(session, name),
      ),
      h(
        "p.soft",
        facts(count(nodes, "node"), count(machines, "machine"), count(pods, "pod"), `watcher ${watcher}`),
      ),
      clusterTroubles(shown),
    ),
    columns(...sides),
  ];
}

export const incidents = (page) =>
  all(heading("Incidents"), incidentList(page, ROWS.many), brakes.removalList(page, ROWS.few));

export const clusters = (page) => all(heading("Clusters"), clusterList(page, ROWS.many));

export const databases = (page) =>
  all(
    heading("Databases"),
    databaseList(page.cluster, ROWS.some, "Salve sees no database and no SafetyCheck."),
  );

export async function reservations(page) {
  const sides = await all(
    brakes.reservationList(page, ROWS.many, "Nothing is reserved."),
    brakes.refusalList(page, ROWS.many, "The gate is refusing nobody."),
  );
  return [heading("Reservations"), columns(...sides)];
}

export async function limits(page) {
  const [pauses, ...sides] = await all(
    brakes.pauseList(page, ROWS.some, "Nothing is paused."),
    brakes.poolList(page, ROWS.some, "No machine policy is in force."),
    brakes.budgetList(page, ROWS.some, "No budget is in force."),
  );
  return [heading("Pauses and limits"), pauses, columns(...sides)];
}
