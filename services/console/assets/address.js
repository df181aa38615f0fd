// What is on show lives in the address, so every view can be linked to and Back works.

import { h } from "./dom.js";
import { qualified } from "./words.js";

/** A bare word is taken for the name of a view. */
export function address() {
  const hash = location.hash.slice(1);
  return /^\w+$/.test(hash) ? { view: hash } : Object.fromEntries(new URLSearchParams(hash));
}

export function href(place) {
  const parameters = new URLSearchParams(Object.entries(place).filter(([, value]) => value));
  // A browser scrolls to the top for a bare "#", before the page can note where it was.
  return `#${String(parameters) || "/"}`;
}

/** This view, with another page or filter. */
export const hrefWith = (change) => href({ ...address(), ...change });

export const link = (place, ...children) => h("a", { href: href(place) }, ...children);

/** A Node goes by its name alone, which also leads to its Machine. */
export function targetPlace(cluster, target) {
  const name = target.kind === "Node" ? target.name : qualified(target);
  return { cluster, target: `${target.kind.split(".")[0]}/${name}` };
}

export const nodePlace = (cluster, name) => targetPlace(cluster, { kind: "Node", name });

export function wholeNumber(text) {
  return /^\d{1,15}$/.test(text ?? "") ? Number(text) : 0;
}
