// The page's requests.

// base keeps a proxy's path, and leaves out any password in the address.
export const base = location.origin + location.pathname;

const patience = 30_000;

// A Rejection is the service's own word, unlike a failure to reach it.
export class Rejection extends Error {}

// exact keeps a number that JavaScript would round, such as a long id in a where.
function exact(_, value, context) {
  return typeof value === "number" && context && JSON.rawJSON && Math.abs(value) > Number.MAX_SAFE_INTEGER
    ? JSON.rawJSON(context.source) : value;
}

export async function ask(path, request) {
  const post = request && { method: "POST", body: JSON.stringify(request), headers: { "Content-Type": "application/json" } };
  const response = await fetch(base + path, { ...post, signal: AbortSignal.timeout(patience) });
  const answer = JSON.parse(await response.text(), exact);
  if (response.ok) return answer;
  throw Object.assign(new Rejection(answer.error?.message ?? answer.reason), { status: response.status });
}
