// Every campaign that is kept, and one campaign with its nodes.

import { link, nodePlace } from "../address.js";
import { get } from "../api.js";
import { askButton } from "../ask.js";
import { campaignPill, campaignRow, progress } from "../campaigns.js";
import { h } from "../dom.js";
import { heading, list, localList, pageOf, row, section } from "../list.js";
import { facts, moment, pill, prose, when } from "../words.js";

const ROWS = 25;
const NODE_TONES = { failed: "bad", working: "active", done: "good" };
const STEERING = [
  ["pause", "Pause", ["running"]],
  ["resume", "Resume", ["paused", "stopped"]],
  ["cancel", "Cancel campaign", ["running", "paused", "stopped"]],
];

export async function campaigns() {
  const empty = prose("There is none. `salve maintain start` begins one.");
  const settings = { id: "campaigns", title: "Under way, and the latest that ended", limit: ROWS, empty };
  const textOf = ({ name, action, actor, reason, state }) => facts(name, action, actor, reason, state);
  return [heading("Campaigns"), localList({ ...settings, row: campaignRow }, await get("campaigns"), textOf)];
}

export async function campaign({ session, here }) {
  // One more than a page shows whether there is another.
  const [found] = await get("campaigns", { name: here.campaign, ...pageOf("nodes", ROWS + 1) });
  const { name, state, action, selector, clusters, actor, reason, started, nodes } = found;
  const buttons = STEERING.filter(([, , states]) => states.includes(state)).map(([verb, label]) =>
    askButton(session, { route: `${verb}-campaign`, body: { name }, label, title: `${label}: ${name}` }),
  );
  const where = `${action} where ${selector || "any labels"}, in ${clusters.join(", ") || "every cluster"}`;
  return [
    heading(
      name,
      campaignPill(found),
      h("div.buttons.end", buttons),
      h("p.soft", `${where} · started by ${actor} at ${moment(started)}: ${reason}`),
    ),
    section("progress", "Progress", null, h("div.row", progress(found))),
    list(
      { id: "nodes", title: "Nodes", limit: ROWS, empty: "It selects no Node.", row: nodeRow },
      { items: nodes.slice(0, ROWS), more: nodes.length > ROWS },
    ),
  ];
}

function nodeRow({ cluster, node, zone, state, began, ended, replacement, message }) {
  return row(
    `${cluster} ${node}`,
    h(
      "div.line",
      link(nodePlace(cluster, node), h("b", node)),
      h("span.soft", facts(cluster, zone)),
      replacement && h("span.soft", "replaced by ", link({ cluster, target: replacement }, replacement)),
      h(
        "span.end.buttons",
        (ended ?? began) && when(ended ?? began),
        pill(NODE_TONES[state] ?? "quiet", state),
      ),
    ),
    message && h("p.soft", prose(message)),
  );
}
