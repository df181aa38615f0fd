// The dialogs: a request with its reason, and signing in.

import { post, token } from "./api.js";
import { byId, h } from "./dom.js";

const SHOWN_MS = 8000;
let hiding;

/** A button for one write. It needs a write token; `lasts` asks for an expiry too. */
export function askButton(session, request) {
  const allowed = session.access === "write";
  const title = allowed ? "" : "This needs a token that may write";
  const button = h(
    request.primary ? "button.primary" : "button",
    { disabled: !allowed, title },
    request.label,
  );
  // In the markup, so that a refresh replaces the button when its request changes.
  button.dataset.request = JSON.stringify(request);
  button.dataset.route = request.route;
  button.onclick = () => ask(request);
  return button;
}

function ask({ route, body, label, title, about = "", lasts = false }) {
  const dialog = byId("ask");
  const form = dialog.querySelector("form");
  const [submit, refusal] = [form.querySelector(".primary"), form.querySelector(".refusal")];
  form.reset();
  form.querySelector("h2").textContent = title;
  form.querySelector(".about").textContent = about;
  form.querySelector(".lasts").hidden = !lasts;
  form.querySelector(".cancel").onclick = () => dialog.close();
  submit.textContent = label;
  refusal.textContent = "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const expiry = lasts ? { seconds: Number(form.seconds.value) } : {};
      announce(await post(route, { ...body, ...expiry, reason: form.reason.value }));
      dialog.close();
    } catch (error) {
      refusal.textContent = error.message;
    }
    submit.disabled = false;
  };
  dialog.showModal();
}

function announce({ summary, seq }) {
  const banner = Object.assign(byId("recorded"), {
    hidden: false,
    textContent: `${summary} (journal record ${seq}).`,
  });
  clearTimeout(hiding);
  hiding = setTimeout(() => (banner.hidden = true), SHOWN_MS);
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
