// A list that can be searched and paged to its end. The planner does both, and the address holds the place.

import { address, hrefWith, wholeNumber } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { number } from "./words.js";

/** With fewer rows there is nothing to search for. */
const SEARCHED_FROM = 6;

/** The incidents' names have no prefix, since links to them are older than the other lists. */
const parameter = (id, name) => (id === "incidents" ? name : `${id}.${name}`);

/** What to ask the planner for. */
export function pageOf(id, limit) {
  const here = address();
  return { search: here[parameter(id, "search")], offset: wholeNumber(here[parameter(id, "offset")]), limit };
}

export function section(id, title, extra, ...children) {
  return h("section", { id }, h("div.section-head", h("h2", title), extra), children);
}

/** Typing in it sets `name` in the address, and drops `resets`. */
export function filter(name, resets, label, placeholder = "Filter") {
  const attributes = { type: "search", placeholder, "aria-label": label, value: address()[name] };
  return h("input", { ...attributes, "data-key": name, "data-resets": resets, autocapitalize: "none" });
}

/** At an end it stays a link to this page, so that it keeps the focus. */
export function turn(label, change) {
  return h("a.button", { href: hrefWith(change ?? {}), "aria-disabled": !change, "data-key": label }, label);
}

/**
 * `more` stands in for `total` where that is not known. `body` draws all rows at once, in place of `row`.
 * `isFixed` leaves out the filter.
 */
export function list({ id, title, limit, empty, row, body, note, isFixed }, { items, total, more }) {
  const { search, offset } = pageOf(id, limit);
  const [offsetName, hasMore] = [parameter(id, "offset"), more ?? offset + limit < total];
  const isPaged = hasMore || offset > 0;
  const isSearched = search !== undefined || isPaged || items.length >= SEARCHED_FROM;
  const nothing = offset > 0 ? "The list ends before this page." : search ? "Nothing fits." : empty;
  const range = items.length > 0 ? `${number(offset + 1)} to ${number(offset + items.length)}` : "None";
  const previous = Math.max(Math.min(offset, total ?? offset) - limit, 0);
  return section(
    id,
    title,
    isSearched && !isFixed && filter(parameter(id, "search"), offsetName, `Filter: ${title}`),
    note,
    items.length === 0
      ? h("p.row.soft", nothing)
      : (body?.(items) ??
          h(
            "ul",
            items.map((item) => row(item)),
          )),
    isPaged &&
      h(
        "div.row.pager",
        { "data-key": "pager" },
        h("span.soft", total === undefined ? range : `${range} of ${number(total)}`),
        h(
          "div.buttons",
          turn("Previous", offset > 0 && { [offsetName]: previous }),
          turn("Next", hasMore && { [offsetName]: offset + limit }),
        ),
      ),
  );
}

/** One of the lists of `/status`, which is named as its id. Without `empty`, an empty one is left out. */
export async function statusList(page, settings) {
  const { id, limit } = settings;
  const wanted = pageOf(id, limit);
  const known = page.status[id];
  const isKnown = !wanted.search && !wanted.offset && known.items.length >= Math.min(known.total, limit);
  const { total, items } = isKnown ? known : (await get("status", { cluster: page.cluster, ...wanted }))[id];
  return (known.total > 0 || settings.empty) && list(settings, { total, items: items.slice(0, limit) });
}

/** For rows that the page holds in full. */
export function localList(settings, all, textOf) {
  const { search, offset, limit } = pageOf(settings.id, settings.limit);
  const fitting = all.filter((item) =>
    textOf(item)
      .toLowerCase()
      .includes(search?.trim().toLowerCase() ?? ""),
  );
  return list(settings, { total: fitting.length, items: fitting.slice(offset, offset + limit) });
}

export const row = (key, ...children) => h("li.row", { "data-key": key }, ...children);

/** On a phone, `about` goes below the name and its state. */
export const titleLine = (name, about, state) =>
  h("div.line", name, h("span.soft.about", about), h("span.end", state));

export const columns = (...sides) =>
  h(
    "div.columns",
    sides.map((side) => h("div.column", side)),
  );

/** `parts` are [tone, amount], drawn one after the other. */
export function meter(whole, parts) {
  const share = (amount) => Math.min(amount / Math.max(whole, 1), 1) * 100;
  const bars = parts.map(([tone, amount]) => h(`span.${tone}`, { style: `width: ${share(amount)}%` }));
  return h("div.meter", { "aria-hidden": true }, bars);
}

export function heading(title, ...rest) {
  return h("div.heading", h("h1", { id: "title", tabindex: "-1" }, title), rest);
}
