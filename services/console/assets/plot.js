// Repairs over time.

import { address, hrefWith } from "./address.js";
import { get } from "./api.js";
import { legend } from "./clusters.js";
import { h } from "./dom.js";
import { section } from "./list.js";
import { moment, number } from "./words.js";

const SPANS = { "1h": 3600, "24h": 86_400, "7d": 7 * 86_400, "30d": 30 * 86_400 };
const SERIES = [
  ["repairs", "active", "repairs begun"],
  ["dryRuns", "quiet", "dry runs"],
  ["held", "waiting", "held"],
  ["escalated", "bad", "escalated"],
];
/** The planner reads its journal for each plot, so one is kept this long. */
const KEPT_MS = 10_000;

let kept = {};

async function activity(cluster, chosen, now) {
  const key = JSON.stringify([cluster, chosen]);
  if (kept.key === key && Date.now() - kept.at < KEPT_MS) return kept;
  const read = async (span) => ({ span, ...(await get("activity", { cluster, seconds: SPANS[span] })) });
  const found = await read(chosen ?? "24h");
  const isYoung = !chosen && Date.parse(now) - Date.parse(found.countedSince) < SPANS["1h"] * 1000;
  kept = { key, at: Date.now(), ...(isYoung ? await read("1h") : found) };
  return kept;
}

export async function plot({ cluster, status }) {
  const chosen = Object.keys(SPANS).find((span) => span === address().span);
  const { span, periods, countedSince } = await activity(cluster, chosen, status.time);
  const height = (period) => SERIES.reduce((sum, [field]) => sum + period[field], 0);
  const highest = Math.max(...periods.map(height), 1);
  const sums = SERIES.map(([field, tone, name]) => {
    const sum = periods.reduce((sum, period) => sum + period[field], 0);
    return (sum > 0 || field !== "dryRuns") && [tone, `${name}: ${number(sum)}`];
  }).filter(Boolean);
  const column = (period) => {
    const parts = SERIES.filter(([field]) => period[field] > 0);
    const counts = parts.map(([field, , name]) => `${name}: ${period[field]}`).join(", ");
    const part = ([field, tone]) =>
      h(`span.${tone}`, { style: `height: ${(period[field] / highest) * 100}%` });
    return h("div", { title: `From ${moment(period.from)}: ${counts || "nothing"}` }, parts.map(part));
  };
  const choice = (name) =>
    h("a", { href: hrefWith({ span: name }), "aria-current": name === span, "data-key": name }, name);
  return section(
    "plot",
    "Repairs over time",
    h("div.choices", Object.keys(SPANS).map(choice)),
    h(
      "div.plot",
      { role: "img", "aria-label": `In ${span}: ${sums.map(([, text]) => text).join(", ")}` },
      h("div.scale.soft", h("span", number(highest)), h("span", "0")),
      h("div.bars", periods.map(column)),
      h("div.line.soft.axis", moment(periods[0].from), h("span.end", moment(status.time))),
    ),
    legend(sums),
    countedSince && h("p.legend", `Counted since ${moment(countedSince)}.`),
  );
}
