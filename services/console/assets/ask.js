// The dialogs: a request with its reason, and signing in.

import { get, post, token } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { prose } from "./words.js";

const SHOWN_MS = 8000;
/** A standby may take a moment to have what the leader recorded. */
const LOOKS = { times: 4, apartMs: 700 };

/** A button for one write. `lasts` asks for an expiry too. */
export function askButton(session, request) {
  const verb = request.route.endsWith("-campaign") ? "maintain" : request.route;
  const cause = session.outage
    ? "The planner takes no request now"
    : !session.verbs.includes(verb) && `This needs a token that may ${verb}`;
  const attributes = {
    type: "button",
    disabled: Boolean(cause),
    title: cause,
    "aria-label": request.title.startsWith(request.label)
      ? request.title
      : `${request.label}: ${request.title}`,
    "data-route": request.route,
    // A button never comes to stand for another request while it has the focus.
    "data-key": JSON.stringify([request.route, request.body]),
    "data-request": JSON.stringify(request),
  };
  return h(request.primary ? "button.primary" : "button", attributes, request.label);
}

export function ask(session, { route, body, label, title, about = "", lasts = false }) {
  const dialog = byId("ask");
  const form = dialog.querySelector("form");
  const [submit, refusal] = [form.querySelector(".primary"), form.querySelector(".refusal")];
  form.reset();
  fill(form.querySelector("h2"), title);
  fill(form.querySelector(".about"), prose(about));
  fill(refusal);
  form.querySelector(".lasts").hidden = !lasts;
  Object.assign(form.querySelector(".endless"), { hidden: route !== "pause", disabled: route !== "pause" });
  form.querySelector(".cancel").onclick = () => dialog.close();
  submit.textContent = label;
  const unanswered = [];
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    const expiry = lasts && form.seconds.value ? { seconds: Number(form.seconds.value) } : {};
    const request = { ...body, ...expiry, reason: form.reason.value.trim() };
    try {
      announce(await sendOnce(session, route, request, unanswered));
      dialog.close();
    } catch (error) {
      fill(refusal, prose(error.message));
    }
    submit.ariaDisabled = null;
  };
  dialog.showModal();
}

/** A lost reply says nothing of the request, so the journal is asked. `unanswered` keeps the reasons of such tries. */
async function sendOnce(session, route, request, unanswered) {
  const earlier = unanswered.length > 0 && (await findRecord(session, unanswered));
  if (earlier) return earlier;
  try {
    return await post(route, request);
  } catch (error) {
    if (error.status < 500 || error.status === 503) throw error;
  }
  unanswered.push(request.reason);
  for (let look = 0; look < LOOKS.times; look++) {
    const found = await findRecord(session, unanswered).catch(() => null);
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, LOOKS.apartMs));
  }
  throw new Error(
    "No reply came, so this may or may not have been recorded. Sending it again looks in the journal first.",
  );
}

async function findRecord(session, reasons) {
  const latest = await get("requests", { search: session.holder });
  const isOurs = ({ seq, actor, reason }) =>
    seq > session.seq && actor === session.holder && reasons.includes(reason);
  return latest.find(isOurs);
}

let hiding;

function announce({ summary, seq }) {
  fill(byId("recorded"), prose(`${summary} (journal record ${seq}).`));
  clearTimeout(hiding);
  hiding = setTimeout(() => fill(byId("recorded")), SHOWN_MS);
  dispatchEvent(new Event("refresh"));
}

export function signIn(cause) {
  const dialog = byId("sign-in");
  if (dialog.open) return;
  const form = dialog.querySelector("form");
  form.querySelector(".refusal").textContent = token.get() ? cause : "";
  form.onsubmit = (event) => {
    event.preventDefault();
    token.set(form.token.value.trim());
    form.reset();
    dialog.close();
    dispatchEvent(new Event("refresh"));
  };
  dialog.showModal();
}
