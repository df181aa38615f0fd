// Campaigns, with their progress.

import { link } from "./address.js";
import { h } from "./dom.js";
import { meter, row, titleLine } from "./list.js";
import { count, facts, number, pill, prose } from "./words.js";

const TONES = { running: "active", paused: "waiting", stopped: "bad", finished: "good" };

export const campaignPill = ({ state, failed }) =>
  pill(state === "finished" && failed > 0 ? "waiting" : (TONES[state] ?? "quiet"), state);

export function progress({ total, done, failed, skipped, working, waitsFor }) {
  const others = Object.entries({ "under way": working, failed, skipped }).filter(([, nodes]) => nodes > 0);
  const parts = [
    ["good", done],
    ["bad", failed],
    ["quiet", skipped],
    ["active", working],
  ];
  return [
    meter(total, parts),
    h(
      "p",
      facts(
        `${number(done)} of ${count(total, "node")} done`,
        ...others.map(([what, n]) => `${number(n)} ${what}`),
      ),
    ),
    waitsFor && h("p.soft", prose(waitsFor)),
  ];
}

export function campaignRow(campaign) {
  const { name, action, actor } = campaign;
  return row(
    name,
    titleLine(link({ campaign: name }, h("b", name)), facts(action, `by ${actor}`), campaignPill(campaign)),
    progress(campaign),
  );
}
