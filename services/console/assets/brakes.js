// What slows or stops disruption: pauses, short circuits, budgets, and the gate's reservations and refusals.

import { link, targetPlace } from "./address.js";
import { askButton } from "./ask.js";
import { h } from "./dom.js";
import { meter, row, statusList } from "./list.js";
import { clusterName, facts, moment, number, pill, prose, qualified, when } from "./words.js";

export function pauseButton(session, cluster) {
  const [scope, name] = cluster ? [{ cluster }, cluster] : [{ all: true }, "the fleet"];
  const label = `Pause ${name}`;
  return askButton(session, { route: "pause", body: { scope }, label, title: label, lasts: true });
}

export function pauseList(page, limit, empty) {
  const { session } = page;
  const pauseRow = ({ scope, cluster, actor, reason, until, resume }) => {
    const end = until ? `until ${moment(until)}` : "until it is resumed";
    const request = { route: "resume", body: { scope: resume }, label: "Resume", title: `Resume ${scope}` };
    const item = row(
      `${scope} ${actor}`,
      h(
        "div.beside",
        h(
          "p",
          h("b", `Paused: ${scope}`),
          h("span.soft", ` by ${actor ?? "kubectl"}, ${end}`),
          h("br"),
          reason,
        ),
        resume && (cluster || !session.clusters) && askButton(session, request),
      ),
    );
    item.classList.add("marked", "waiting");
    return item;
  };
  return statusList(page, { id: "pauses", title: "Pauses", limit, empty, row: pauseRow });
}

function gaugeRow({ cluster, kind, name, total, limit }, used, noun, [tone, state]) {
  const bar = meter(total, [[tone, used]]);
  bar.append(h("i", { style: `left: ${Math.min(limit / Math.max(total, 1), 1) * 100}%` }));
  return row(
    `${cluster} ${kind} ${name}`,
    h("div.line", h("b", name), h("span.soft", clusterName(cluster)), h("span.end", pill(tone, state))),
    bar,
    h("p.soft", `${number(used)} of ${number(total)} ${noun}; the limit is ${number(limit)}`),
  );
}

export function poolList(page, limit, empty) {
  const state = ({ open, coolingUntil }) => {
    if (!open) return ["bad", "tripped"];
    return coolingUntil ? ["waiting", `cooling down until ${moment(coolingUntil)}`] : ["good", "clear"];
  };
  const poolRow = (pool) => gaugeRow(pool, pool.unhealthy, "unhealthy", state(pool));
  return statusList(page, { id: "pools", title: "Short circuits", limit, empty, row: poolRow });
}

export function budgetList(page, limit, empty) {
  const state = ({ unavailable, limit }) =>
    unavailable < limit ? ["good", `room for ${number(limit - unavailable)}`] : ["waiting", "spent"];
  const budgetRow = (budget) => gaugeRow(budget, budget.unavailable, "unavailable", state(budget));
  return statusList(page, { id: "budgets", title: "Budgets", limit, empty, row: budgetRow });
}

const targetLine = (place, { cluster, target }, end) =>
  h("div.line", link(place, h("b", qualified(target))), h("span.soft", facts(cluster, target.kind)), end);

export function reservationList(page, limit, empty) {
  const reservationRow = (reservation) => {
    const { cluster, target, holder, reason, since, until } = reservation;
    const body = { cluster, target: `${target.kind}/${qualified(target)}` };
    const title = `End the reservation of ${qualified(target)} in ${cluster}`;
    const end = until ? moment(until) : "it has a healthy successor";
    return row(
      `${cluster} ${body.target}`,
      targetLine(targetPlace(cluster, target), reservation, when(since)),
      h(
        "div.beside",
        h("p", `Reserved by ${holder} until ${end}: ${reason || "an eviction"}`),
        askButton(page.session, { route: "release", body, label: "Release", title }),
      ),
    );
  };
  return statusList(page, { id: "reservations", title: "Reservations", limit, empty, row: reservationRow });
}

export function refusalList(page, limit, empty) {
  const refusalRow = (refusal) =>
    row(
      refusal.incident,
      targetLine({ incident: refusal.incident }, refusal, when(refusal.time)),
      h("p", `Refused to ${refusal.actor ?? "someone"}: `, prose((refusal.reason ?? refusal).message)),
    );
  return statusList(page, {
    id: "refusals",
    title: "Refused, and still asked for",
    limit,
    empty,
    row: refusalRow,
  });
}

export function removalList(page, limit) {
  const removalRow = (removal) =>
    row(
      `${removal.cluster} ${removal.target.name} ${removal.time}`,
      targetLine(targetPlace(removal.cluster, removal.target), removal, when(removal.time)),
      h("p", prose(removal.message)),
    );
  const title = "Removed by others while Salve held";
  return statusList(page, { id: "removedByOthers", title, limit, row: removalRow });
}
