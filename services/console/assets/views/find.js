// Anything by its name.

import { href, link, targetPlace } from "../address.js";
import { get } from "../api.js";
import { campaignRow } from "../campaigns.js";
import { clusterRow } from "../clusters.js";
import { databaseRow } from "../databases.js";
import { fill, h } from "../dom.js";
import { heading, list, pageOf, row, section, turn } from "../list.js";
import { clusterName, facts, qualified } from "../words.js";

const ROWS = { targets: 25, others: 5 };

/** The planner reads a stretch of names for each request, and decides in between. */
async function targets({ here, isCurrent, main }) {
  const query = { search: here.find, cluster: here.cluster };
  const found = await get("targets", { ...query, after: here.after, limit: ROWS.targets });
  while (found.next && found.items.length < ROWS.targets && isCurrent()) {
    fill(
      main,
      heading(`Find “${here.find}”`),
      results(found, h("p.row.soft", { role: "status" }, "Still searching…")),
    );
    const more = await get("targets", {
      ...query,
      after: found.next,
      limit: ROWS.targets - found.items.length,
    });
    Object.assign(found, { next: more.next, items: [...found.items, ...more.items] });
  }
  return found;
}

function results({ exact, items }, foot) {
  const unique = new Map([...exact, ...items].map((it) => [href(targetPlace(it.cluster, it.target)), it]));
  const targetRow = ([key, { cluster, target }]) =>
    row(
      key,
      h(
        "div.line",
        link(targetPlace(cluster, target), h("b", qualified(target))),
        h("span.soft", facts(clusterName(cluster), target.kind)),
      ),
    );
  return section(
    "found",
    "Machines, nodes, workloads and pods",
    null,
    h("ul", [...unique].map(targetRow)),
    foot,
  );
}

export async function find(page) {
  const { find: search, after, cluster } = page.here;
  const named = async (id, title, draw, read) => {
    const found = await read({ ...pageOf(id, ROWS.others), search, cluster });
    return found.total > 0 && list({ id, title, limit: ROWS.others, row: draw, isFixed: true }, found);
  };
  const inStatus = (id) => async (query) => (await get("status", query))[id];
  const [found, ...others] = await Promise.all([
    targets(page),
    named("clusters", "Clusters", clusterRow, inStatus("clusters")),
    named("databases", "Databases", databaseRow, (query) => get("databases", query)),
    named("campaigns", "Campaigns under way", campaignRow, inStatus("campaigns")),
  ]);
  const isEmpty = found.exact.length + found.items.length === 0;
  const end = `${isEmpty && !after ? "None has that in its name" : "That is all"}. One that is gone is found by its whole name.`;
  const foot = h(
    "div.row.pager",
    h("span.soft", found.next ? "There may be more." : end),
    (after || found.next) &&
      h(
        "div.buttons",
        turn("First", after && { after: null }),
        turn("Next", found.next && { after: found.next }),
      ),
  );
  return [heading(`Find “${search}”`), others, results(found, foot)];
}
