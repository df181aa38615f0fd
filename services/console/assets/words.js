// How numbers, times, messages and verdicts read.

import { h } from "./dom.js";

export const number = (amount) => amount.toLocaleString("en-US");
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const qualified = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
export const clusterName = (cluster) => (cluster === "_fleet" ? "the fleet" : cluster);
export const moment = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
export const when = (time) => h("time.soft.end", { datetime: time }, moment(time));
export const pill = (tone, text) => h(`span.pill.${tone}`, text);
export const facts = (...parts) => parts.filter(Boolean).join(" · ");

export function age(since, now) {
  const minutes = Math.floor((Date.parse(now) - Date.parse(since)) / 60_000);
  if (minutes < 1) return "under a minute";
  if (minutes < 120) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} days`;
}

const TIMESTAMP = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g;

/** A message of the planner's, with its commands set as code and its times as everywhere else. */
export function prose(text) {
  const parts = text.split(/`([^`]+)`/);
  return parts.map((part, index) => (index % 2 ? h("code", part) : part.replace(TIMESTAMP, moment)));
}

/** Each guard: what it means that a step passed it, and that it holds one. */
const GUARDS = {
  paused: ["Not paused", "Paused"],
  "stale-view": ["The view is current", "The view is stale"],
  "short-circuit": ["Short circuit is clear", "Short circuit has tripped"],
  "cool-down": ["No cool-down", "Cooling down"],
  futile: ["Repairs may still help", "Repairs have not helped"],
  database: ["Databases can stand it", "A database cannot stand it"],
  budget: ["Within budget", "Over budget"],
  "in-flight": ["A slot is free", "No slot is free"],
  rate: ["Within the rate", "Over the rate"],
  approval: ["Needs no further approval", "Needs approval"],
};

export const guardSays = (guard, passed) => GUARDS[guard]?.[passed ? 0 : 1] ?? guard;

const FIGURES = {
  total: (n) => `${n} in all`,
  limit: (n) => `limit ${n}`,
  inFlight: (n) => `${n} under way`,
  tokens: (n) => `${n} may start now`,
  burst: (n) => `${n} at once at most`,
  voters: (n) => `votes left: ${n}`,
  votesNeeded: (n) => `needed: ${n}`,
  writers: (n) => `writers left: ${n}`,
  writersNeeded: (n) => `needed: ${n}`,
  attempts: (n) => `${n} did not help`,
  setbacks: (n) => `${n} refused or failed`,
};

export function figures(numbers) {
  const spaced = (name) => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  const rank = ([name]) => ["total", "burst", "limit"].indexOf(name);
  const sorted = Object.entries(numbers).sort((a, b) => rank(a) - rank(b));
  return sorted.map(([name, n]) => FIGURES[name]?.(number(n)) ?? `${number(n)} ${spaced(name)}`).join(", ");
}

export function toneOf({ verdict, guard }) {
  if (verdict === "hold") return guard === "approval" ? "ask" : "waiting";
  return { act: "active", resolve: "good" }[verdict] ?? "bad";
}

export function verdictOf({ verdict, guard, action, dryRun }) {
  if (verdict === "act") return dryRun ? `dry run: ${action}` : action;
  if (verdict === "hold") return guard === "approval" ? "needs approval" : `held: ${guard}`;
  return { escalate: "needs a person", resolve: "resolved" }[verdict] ?? verdict;
}

/** An open incident's tone and label. A recorded hold may have given way to another, or to none. */
export function standingOf(decision, now) {
  if (decision.verdict !== "hold" || !now) return [toneOf(decision), verdictOf(decision)];
  if (!now.reason) return ["good", "no longer held"];
  const present = { ...decision, guard: now.reason.guard };
  return [toneOf(present), verdictOf(present)];
}

const MODE_TONES = { observe: "quiet", approve: "ask", enforce: "good" };

export const modePill = (mode, suffix = "mode") => pill(MODE_TONES[mode] ?? "quiet", `${mode} ${suffix}`);
