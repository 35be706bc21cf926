// The embedded broker's sessions and bridges.

import { confirmThen, nothingDone } from "./action.js";
import { badge, button, byID, element, faint, reconcile, redraw, setText } from "./dom.js";
import { ask } from "./service.js";
import { count, span } from "./words.js";

export function drawClients(clients, ago) {
  const items = clients.map((client) => ({ key: JSON.stringify([client.user, client.client_id]), client, ago }));
  reconcile(byID("client-rows"), items, makeClient);
}

export function drawBridges(bridges, ago) {
  reconcile(byID("bridge-rows"), bridges.map((bridge) => ({ key: bridge.name, bridge, ago })), makeBridge);
}

// makePeer is the row that both have.
function makePeer(figureNames, ...actions) {
  const [terms, detail] = [element("div", "terms"), element("p", "reason")];
  const cells = figureNames.map(() => element("dd"));
  const figures = element("dl", "figures", ...figureNames.map((name, i) => element("div", "", element("dt", "", name), cells[i])));
  return {
    node: element("li", "peer", element("div", "about", terms, detail), figures, ...actions),
    terms,
    detail,
    showFigures(source) {
      figureNames.forEach((name, i) => {
        setText(cells[i], count(source[name]));
        cells[i].className = source[name] === 0 ? "faint" : name === "dropped" ? "bad" : "";
      });
    },
  };
}

function makeClient() {
  let latest;
  const action = button("", "", () => disconnect(latest));
  const row = makePeer(["subscriptions", "waits", "queued", "dropped"], element("div", "row-actions", action));
  return {
    node: row.node,
    update({ client: c, ago }) {
      latest = c;
      redraw(row.terms, [c.connected, c.persistent], () => [
        element("b", "", c.client_id), c.user && element("span", "owner", c.user),
        c.connected ? badge("connected", "good") : badge("offline", "warn"), c.persistent && badge("persistent"),
      ]);
      setText(row.detail, [`for ${span(ago(c.since))}`, c.address, c.protocol && `MQTT ${c.protocol}`].filter(Boolean).join(" · "));
      row.showFigures(c);
      setText(action, c.connected ? "Disconnect" : "Forget");
      action.ariaLabel = `${action.textContent} ${c.client_id}`;
    },
  };
}

// troubles are what is wrong with a bridge, even if it is connected.
function troubles(b) {
  return [
    b.sessions_lost > 0 && `sessions that the far broker has lost: ${count(b.sessions_lost)}`,
    ...(b.refused_subscriptions ?? []).map((filter) => `the subscription to ${filter} is refused`),
    b.set_aside > 0 && `${count(b.set_aside)} set aside`,
    ...(b.refused_topics ?? []).map(({ topic, reason }) => `${topic} steps aside: ${reason}`),
  ];
}

function makeBridge() {
  const row = makePeer(["sent", "received", "queued", "dropped"]);
  return {
    node: row.node,
    update({ bridge: b, ago }) {
      redraw(row.terms, [b.connected, b.url], () => [element("b", "", b.name), b.connected ? badge("connected", "good") : badge("down", "bad"), faint(b.url)]);
      setText(row.detail, [`for ${span(ago(b.since))}`, b.error, ...troubles(b)].filter(Boolean).join(" · "));
      row.showFigures(b);
    },
  };
}

function disconnect({ client_id: id, user, connected, persistent, queued }) {
  const loss = `its subscriptions, and what is queued for it (${count(queued)} now)`;
  const asked = connected
    ? { question: `Disconnect ${id}?`, detail: "Its connection is closed. It may connect again by itself.", option: persistent ? `Forget its session too: ${loss}` : "", verb: "Disconnect" }
    : { question: `Forget ${id}?`, detail: `Its session is deleted: ${loss}.`, verb: "Forget the session" };
  confirmThen({ ...asked, doing: `${connected ? "Disconnecting" : "Forgetting"} ${id}…` }, async (ticked) => {
    const { disconnected, forgotten } = await ask("v1/disconnect", { client_id: id, user, forget: ticked || !connected });
    if (disconnected) return `Disconnected ${id}${forgotten ? ", and forgot its session" : ""}.`;
    return forgotten ? `Forgot the session of ${id}.` : nothingDone(`${id} had already gone, so nothing was done.`);
  });
}
