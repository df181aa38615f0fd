// Builds and updates the page. Text from clusters only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

/**
 * `h("p.soft", {attributes}, ...children)`. Attributes and children that are null, false or "" are left out.
 * The attribute `data-key` says which element is the same one after a refresh.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) setAttribute(element, name, value);
  }
  element.append(...present(children));
  return element;
}

function setAttribute(element, name, value) {
  // The content security policy forbids the attribute, and allows this.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

function present(children) {
  const kept = children.flat(Number.POSITIVE_INFINITY).filter((child) => child || child === 0);
  return kept.map((child) => (child instanceof Node ? child : new Text(withoutReordering(String(child)))));
}

function withoutReordering(text) {
  return text.replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}

/** Changes what is on show into `children`, so that a refresh keeps focus, typed text and selected text. */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  update(parent, present(children));
  // Moving an element takes its focus away.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.id ?? ""}`;

function update(parent, wanted) {
  const shown = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => adopt(shown.get(identity(node))?.shift(), node));
  for (const unused of [...shown.values()].flat()) unused.remove();
  nodes.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function adopt(old, wanted) {
  if (!old) return wanted;
  if (old instanceof Text) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  if (old instanceof HTMLInputElement && old !== document.activeElement) old.value = wanted.value;
  update(old, [...wanted.childNodes]);
  return old;
}
