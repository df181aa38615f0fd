// One target or incident: how it stands now, what to do, each guard, and what has happened to it.

import { link, targetPlace } from "../address.js";
import { get } from "../api.js";
import { pauseList } from "../brakes.js";
import { membersOf } from "../databases.js";
import { h } from "../dom.js";
import { offerButtons } from "../incidents.js";
import { columns, heading, localList, row, section } from "../list.js";
import * as words from "../words.js";

const { moment, pill, prose, qualified, toneOf, verdictOf, when } = words;

const ROWS = { timeline: 25, history: 10, pauses: 3 };
const STATE_TONES = { healthy: "good", unseen: "bad", gone: "quiet" };
const OUTCOME_TONES = { done: "good", unfinished: "active", refused: "waiting" };
const RELATIONS = {
  replacement: "Replaced by",
  predecessor: "In the place of",
  node: "Runs on",
  owner: "Belongs to",
  database: "Held for the sake of",
  blocker: "Waits for the repair of",
  held: "Has held longest",
};

export async function target(page) {
  const { incident, target, cluster } = page.here;
  const found = await get("explain", { target: incident ?? target, cluster: !incident && cluster });
  // A pod or a Node may have an incident at the gate beside its own.
  const shown =
    [hasIncident, isAboveStatefulSet, isThere].map((fits) => found.find(fits)).find(Boolean) ?? found[0];
  const others = found.filter((other) => other !== shown);
  const isOpen = shown.now.state === "incident" && shown.timeline.at(-1)?.verdict !== "resolve";
  return [
    title(shown, isOpen),
    columns(
      [
        present(page, shown, isOpen),
        await pauses(page, shown),
        await membersOf(shown.cluster, shown.target),
        timeline(shown),
      ],
      [isOpen && guards(shown), history(shown), namesakes(others)],
    ),
  ];
}

const hasIncident = ({ now }) => now.state === "incident";
const isThere = ({ now }) => now.state !== "gone";
/** A database and the StatefulSet that runs it often share a name. */
const isAboveStatefulSet = (found) => isThere(found) && found.target.kind !== "StatefulSet";

/** The pauses that may be what holds it, beside it and with their buttons. */
async function pauses({ session }, { cluster, now }) {
  if (now.reason?.guard !== "paused" || cluster === "_fleet") return null;
  return pauseList(
    { session, cluster, status: await get("status", { cluster, limit: ROWS.pauses }) },
    ROWS.pauses,
  );
}

function standing({ decision, timeline, now }, isOpen) {
  if (isOpen) return words.standingOf(timeline.at(-1) ?? decision, now);
  return [STATE_TONES[now.state] ?? "waiting", now.state === "incident" ? "has a later incident" : now.state];
}

function title(explanation, isOpen) {
  const { cluster, target, now } = explanation;
  return heading(
    qualified(target),
    pill(...standing(explanation, isOpen)),
    h(
      "p.soft",
      `${target.kind} in `,
      cluster === "_fleet" ? "the fleet" : link({ cluster }, cluster),
      now.policy && ` · policy ${now.policy}`,
      now.state !== "gone" && ` · ${now.mode} mode`,
    ),
  );
}

function present({ session }, explanation, isOpen) {
  const { cluster, target, decision, now, related } = explanation;
  const latest = explanation.timeline.at(-1) ?? decision;
  const [tone] = standing(explanation, isOpen);
  const fact = (name, ...text) => h("div.fact", { "data-key": name }, h("dt", name), h("dd", text));
  const isHeld = isOpen && now.reason?.guard;
  const during = [
    fact("What is wrong", h("b", latest?.finding), now.fault && [": ", prose(now.fault)]),
    isHeld && fact(latest.action ? `Why ${latest.action} waits` : "Why it waits", prose(now.reason.message)),
    !isHeld && latest?.verdict !== "hold" && fact("What Salve says", prose(withoutFault(now, latest))),
    !isHeld && fact("How it stands", prose(now.message)),
  ];
  const otherwise = [
    fact("How it stands", prose(now.message)),
    now.state === "incident" &&
      fact("Since then", link(targetPlace(cluster, target), "Open its present incident")),
    latest &&
      fact(
        "This incident",
        h("b", latest.finding),
        ` ended at ${moment(latest.time)}. `,
        prose(latest.message),
      ),
  ];
  const relative = ({ relation, cluster, target }) =>
    fact(
      RELATIONS[relation] ?? relation,
      link(targetPlace(cluster, target), `${target.kind} ${qualified(target)}`),
    );
  const buttons = isOpen || now.state !== "incident" ? offerButtons(session, now, latest) : [];
  return section(
    "now",
    `As of ${moment(now.time)}`,
    null,
    h(
      `dl.row.marked.${tone}`,
      isOpen ? during : otherwise,
      related.map(relative),
      now.advice && fact("What to do", prose(now.advice)),
      now.nextCheck && fact("Next look", `by ${moment(now.nextCheck)}`),
    ),
    buttons.length > 0 && h("div.row.buttons", { "data-key": "buttons" }, buttons),
  );
}

/** A decision's message opens with the fault, which has its own line here. */
function withoutFault({ reason, fault }, decision) {
  const message = reason?.message ?? decision?.message ?? "";
  return (fault && message.startsWith(fault) && message.slice(fault.length).trim()) || message;
}

function guards({ guards, now }) {
  const line = ({ guard, state, numbers }) => {
    const [tone, mark, text] = {
      passed: ["good", "✓", words.guardSays(guard, true)],
      held: ["waiting", "■", words.guardSays(guard, false)],
      overridden: ["ask", "!", `${words.guardSays(guard, false)}, and a person overrode it`],
    }[state] ?? ["quiet", "·", "Not asked"];
    return h(
      `li.line.${tone}`,
      h("span.mark", { "aria-hidden": true }, mark),
      h("span", h("b", text), " ", h("small.figures", words.figures(numbers))),
      h("span.end.soft", guard),
    );
  };
  const title = now.reason?.guard ? "Guards, in order" : "Guards, when last asked";
  return guards.length > 0 && section("guards", title, null, h("ol.row.guards", guards.map(line)));
}

function timeline({ cluster, target, timeline: decisions, evidence, commands, requests, decision }) {
  const isRequest = ({ seq }) => requests.some((request) => request.seq === seq);
  const outcomes = commands.map(({ outcome }) => outcome).filter(Boolean);
  const entry = ({ seq, time }, tone, title, text) => ({ seq, time, tone, title, text });
  const entries = [
    ...evidence.filter((it) => !isRequest(it)).map((it) => entry(it, "quiet", "observed", prose(it.summary))),
    ...requests.map((it) => entry(it, "ask", prose(it.summary), it.reason)),
    ...decisions.map((it) => entry(it, toneOf(it), words.facts(verdictOf(it), it.actor), prose(it.message))),
    ...outcomes.map((it) =>
      entry(it, OUTCOME_TONES[it.result] ?? "bad", `${it.action}: ${it.result}`, prose(it.message)),
    ),
  ].sort((a, b) => b.seq - a.seq);
  const items = entries.map(({ seq, time, tone, title, text }) =>
    h(`li.${tone}`, { "data-key": seq }, h("div.line", h("b", title), when(time)), h("p", text)),
  );
  const place = { view: "journal", cluster: cluster !== "_fleet" && cluster, about: qualified(target) };
  const everyDecision = link(place, "Every decision on it");
  const body = (shown) => [
    h("ol.row.timeline", shown),
    decision &&
      h("p.row.line.soft", h("code", `salve explain ${decision.incident}`), h("span.end", everyDecision)),
  ];
  const settings = { id: "timeline", title: "Timeline, latest first", limit: ROWS.timeline, body };
  return localList(
    { ...settings, empty: "The journal has nothing on it." },
    items,
    (item) => item.textContent,
  );
}

function history({ history }) {
  const incidentRow = (last) =>
    row(
      last.incident,
      h(
        "div.line",
        link({ incident: last.incident }, h("b", last.finding)),
        pill(toneOf(last), verdictOf(last)),
        when(last.time),
      ),
      h("p.soft", prose(last.message)),
    );
  const settings = { id: "history", title: "Its other incidents", limit: ROWS.history, row: incidentRow };
  return localList(
    { ...settings, empty: "The journal has none." },
    history,
    (it) => `${it.finding} ${it.message}`,
  );
}

function namesakes(others) {
  const otherRow = ({ cluster, target, decision, now }) => {
    const place = decision ? { incident: decision.incident } : targetPlace(cluster, target);
    const name = link(place, h("b", `${target.kind} ${qualified(target)}`));
    return row(
      JSON.stringify(place),
      h("div.line", name, h("span.soft", words.facts(cluster, decision?.finding ?? now.state))),
    );
  };
  const settings = { id: "namesakes", title: "Also by this name", limit: ROWS.history, row: otherRow };
  return others.length > 0 && localList(settings, others, (it) => `${it.cluster} ${qualified(it.target)}`);
}
