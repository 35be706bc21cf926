// The page's requests.

// base keeps a proxy's path, and leaves out any password in the address.
export const base = location.origin + location.pathname;

const patience = 30_000;

// A Rejection is the service's own word, unlike a failure to reach it.
export class Rejection extends Error {}

// A sign-in's token lasts as long as the tab. The password is never kept.
export const token = {
  get: () => sessionStorage.getItem(base),
  set: (text) => sessionStorage.setItem(base, text),
};

// A wall display has nobody to type, so its address may have the password. Each
// request then carries that, and so outlasts a restart, as a token would not.
const { username, password } = new URL(document.URL);
const bytesOf = (text) => text.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
export const loginInAddress = password && `Basic ${btoa(bytesOf(`${username}:${password}`))}`;

// exact keeps a number that JavaScript would round, such as a long id in a where.
function exact(_, value, context) {
  return typeof value === "number" && context && JSON.rawJSON && Math.abs(value) > Number.MAX_SAFE_INTEGER
    ? JSON.rawJSON(context.source) : value;
}

export async function ask(path, request, login = token.get() ? `Console ${token.get()}` : loginInAddress) {
  const headers = { "X-Requested-With": "console", ...(login && { Authorization: login }) };
  const post = request && { method: "POST", body: JSON.stringify(request) };
  const response = await fetch(base + path, { ...post, headers, signal: AbortSignal.timeout(patience) });
  const answer = JSON.parse(await response.text(), exact);
  if (response.ok) return answer;
  if (!answer.status) throw new Error(response.statusText); // a proxy's, which cannot know what became of the request
  throw Object.assign(new Rejection(answer.error?.message ?? answer.reason), { status: response.status });
}
