// The header, the totals, pauses, clusters with their zones, and the gauges.

import { token } from "./api.js";
import { askButton } from "./ask.js";
import { byId, count, fill, h, moment, number, pill } from "./dom.js";

const SHOWN = { zones: 12, gauges: 6 };
const MODE_TONES = { observe: "quiet", approve: "ask", enforce: "good" };

export function showSession({ session, status, view, choose }) {
  document.title = `Salve · ${session.fleet}`;
  fill(
    byId("identity"),
    h("span.soft", `fleet ${session.fleet}`),
    pill(MODE_TONES[status.mode], `${status.mode} mode`),
    session.role !== "leader" && pill("bad", `${session.role}: not the leader`),
    session.simulated && pill("waiting", "simulated fleet"),
    view.cluster &&
      h("button", { onclick: () => choose({ cluster: null, offset: null }) }, `${view.cluster} ✕`),
  );
  const [scope, name] = view.cluster
    ? [{ cluster: view.cluster }, view.cluster]
    : [{ all: true }, "the fleet"];
  const signOut = () => {
    token.forget();
    location.reload();
  };
  fill(
    byId("account"),
    h("span.soft", `${moment(status.time)} · record ${number(session.seq)}`),
    pill("quiet", [session.holder, session.access === "read" && "read-only"].filter(Boolean).join(", ")),
    askButton(session, {
      route: "pause",
      body: { scope },
      label: `Pause ${name}`,
      title: `Pause ${name}`,
      lasts: true,
    }),
    session.holder && h("button", { onclick: signOut }, "Sign out"),
  );
}

export function showFleet(page) {
  const { clusters, pauses, pools, budgets } = page.status;
  fill(byId("totals"), totals(page.status));
  fill(
    byId("pauses"),
    pauses.items.map((pause) => pauseBanner(page.session, pause)),
    more(pauses, "pause", "p.banner.waiting"),
  );
  fill(
    byId("clusters"),
    clusters.items.map((cluster) => clusterRow(page, cluster)),
    clusters.total === 0 && h("p.row.soft", "No cluster has reported yet."),
    more(clusters, "cluster"),
  );
  const gauges = [...budgets.items.map(budgetGauge), ...pools.items.map(poolGauge)].sort(
    (a, b) => fullness(b) - fullness(a),
  );
  const shown = { items: gauges.slice(0, SHOWN.gauges), total: budgets.total + pools.total };
  fill(
    byId("gauges"),
    shown.items.map(gaugeRow),
    shown.total === 0 && h("p.row.soft", "No machine policy or budget is in force."),
    more(shown, "gauge"),
  );
}

function more({ total, items }, noun, selector = "p.row.soft") {
  return total > items.length && h(selector, `And ${count(total - items.length, `more ${noun}`)}.`);
}

function totals(status) {
  const { totals: all, clusters } = status;
  const tile = (tone, figure, label, isNews = figure > 0) =>
    h(`div.total.${isNews ? tone : "plain"}`, h("strong", number(figure)), h("span.soft", label));
  return [
    tile(
      "bad",
      clusters.total,
      `${clusters.total === 1 ? "cluster" : "clusters"}, ${number(all.staleClusters)} stale`,
      all.staleClusters > 0,
    ),
    tile("plain", all.nodes, `nodes, ${number(all.nodesNotReady)} not ready`),
    tile(
      "plain",
      all.databases,
      `${all.databases === 1 ? "database" : "databases"}, ${count(all.pods, "pod")}`,
    ),
    tile("active", all.acting, status.mode === "observe" ? "would be repaired" : "acted on"),
    tile("waiting", all.held, "held by a guard"),
    tile("ask", all.awaitingApproval, "awaiting approval"),
    tile("bad", all.escalated, "in need of a person"),
  ];
}

function pauseBanner(session, { scope, actor, reason, until, resume }) {
  return h(
    "div.banner.waiting",
    h(
      "span",
      h("b", `Paused: ${scope}`),
      `, by ${actor ?? "kubectl"}${until ? ` until ${moment(until)}` : ""}: ${reason}`,
    ),
    resume &&
      askButton(session, {
        route: "resume",
        body: { scope: resume },
        label: "Resume",
        title: `Resume ${scope}`,
      }),
  );
}

function clusterRow({ choose }, cluster) {
  const { name, fresh, staleSince, noExecutorSince, problems, nodes, incidents, zones } = cluster;
  const state = fresh
    ? pill(incidents ? "waiting" : "good", count(incidents, "incident"))
    : pill("bad", "stale");
  const worstZones = zones.toSorted((a, b) => b.nodesNotReady - a.nodesNotReady).slice(0, SHOWN.zones);
  const zoneTone = (zone) =>
    zone.nodesNotReady === 0 ? "good" : zone.nodesNotReady * 2 < zone.nodes ? "waiting" : "bad";
  const zoneTile = (zone) =>
    h(
      `span.zone.${fresh ? zoneTone(zone) : "quiet"}`,
      { title: `${zone.name}: ${zone.nodesNotReady} of ${zone.nodes} nodes are not ready` },
      h("span.clip.soft", zone.name || "no zone"),
      h("b", `${number(zone.nodes - zone.nodesNotReady)}/${number(zone.nodes)}`),
    );
  return h(
    "button.row.cluster",
    { onclick: () => choose({ cluster: name, offset: null, incident: null }) },
    h("span.line", h("b.clip", name), h("span.soft", count(nodes, "node")), h("span.end", state)),
    staleSince && !fresh && h("span.soft.clip", `since ${moment(staleSince)}`),
    noExecutorSince && h("span.line.refusal", `No executor since ${moment(noExecutorSince)}`),
    problems.map((problem) => h("span.line.refusal", problem)),
    h("span.zones", zones.filter((zone) => worstZones.includes(zone)).map(zoneTile)),
  );
}

const fullness = ({ used, limit }) => (limit === 0 ? 1 + used : used / limit);

function budgetGauge({ cluster, name, unavailable, limit }) {
  const isSpent = unavailable >= limit;
  const where = cluster === "_fleet" ? "fleet" : cluster;
  return {
    name,
    used: unavailable,
    limit,
    tone: isSpent ? "waiting" : "good",
    note: `${where} · budget${isSpent ? " spent" : ""}`,
  };
}

function poolGauge({ cluster, name, unhealthy, total, limit, open, coolingUntil }) {
  const [tone, state] = open
    ? coolingUntil
      ? ["waiting", "cooling down"]
      : ["good", `pool of ${number(total)}`]
    : ["bad", "short-circuited"];
  return { name, used: unhealthy, limit, tone, note: `${cluster} · ${state}` };
}

function gaugeRow(gauge) {
  const bar = h("div");
  bar.style.width = `${Math.min(fullness(gauge), 1) * 100}%`;
  return h(
    `div.row.gauge.${gauge.tone}`,
    h(
      "div.line",
      h("b.clip", gauge.name),
      h("span.end.soft", `${number(gauge.used)} of ${number(gauge.limit)} allowed`),
    ),
    h("div.meter", bar),
    h("span.soft.clip", gauge.note),
  );
}
