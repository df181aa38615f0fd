// The lists: open incidents, steps that await approval, and the latest decisions.

import { askButton } from "./ask.js";
import { age, byId, clock, fill, h, number, pill, qualified, toneOf, verdictOf } from "./dom.js";

export const PAGE = 25;

export function showIncidents({ status, view, choose }, { total, items }) {
  const offset = Number(view.offset ?? 0);
  const rows = items.map(({ opened, decision }) => {
    const row = h(
      "button.row.incident",
      {
        ariaCurrent: String(decision.incident === view.incident),
        onclick: () => choose({ incident: decision.incident }),
      },
      h(
        "span.line",
        h("b.clip", decision.target.name),
        h("span.end", pill(toneOf(decision), verdictOf(decision))),
      ),
      h(
        "span.line.soft",
        h("span.clip", [decision.cluster, decision.target.kind, decision.finding].join(" · ")),
        h("span.end", age(opened, status.time)),
      ),
    );
    row.dataset.incident = decision.incident;
    return row;
  });
  const turn = (label, to, disabled) =>
    h("button", { disabled, value: to, onclick: () => choose({ offset: to }) }, label);
  const pager = h(
    "div.row.pager",
    h(
      "span.soft",
      `${number(Math.min(offset + 1, total))} to ${number(Math.min(offset + PAGE, total))} of ${number(total)}`,
    ),
    h(
      "div.buttons",
      turn("Previous", Math.max(offset - PAGE, 0), offset === 0),
      turn("Next", offset + PAGE, offset + PAGE >= total),
    ),
  );
  const nothing = view.search ? "No open incident fits." : "No incident is open in what Salve can see.";
  fill(
    byId("incidents"),
    rows,
    total === 0 && h("p.row.soft", nothing),
    (total > PAGE || offset > 0) && pager,
  );
}

export function showLatest({ choose }, decisions) {
  const rows = decisions.toReversed().map((decision) =>
    h(
      "button.row.line.decision",
      {
        value: decision.id,
        title: decision.message,
        onclick: () => choose({ incident: decision.incident }),
      },
      h("span.clip", decision.target.name),
      h("span.soft.clip", decision.cluster),
      h("span.end", pill(toneOf(decision), verdictOf(decision))),
      clock(decision.time),
    ),
  );
  fill(byId("latest"), rows, rows.length === 0 && h("p.row.soft", "None lately."));
}

export function showApprovals({ session }, { total, items }) {
  byId("approvals-section").hidden = total === 0;
  const rows = items.map(({ decision }) =>
    h(
      "div.row.approval",
      h(
        "div",
        h("b", `${decision.action} ${decision.target.name}`),
        h("span.soft.clip", `${decision.cluster} · ${decision.finding}`),
      ),
      h("div.buttons", answerButtons(session, decision)),
    ),
  );
  fill(
    byId("approvals"),
    rows,
    total > items.length && h("p.row.soft", `${number(total - items.length)} more wait behind these.`),
  );
}

/** They name the decision, so a step that changed meanwhile is not answered unseen. */
export function answerButtons(session, decision) {
  const step = `${decision.action} of ${qualified(decision.target)} in ${decision.cluster}`;
  const shared = { body: { target: decision.id }, about: decision.message, lasts: true };
  return [
    askButton(session, { ...shared, route: "deny", label: "Deny", title: `Deny ${step}` }),
    askButton(session, {
      ...shared,
      route: "approve",
      label: "Approve",
      title: `Approve ${step}`,
      primary: true,
    }),
  ];
}
