// Calls to the planner. The token goes in a header and never in a cookie, so no other page can use it.

const TIMEOUT_MS = 30_000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (secret) => sessionStorage.setItem("token", secret),
  forget: () => sessionStorage.removeItem("token"),
};

async function call(route, options) {
  const headers = { "content-type": "application/json" };
  if (token.get()) headers.authorization = `Bearer ${token.get()}`;
  const response = await fetch(`api/v1/${route}`, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Refusal(response.status, refusal.error ?? `the planner answered ${response.status}`);
}

export function get(route, query = {}) {
  return call(`${route}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`);
}

export function post(route, body) {
  return call(route, { method: "POST", body: JSON.stringify(body) });
}
