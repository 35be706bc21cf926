// The embedded broker's sessions, and whom it has refused.

import { confirmLive, nothingDone } from "./action.js";
import { own } from "./direction.js";
import { badge, button, byID, element, faint, named, opener, owner, reconcile, redraw, setText } from "./dom.js";
import { clock, facts, line, makePeer, tickClocks } from "./peer.js";
import { ask } from "./service.js";
import { describePayload } from "./topics.js";
import { count, plural, span } from "./words.js";

let opened; // {client_id, user}

// openClient tells the service whose details are wanted.
export const openClient = () => opened;

const nameOf = ({ client_id, user = "" }) => ({ client_id, user });
const isSame = (a, b) => Boolean(a && b) && JSON.stringify(nameOf(a)) === JSON.stringify(nameOf(b));

export function drawClients({ client_rows: clients = [], refusals = [], client: details }, ago, refresh) {
  const rows = clients.map((client) => ({ key: JSON.stringify([nameOf(client), client.ended]), client, details, ago, refresh }));
  const refused = refusals.map((refusal) => {
    const host = refusal.address?.replace(/:\d+$/, "");
    return { key: JSON.stringify([nameOf(refusal), host, refusal.kind, refusal.reason]), refusal, ago };
  });
  reconcile(byID("client-rows"), [...rows, ...refused], (item) => (item.client ? makeClient(item) : makeRefusal(item)));
}

function makeClient({ client: first, refresh }) {
  let latest;
  const action = button("", "", () => disconnect(latest));
  const row = makePeer(["subscriptions", "waits", "published", "refused", "queued", "dropped"], action);
  const name = opener(() => {
    opened = isSame(opened, first) ? undefined : nameOf(first);
    refresh();
  }, named(first.client_id));
  name.ariaLabel = `Details of ${first.client_id}`;
  const state = element("span", "terms");
  row.terms.append(name, state);
  action.hidden = Boolean(first.ended);
  return {
    node: row.node,
    update({ client: c, details, ago }) {
      latest = c;
      redraw(state, [c.connected, c.persistent], () => [
        owner(c.user), c.connected ? badge("connected", "good") : badge(c.ended ? "gone" : "offline", "warn"), c.persistent && badge("persistent"),
      ]);
      row.showDetail(`for ${span(ago(c.since))}`, c.address, c.protocol && `MQTT ${c.protocol}`, !c.connected && c.left?.reason);
      row.showFigures(c);
      setText(action, c.connected ? "Disconnect" : "Forget");
      action.ariaLabel = `${action.textContent} ${c.client_id}`;
      name.ariaExpanded = isSame(opened, c);
      const shown = isSame(opened, c) && isSame(details, c) && details;
      const ageless = shown && [shown.filters, shown.left, shown.refusals, shown.subscriptions, shown.topics?.map((t) => ({ ...t, age: 0 }))];
      redraw(row.more, ageless, () => [shown && describeClient(shown)]);
      tickClocks(row.more, ago, shown);
    },
  };
}

function describeClient({ filters = [], topics = [], refusals = [], left, subscriptions }) {
  const since = (time) => clock((ago) => `${span(ago(time))} ago`);
  const orNone = (lines) => (lines.length > 0 ? lines : [faint("none")]);
  const more = subscriptions > filters.length && faint(`and ${count(subscriptions - filters.length)} more`);
  return facts({
    Filters: orNone(filters.length > 0 ? [line(...filters.map((f) => element("code", "condition", f)), more)] : []),
    "Latest topics": orNone(topics.map((t, i) => line(
      element("code", "", t.topic), ...describePayload(t), clock((_, now) => `${span(now.topics[i].age ?? 0)} ago`)))),
    Refused: refusals.map((r) => line(badge(r.kind, "bad"), element("span", "", r.reason), faint(times(r)), since(r.at))),
    "Last left": [left && line(element("span", "", left.reason), faint(`from ${left.address}`), since(left.at))],
  });
}

const times = (refusal) => (refusal.count > 1 ? `${count(refusal.count)} times` : "");

function makeRefusal({ refusal: first }) {
  const [detail, when] = [element("p", "reason"), element("span", "when")];
  const terms = line(named(first.client_id), first.user && faint(`as ${own(first.user)}`), badge(`${first.kind} refused`, "bad"));
  return {
    node: element("li", "peer", element("div", "about", terms, detail), when),
    update({ refusal: r, ago }) {
      setText(detail, [r.reason, r.address].filter(Boolean).join(" · "));
      setText(when, [times(r), `${span(ago(r.at))} ago`].filter(Boolean).join(" · "));
    },
  };
}

// endOfSession says what goes with a client's session.
function endOfSession({ queued, waits }) {
  const queue = queued > 0 ? `the ${plural(queued, "message")} queued for it` : "its queue, which is empty now";
  const ending = `Its ${plural(waits, "wait")} will end, except any that is durable or whose reply another client listens for.`;
  return `Its session is deleted, with its subscriptions and ${queue}.${waits > 0 ? ` ${ending}` : ""}`;
}

function describeDisconnect(c) {
  const id = own(c.client_id);
  if (!c.connected) return { question: `Forget ${id}?`, detail: endOfSession(c), verb: "Forget the session", doing: `Forgetting ${id}…` };
  const session = c.persistent ? "Its session and its waits go on." : endOfSession(c);
  return {
    question: `Disconnect ${id}?`,
    detail: `Its connection is closed, and it may connect again by itself. ${session}`,
    option: c.persistent ? `Forget it too. ${endOfSession(c)}` : "",
    verb: "Disconnect",
    doing: `Disconnecting ${id}…`,
  };
}

// surprise returns what has changed in a way that the dialog did not warn of.
function surprise(shown, now, forgets) {
  if (now.connected && !shown.connected) return "has connected again";
  if (forgets && now.queued > 0 && shown.queued === 0) return `now has ${plural(now.queued, "message")} queued`;
  if (forgets && now.waits > 0 && shown.waits === 0) return `now has ${plural(now.waits, "wait")}`;
  return "";
}

function disconnect(first) {
  const id = own(first.client_id);
  const read = () => ask("console/client", nameOf(first)).then(({ client }) => (client && !client.ended ? client : undefined));
  confirmLive(first, read, describeDisconnect, async ({ shown, now, ticked }) => {
    const gone = nothingDone(`${id} had already gone, so nothing was done.`);
    if (!now) return gone;
    const forget = (ticked && Boolean(shown.persistent)) || !shown.connected;
    const change = surprise(shown, now, forget || !now.persistent);
    if (change) return nothingDone(`${id} ${change}, so nothing was done. Look again.`);
    const { disconnected, forgotten } = await ask("v1/disconnect", { client_id: first.client_id, user: first.user, forget });
    const lost = forgotten && now.queued > 0 ? `, with ${plural(now.queued, "queued message")}` : "";
    if (disconnected) return `Disconnected ${id}${forgotten ? ", and forgot its session" : ""}${lost}.`;
    return forgotten ? `Forgot the session of ${id}${lost}.` : gone;
  });
}
