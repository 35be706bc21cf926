// The locks that are in use and the queues, with who holds each and who waits for it.

import { confirmLive, nothingDone } from "./action.js";
import { own } from "./direction.js";
import { badge, button, byID, element, faint, named, owner, reconcile, redraw } from "./dom.js";
import { clock, facts, line, makePeer, tickClocks } from "./peer.js";
import { ask } from "./service.js";
import { condition, count, plural, span } from "./words.js";

export function drawLocks(rows, elapsed) {
  const items = rows.map((shared) => ({ key: JSON.stringify([shared.lock, shared.user, shared.queue]), shared, elapsed }));
  reconcile(byID("lock-rows"), items, makeShared);
}

function makeShared({ shared: first }) {
  let latest;
  const row = first.lock
    ? makePeer(["slots", "held", "waiting"], element("span"))
    : makePeer(["jobs", "held", "waiting"], button("End", `End the queue ${first.queue}`, () => endQueue(latest)));
  return {
    node: row.node,
    update({ shared, elapsed }) {
      latest = shared;
      redraw(row.terms, [shared.conditions, shared.trouble], () => [
        named(shared.lock ?? shared.queue), owner(shared.user), badge(shared.lock ? "lock" : "queue", shared.trouble ? "bad" : ""),
        ...(shared.conditions ?? []).map((c) => element("code", "condition", condition(c))),
      ]);
      row.showDetail(shared.trouble, shared.jobs > 0 && shared.held + shared.waiting === 0 && "no worker is taking its jobs");
      row.showFigures(shared);
      const who = [shared.holds?.map((h) => ({ ...h, left: 0 })), shared.requests?.map((r) => ({ ...r, age: 0 })), shared.held, shared.waiting];
      redraw(row.more, who, () => [describeClaimants(shared)]);
      tickClocks(row.more, shared, elapsed);
    },
  };
}

function describeClaimants({ lock, holds = [], requests = [], held, waiting }) {
  const who = (c) => [named(c.worker ?? c.id ?? c.reply_to), lock && owner(c.user)];
  const more = (shown, all) => all > shown.length && faint(`and ${count(all - shown.length)} more`);
  const hold = (h, i) => line(...who(h),
    badge(lock ? `slot ${h.slot}` : `job ${h.seq}`), h.attempt > 1 && badge(`attempt ${h.attempt}`, "warn"),
    h.fence ? faint(`fence ${h.fence.rawJSON ?? h.fence}`) : badge("grant withdrawn", "bad"),
    clock((now, elapsed) => `${span(Math.ceil(now.holds[i].left - elapsed))} left of ${span(Math.ceil(h.lease))}`));
  const request = (r, i) => line(...who(r), clock((now, elapsed) => `for ${span(now.requests[i].age + elapsed)}`));
  return facts({
    "Held by": [...holds.map(hold), more(holds, held)],
    [lock ? "Waiting" : "Idle workers"]: [...requests.map(request), more(requests, waiting)],
  });
}

function describeEnd({ queue, user, jobs }) {
  const loss = jobs === undefined ? "Any jobs that it has are deleted." : jobs > 0 ? `Its ${plural(jobs, "job")} will be deleted.` : "It has no jobs now.";
  return {
    question: `End the queue ${own(queue)}${user ? ` of ${own(user)}` : ""}?`,
    detail: `${loss} It collects no more, its holds end, and workers that wait are told "cancelled". A later request makes it anew.`,
    verb: "End the queue",
    doing: `Ending the queue ${own(queue)}…`,
  };
}

export function endQueue(first) {
  const { queue, user } = first;
  const read = () => ask("console/queue", { queue, user }).then((answer) => answer.queue);
  confirmLive(first, read, describeEnd, async ({ shown, now }) => {
    if (now?.jobs > 0 && shown.jobs === 0) return nothingDone(`${own(queue)} now has ${plural(now.jobs, "job")}, so nothing was done. Look again.`);
    const { cancelled } = now ? await ask("v1/cancel", { queue, user }) : {};
    if (!cancelled) return nothingDone(`The queue ${own(queue)} had already ended.`);
    return `Ended the queue ${own(queue)}${now.jobs > 0 ? `, with ${plural(now.jobs, "job")}` : ""}.`;
  });
}
