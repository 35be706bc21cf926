// The embedded broker's bridges.

import { badge, byID, element, faint, named, reconcile, redraw } from "./dom.js";
import { facts, line, makePeer } from "./peer.js";
import { count, plural, span } from "./words.js";

export function drawBridges(bridges, ago) {
  reconcile(byID("bridge-rows"), bridges.map((bridge) => ({ key: bridge.name, bridge, ago })), makeBridge);
}

// troubles are what is wrong with a bridge, even if it is connected.
function troubles(b) {
  return facts({
    "Refused topics": [
      ...(b.refused_topics ?? []).map(({ topic, reason }) => line(element("code", "", topic), faint(reason))),
      b.set_aside > 0 && line(faint(`${plural(b.set_aside, "queued message")} set aside, while the others go on`)),
    ],
    "Refused subscriptions": (b.refused_subscriptions ?? []).map((filter) => line(element("code", "", filter))),
    "Lost sessions": [b.sessions_lost > 0 && line(`${count(b.sessions_lost)}, with whatever the far broker had queued in them`)],
  });
}

function makeBridge() {
  const row = makePeer(["sent", "received", "queued", "refused", "dropped"]);
  return {
    node: row.node,
    update({ bridge: b, ago }) {
      redraw(row.terms, [b.connected, b.url], () => [named(b.name), b.connected ? badge("connected", "good") : badge("down", "bad"), faint(b.url)]);
      row.showDetail(`for ${span(ago(b.since))}`, b.protocol && `MQTT ${b.protocol}`, b.error);
      row.showFigures(b);
      redraw(row.more, [b.refused_topics, b.set_aside, b.refused_subscriptions, b.sessions_lost], () => [troubles(b)]);
    },
  };
}
