// One incident: its current decision, each guard, and its timeline.

import { askButton } from "./ask.js";
import { byId, clock, fill, h, moment, pill, qualified, toneOf, verdictOf } from "./dom.js";
import { answerButtons } from "./incidents.js";

const LONGEST_TIMELINE = 100;

const GUARD_MARKS = {
  passed: ["good", "✓"],
  held: ["waiting", "■"],
  overridden: ["ask", "!"],
  "not-reached": ["quiet", "·"],
};
const OUTCOME_TONES = { done: "good", unfinished: "active", refused: "waiting" };

export function showDetail({ session, view }, explanation) {
  if (!explanation?.decision) {
    const text = view.incident
      ? "The journal holds no such incident."
      : "An incident's guards and timeline appear here.";
    return fill(byId("detail"), h("div.soft", text));
  }
  const { decision, guards, now } = explanation;
  const facts = [decision.target.kind, decision.cluster, decision.policy && `policy ${decision.policy}`];
  const summary = h(
    "div",
    h(
      "div.line",
      h("h2", qualified(decision.target)),
      h("span.end", pill(toneOf(decision), verdictOf(decision))),
    ),
    h("p.soft", facts.filter(Boolean).join(" · ")),
    h(`p.verdict.${toneOf(decision)}`, decision.message),
    h(
      "div.buttons",
      actions(session, explanation),
      now.nextCheck && h("span.soft", `Looks again by ${moment(now.nextCheck)}`),
    ),
  );
  fill(
    byId("detail"),
    summary,
    guards.length > 0 && h("div", h("h3", "Guards, in order"), h("ol.guards", guards.map(guardLine))),
    h("div", h("h3", "Timeline"), timeline(explanation)),
    h("div.soft", h("code", `salve explain ${decision.incident}`)),
  );
}

function actions(session, { decision, commands }) {
  if (decision.verdict === "resolve") return [];
  const name = `${qualified(decision.target)} in ${decision.cluster}`;
  const body = { target: decision.incident };
  const isUnsettled = ({ outcome }) => !outcome || outcome.result === "unknown";
  const isEscalated = decision.verdict === "escalate";
  const buttons = [
    decision.action &&
      askButton(session, {
        route: "pause",
        body: { scope: body },
        label: "Pause",
        title: `Pause ${name}`,
        lasts: true,
      }),
    (decision.guard === "futile" || (isEscalated && decision.action)) &&
      askButton(session, {
        route: "reset",
        body,
        label: "Reset",
        title: `Forget the failed repairs of ${name}`,
      }),
    isEscalated &&
      commands.some(isUnsettled) &&
      askButton(session, {
        route: "release",
        body,
        label: "Release",
        title: `End the repair of ${name} and free its slot`,
      }),
  ];
  return decision.guard === "approval" ? [...buttons, ...answerButtons(session, decision)] : buttons;
}

function guardLine({ guard, state, numbers }) {
  const [tone, mark] = GUARD_MARKS[state] ?? GUARD_MARKS["not-reached"];
  const figures = Object.entries(numbers).map(([name, value]) => `${name} ${value}`);
  return h(
    `li.${tone}`,
    { title: state },
    h("span.mark", { ariaLabel: state, role: "img" }, mark),
    h("span", h("b", guard), " ", h("small", figures.join(", "))),
  );
}

function timeline({ timeline: decisions, evidence, commands }) {
  const outcomes = commands.map(({ outcome }) => outcome).filter(Boolean);
  const entries = [
    ...evidence.map(({ seq, time, summary }) => ({
      seq,
      time,
      tone: "quiet",
      title: "observed",
      text: summary,
    })),
    ...decisions.map((step) => ({
      ...step,
      tone: toneOf(step),
      title: verdictOf(step) + (step.actor ? `, ${step.actor}` : ""),
      text: step.message,
    })),
    ...outcomes.map((end) => ({
      ...end,
      tone: OUTCOME_TONES[end.result] ?? "bad",
      title: `${end.action}: ${end.result}`,
      text: end.message,
    })),
  ].sort((a, b) => a.seq - b.seq);
  const earlier = entries.length - LONGEST_TIMELINE;
  return h(
    "ol.timeline",
    earlier > 0 && h("li.quiet", h("p", `${earlier} earlier entries`)),
    entries
      .slice(-LONGEST_TIMELINE)
      .map(({ time, tone, title, text }) =>
        h(`li.${tone}`, h("div.line", h("b", title), clock(time)), h("p", text)),
      ),
  );
}
