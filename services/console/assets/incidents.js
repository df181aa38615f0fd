// Open incidents, and the buttons for the requests that the planner says apply.

import { link } from "./address.js";
import { askButton } from "./ask.js";
import { h } from "./dom.js";
import { row, statusList, titleLine } from "./list.js";
import { age, clusterName, facts, pill, prose, standingOf } from "./words.js";

/** In the order of their buttons. A row of a list shows only the urgent ones. */
const OFFERS = {
  approve: { label: "Approve", title: "Approve the step for", lasts: true, primary: true, urgent: true },
  deny: { label: "Deny", title: "Deny the step for", lasts: true, urgent: true },
  reset: { label: "Reset", title: "Let Salve try again with", urgent: true },
  release: { label: "Release", title: "End the repair, request or reservation of" },
  resume: { label: "Resume", title: "End the pause of", scoped: true, urgent: true },
  request: { label: "Request a repair", title: "Request a repair of", lasts: true },
  pause: { label: "Pause", title: "Pause repairs of", scoped: true, lasts: true },
};

export function offerButtons(session, now, decision, isShown = () => true) {
  const isDenied = now.reason?.guard === "paused";
  const button = ([verb, { label, title, lasts, primary, scoped }]) => {
    const offer = now.offers.find((offer) => offer.verb === verb);
    if (!offer) return null;
    const named = { target: offer.target, cluster: offer.cluster };
    const isAnswer = verb === "approve" || verb === "deny";
    return askButton(session, {
      route: verb,
      body: scoped ? { scope: named } : named,
      label: verb === "approve" && isDenied ? "Approve after all" : label,
      title: `${title} ${offer.about} in ${clusterName(offer.cluster)}`,
      about: facts(now.fault, isAnswer && decision?.action && `The step is ${decision.action}.`),
      lasts,
      primary: primary && !isDenied,
    });
  };
  const shown = Object.entries(OFFERS).filter(([, offer]) => isShown(offer));
  return shown.map(button).filter(Boolean);
}

export function incidentList(page, limit) {
  const settings = { id: "incidents", title: "Open incidents", limit, row: (it) => incidentRow(page, it) };
  return statusList(page, { ...settings, empty: "No incident is open in what Salve can see." });
}

function incidentRow({ session, status }, { opened, decision, now, recovering }) {
  const { cluster, target, finding, verdict, action } = decision;
  const [tone, label] = recovering ? ["good", "recovering"] : standingOf(decision, now);
  const unheld = verdict === "hold" || recovering ? now?.message : null;
  const reason = tone === "ask" ? `${now?.fault ?? ""} The step is ${action}.` : now?.reason?.message;
  const buttons = now ? offerButtons(session, now, decision, ({ urgent }) => urgent || tone === "bad") : [];
  const shown = buttons.filter((button) => button.dataset.route !== "pause");
  const item = row(
    decision.incident,
    titleLine(
      link(
        { incident: decision.incident },
        h("b", target.kind === "Zone" ? `zone ${target.name}` : target.name),
      ),
      facts(clusterName(cluster), target.kind, finding, age(opened, status.time)),
      pill(tone, label),
    ),
    h(
      "div.beside",
      h("p.brief", prose(reason ?? unheld ?? decision.message)),
      shown.length > 0 && h("div.buttons", shown),
    ),
  );
  item.classList.add("incident", "marked", tone);
  return item;
}
