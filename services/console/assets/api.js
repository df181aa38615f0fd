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
  const response = await fetch(`api/v1/${route}`, {
    ...options,
    headers,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("the planner does not answer");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Refusal(response.status, refusal.error ?? `the planner answered ${response.status}`);
}

function read(route, query = {}) {
  return call(`${route}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`);
}

export async function get(route, query) {
  return (await read(route, query)).json();
}

export async function getLines(route, query) {
  const lines = (await (await read(route, query)).text()).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

export async function post(route, body) {
  return (await call(route, { method: "POST", body: JSON.stringify(body) })).json();
}
