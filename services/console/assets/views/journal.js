// What Salve decided and what people asked for, the latest first.

import { hrefWith, link, wholeNumber } from "../address.js";
import { get, getLines } from "../api.js";
import { h } from "../dom.js";
import { columns, filter, heading, row, section, turn } from "../list.js";
import { clusterName, facts, number, pill, prose, toneOf, verdictOf, when } from "../words.js";

const ROWS = 25;
/** One page of a filtered list looks no further back than this. */
const RECORDS_SEARCHED = 50_000;
const VERDICTS = { all: undefined, acts: "act", holds: "hold", escalations: "escalate" };

export async function journal(page) {
  const title = page.cluster ? `Journal of ${page.cluster}` : "Journal";
  return [heading(title), columns(...(await Promise.all([decisions(page), requests(page)])))];
}

function pager(name, isFirst, older, note) {
  const buttons = [turn("Latest", !isFirst && { [name]: null }), turn("Older", older && { [name]: older })];
  return h("div.row.pager", { "data-key": "pager" }, h("span.soft", note), h("div.buttons", buttons));
}

async function decisions({ here, cluster, session }) {
  const [before, target, verdict] = [wholeNumber(here.before), here.about?.trim(), here.verdict];
  const after = Math.max((before || session.seq) - RECORDS_SEARCHED, 0);
  const found = await getLines("decisions", { cluster, target, verdict, before, after, last: ROWS });
  const older = found.length === ROWS ? found[0].seq : after && after + 1;
  const decisionRow = (decision) =>
    row(
      decision.id,
      h(
        "div.line",
        link({ incident: decision.incident }, h("b", decision.target.name)),
        pill(toneOf(decision), verdictOf(decision)),
        h("span.soft", facts(clusterName(decision.cluster), decision.finding)),
        when(decision.time),
      ),
      h("p.brief", prose(decision.message)),
    );
  const choice = ([name, value]) =>
    h(
      "a",
      {
        href: hrefWith({ verdict: value, before: null }),
        "aria-current": value === verdict,
        "data-key": name,
      },
      name,
    );
  return section(
    "decisions",
    "Decisions",
    [
      h("div.choices", Object.entries(VERDICTS).map(choice)),
      filter("about", "before", "Decisions about", "A whole name"),
    ],
    h("ul", found.toReversed().map(decisionRow)),
    pager(
      "before",
      !before,
      older,
      older ? `Back to record ${number(older)}.` : "The journal has no earlier one.",
    ),
  );
}

async function requests({ here, cluster }) {
  const before = wholeNumber(here["requests.before"]);
  const found = await get("requests", { search: here["requests.search"], cluster, before, limit: ROWS });
  const older = found.length === ROWS && found.at(-1).seq;
  const requestRow = ({ seq, time, summary, reason }) =>
    row(seq, h("p", h("b", prose(summary))), h("div.line", reason, when(time)));
  return section(
    "requests",
    "Asked by people",
    filter("requests.search", "requests.before", "Filter: asked by people"),
    h("ul", found.map(requestRow)),
    pager(
      "requests.before",
      !before,
      older,
      !older && (found.length > 0 ? "The journal has no earlier one." : "None."),
    ),
  );
}
