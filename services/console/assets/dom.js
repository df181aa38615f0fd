// Builds the page. Text from clusters only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

/** `h("p.soft", {title}, ...children)`. Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...present(children));
  return element;
}

function present(children) {
  const kept = children.flat().filter((child) => child || child === 0);
  return kept.map((child) => (typeof child === "string" ? withoutReordering(child) : child));
}

function withoutReordering(text) {
  return text.replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}

/** Leaves what has not changed in place, so that a refresh keeps focus and selected text. */
export function fill(parent, ...children) {
  const wanted = present(children);
  wanted.forEach((child, index) => {
    const shown = parent.children[index];
    if (!shown) parent.append(child);
    else if (!shown.isEqualNode(child)) shown.replaceWith(child);
  });
  while (parent.children.length > wanted.length) parent.lastElementChild.remove();
}

export const pill = (tone, text) => h(`span.pill.${tone}`, text);
export const number = (count) => count.toLocaleString("en-US");
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const qualified = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
export const clock = (time) => h("time.soft.end", { title: time }, `${time.slice(11, 19)} UTC`);
export const moment = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

export function age(since, now) {
  const minutes = Math.floor((Date.parse(now) - Date.parse(since)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 120) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} days`;
}

export function toneOf({ verdict, guard }) {
  if (verdict === "hold") return guard === "approval" ? "ask" : "waiting";
  return { act: "active", resolve: "good" }[verdict] ?? "bad";
}

export function verdictOf({ verdict, guard, action, dryRun }) {
  if (verdict === "act") return dryRun ? `dry run: ${action}` : action;
  if (verdict === "hold") return `held: ${guard}`;
  return { escalate: "needs a person", resolve: "resolved" }[verdict] ?? verdict;
}
