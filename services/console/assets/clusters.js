// Clusters, with their modes and zones, and the map of one cluster's nodes.

import { href, link, nodePlace } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { list, pageOf, row, statusList } from "./list.js";
import { count, facts, modePill, moment, number, pill, prose, toneOf, verdictOf } from "./words.js";

const ZONES_IN_A_ROW = 6;
const NODES_ON_A_MAP = 600;
/** Up to this many, each node has its name on the map. */
const NODES_NAMED = 60;

export function clusterList(page, limit) {
  const settings = { id: "clusters", title: "Clusters", limit, empty: "No cluster has reported yet." };
  return statusList(page, { ...settings, row: clusterRow });
}

export function clusterPills({ fresh, paused, needsPerson, incidents, modes }) {
  const byMode = Map.groupBy(Object.keys(modes), (playbook) => modes[playbook]);
  return [
    !fresh && pill("bad", "stale"),
    needsPerson > 0 && pill("bad", `${number(needsPerson)} ${needsPerson === 1 ? "needs" : "need"} a person`),
    needsPerson === 0 && incidents > 0 && pill("waiting", count(incidents, "incident")),
    paused && pill("waiting", "paused"),
    [...byMode].map(([mode, playbooks]) => modePill(mode, byMode.size > 1 ? playbooks.join(", ") : "mode")),
  ];
}

export function clusterTroubles({ fresh, staleSince, noExecutorSince, problems }) {
  const troubles = [
    !fresh && staleSince && `Not seen since ${moment(staleSince)}.`,
    noExecutorSince && `No executor since ${moment(noExecutorSince)}.`,
    ...problems,
  ];
  return troubles.filter(Boolean).map((trouble) => h("p.refusal", prose(trouble)));
}

export function clusterRow(cluster) {
  const { name, zones, fresh } = cluster;
  const worst = zones.toSorted((a, b) => b.nodesNotReady - a.nodesNotReady).slice(0, ZONES_IN_A_ROW);
  const tile = (zone) =>
    h(
      `span.zone.${fresh ? zoneTone(zone) : "quiet"}`,
      h("span.clip.soft", zone.name || "no zone"),
      h("b", readiness(zone)),
    );
  const item = row(
    name,
    h("div.line", link({ cluster: name }, h("b", name)), h("span.end.buttons", clusterPills(cluster))),
    clusterTroubles(cluster),
    h(
      "div.zones",
      zones.filter((zone) => worst.includes(zone)).map(tile),
      zones.length > worst.length && link({ cluster: name }, `${zones.length - worst.length} more`),
    ),
  );
  item.classList.add("cluster");
  return item;
}

const readiness = ({ nodes, nodesNotReady }) => `${number(nodes - nodesNotReady)}/${number(nodes)} ready`;

function zoneTone({ nodes, nodesNotReady }) {
  return nodesNotReady === 0 ? "good" : nodesNotReady * 2 < nodes ? "waiting" : "bad";
}

export async function clusterMap(cluster) {
  const nodes = await get("nodes", { cluster: cluster.name, ...pageOf("map", NODES_ON_A_MAP) });
  const key = [
    ["good", "ready"],
    ["active", "being repaired, reserved or cordoned"],
    ["waiting", "held"],
    ["ask", "needs approval"],
    ["bad", "not ready, or needs a person"],
  ];
  const body = (items) => {
    const byZone = Map.groupBy(items, (node) => node.zone);
    const zone = (zone) =>
      h(
        "div.map-zone",
        { "data-key": zone.name },
        h("h3.line", zone.name || "no zone", h("span.end.soft", readiness(zone))),
        h("div.nodes", byZone.get(zone.name).map(nodeTile(cluster, items.length <= NODES_NAMED))),
      );
    const zones = cluster.zones.filter(({ name }) => byZone.has(name));
    return [h("div.map", zones.map(zone)), legend(key)];
  };
  return list(
    { id: "map", title: "Nodes by zone", limit: NODES_ON_A_MAP, empty: "It has no Node.", body },
    nodes,
  );
}

export const legend = (entries) =>
  h(
    "p.legend",
    entries.map(([tone, text]) => h(`span.${tone}`, text)),
  );

const nodeTile = (cluster, isNamed) => (node) => {
  const { name, ready, cordoned, reserved, verdict } = node;
  const step = verdict && verdictOf({ ...node, action: "being repaired" });
  const state = facts(!ready && "not ready", cordoned && "cordoned", reserved && "reserved", step);
  const tone = verdict ? toneOf(node) : reserved || (ready && cordoned) ? "active" : ready ? "good" : "bad";
  const label = `${name}: ${state || "ready"}`;
  // Hundreds of healthy squares would be as many stops for a keyboard. The filter reaches each.
  const tabindex = !isNamed && !state && "-1";
  return h(
    `a.node.${cluster.fresh ? tone : "quiet"}.${isNamed ? "named" : "square"}.${state ? "notable" : "calm"}`,
    {
      href: href(nodePlace(cluster.name, name)),
      title: label,
      "aria-label": label,
      tabindex,
      "data-key": name,
    },
    isNamed && [h("span.clip", name), state && h("small.clip", step || state)],
  );
};
