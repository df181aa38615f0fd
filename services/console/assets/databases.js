// Databases: their members, and how much each can still lose.

import { href, link, nodePlace, targetPlace } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { list, pageOf, row, titleLine } from "./list.js";
import { count, facts, number, pill, prose, qualified } from "./words.js";

const MEMBERS_A_PAGE = 25;
const SETS_A_PAGE = 10;
const KINDS = [
  "MongoDBReplicaSet",
  "FoundationDBCluster",
  "DatabasePolicy",
  "SafetyCheck",
  "ClusterSafetyCheck",
];

export async function databaseList(cluster, limit, empty, draw = databaseRow) {
  const wanted = pageOf("databases", limit);
  const found = await get("databases", { cluster, ...wanted });
  const settings = { id: "databases", title: "Databases", limit, empty, row: draw };
  return (found.total > 0 || wanted.search || empty) && list(settings, found);
}

function margin({ canLose, unit }) {
  if (canLose === null) return pill("bad", "margin unknown");
  return canLose === 0
    ? pill("bad", `can lose no ${unit}`)
    : pill("good", `can lose ${count(canLose, unit)}`);
}

export function briefDatabaseRow(database, ...details) {
  const { cluster, target, members, unavailable } = database;
  const place = targetPlace(cluster, target);
  const available = `${number(members.total - unavailable)}/${number(members.total)} available`;
  const name = link(place, h("b", qualified(target)));
  return row(href(place), titleLine(name, facts(cluster, target.kind, available), margin(database)), details);
}

export function databaseRow(database) {
  const { cluster, target, members, message } = database;
  const place = targetPlace(cluster, target);
  const chip = ({ name, state, available, target }) =>
    h(
      `${target ? "a" : "span"}.node.named.${available ? "good.calm" : "bad.notable"}`,
      { href: target && href({ cluster, target }), "data-key": name },
      h("span.clip", name),
      h("small.clip", state),
    );
  const unshown = members.total - members.items.length;
  return briefDatabaseRow(
    database,
    h("p.soft", prose(message)),
    h("div.nodes", members.items.map(chip), unshown > 0 && link(place, `${number(unshown)} more`)),
  );
}

/** For the page of a target that is a database, or whose replica sets are. */
export async function membersOf(cluster, target) {
  if (target.kind === "PerconaServerMongoDB") {
    const query = { ...pageOf("sets", SETS_A_PAGE), cluster, search: `/${qualified(target)}-` };
    const settings = { id: "sets", title: "Replica sets", limit: SETS_A_PAGE, empty: "None has a pod." };
    return list({ ...settings, row: databaseRow, isFixed: true }, await get("databases", query));
  }
  if (!KINDS.includes(target.kind)) return null;
  const query = { ...targetPlace(cluster, target), ...pageOf("members", MEMBERS_A_PAGE) };
  const [database] = (await get("databases", query)).items;
  if (!database) return null;
  const memberRow = ({ name, target, node, state, available }) =>
    row(
      name,
      h(
        "div.line",
        target ? link({ cluster, target }, h("b", name)) : h("b", name),
        node && h("span.soft", "on ", link(nodePlace(cluster, node), node)),
        h("span.end", pill(available ? "good" : "bad", state)),
      ),
    );
  const note = h("p.row", margin(database), " ", prose(database.message));
  const settings = { id: "members", title: "Members", limit: MEMBERS_A_PAGE, empty: "It has none." };
  return list({ ...settings, row: memberRow, note }, database.members);
}
