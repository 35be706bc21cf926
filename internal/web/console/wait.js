// One pending wait: what it needs, how far it has got, and what can be done about it.

import { confirmThen, nothingDone } from "./action.js";
import { own } from "./direction.js";
import { badge, button, element, faint, named, owner, redraw, setText, showText } from "./dom.js";
import { endQueue } from "./locks.js";
import { draft } from "./message.js";
import { ask } from "./service.js";
import * as words from "./words.js";

const mostConditions = 8;
const dueSeconds = 10;

export function makeWait({ ref, place, wait: first }) {
  let latest;
  const [terms, progress, reason] = [element("div", "terms"), element("p", "progress"), element("p", "reason")];
  const [age, left, bar] = [element("span", "faint"), element("span"), element("div")];
  const gauge = element("div", "gauge", bar);
  const clock = element("div", "clock", left, gauge, age);
  const name = words.name(first);
  const needed = () => latest.conditions.find((c) => !c.met && !c.failure) ?? latest.conditions[0];
  const actions = element("div", "row-actions",
    first.conditions && button("Try", `Try a message for ${name}`, () => draft(needed())),
    first.mode === "queue"
      ? button("End", `End the queue ${name}`, () => endQueue(latest))
      : button("Cancel", `Cancel ${name}`, () => cancel(ref, first, place)));
  return {
    node: element("li", "wait", element("div", "about", terms, progress, reason), clock, actions),
    update({ wait, elapsed }) {
      latest = wait;
      redraw(terms, [wait.arrived, wait.conditions?.map((c) => c.met)], () => describe(wait));
      const said = standing(wait);
      showText(progress, said.progress);
      showText(reason, said.reason);
      const remaining = (wait.left ?? Infinity) - elapsed;
      gauge.hidden = remaining === Infinity;
      setText(age, `${words.span(wait.age + elapsed)} old`);
      setText(left, gauge.hidden ? "no timeout" : `${words.span(Math.ceil(remaining))} left`);
      clock.classList.toggle("faint", gauge.hidden);
      clock.classList.toggle("due", remaining <= dueSeconds);
      if (!gauge.hidden) bar.style.scale = `${Math.max(0, remaining) / (wait.age + wait.left)} 1`;
    },
  };
}

// standing says nothing twice: a reason repeats some progress, and a barrier's is in its badge.
function standing({ barrier, conditions = [], causes = [] }) {
  const isProgress = (cause) => cause.kind === "under_way" && cause.conditions;
  const others = barrier ? [] : causes.filter((cause) => !isProgress(cause));
  const said = others.filter((cause) => cause.progress).flatMap((cause) => cause.conditions ?? []).map((i) => conditions[i].progress);
  const label = (c) => (conditions.length > 1 ? `${c.message_class[0]}: ` : "");
  const moving = conditions.filter((c) => c.progress && !said.includes(c.progress)).slice(0, mostConditions);
  return { progress: moving.map((c) => label(c) + c.progress).join("; "), reason: others.map((cause) => cause.text).join("; ") };
}

// describe says what the wait's place in the tree does not.
function describe(wait) {
  const name = named(words.name(wait));
  if (wait.reply_to) name.title = `replies to ${wait.reply_to}`;
  const flags = ["follow", "durable", "in_order", "together"].filter((flag) => wait[flag]).map((flag) => badge(flag.replace("_", " ")));
  return [name, owner(wait.user), ...flags, ...describeTerms(wait)];
}

function describeTerms({ mode, conditions: all, arrived = 0, parties, need, slots, worker }) {
  const chip = (text, kind = "") => element("code", `condition ${kind}`, text);
  if (mode === "barrier") return [badge(`barrier: ${arrived} of ${parties} arrived`)];
  if (mode === "lock") return [badge(slots > 1 ? `lock of ${slots} slots` : "lock")];
  if (mode === "job") return [badge(worker ? `job for ${own(worker)}` : "job")];
  if (mode === "queue") return [badge("queue"), ...all.slice(0, mostConditions).map((c) => chip(words.condition(c)))];
  if (mode === "single") return [...all[0].message_class.slice(1).map((f) => `and ${f}`), ...words.tests(all[0])].map((text) => chip(text));
  const rank = (c) => (c.met || c.failure ? 1 : 0);
  const shown = all.toSorted((a, b) => rank(a) - rank(b)).slice(0, mostConditions);
  const [met, successes] = [all.filter((c) => c.met).length, all.filter((c) => !c.failure).length];
  return [
    mode === "all_of" ? badge(`${met} of ${successes} met${need ? `, needs ${need}` : ""}`) : successes > 1 && badge(`any of ${successes}`),
    ...shown.map((c) => (c.failure ? chip(`fails on ${words.condition(c)}`, "failure") : chip(words.condition(c), c.met && "met"))),
    all.length > shown.length && faint(`and ${all.length - shown.length} more`),
  ];
}

function cancel(ref, wait, place) {
  const name = own(words.name(wait));
  confirmThen({
    question: `Cancel ${name}?`,
    detail: `It waits for ${place}${wait.user ? `, and belongs to ${own(wait.user)}` : ""}. Whoever is waiting is told "cancelled".`,
    verb: "Cancel the wait",
    doing: `Cancelling ${name}…`,
  }, async () => {
    const { cancelled, replaced } = await ask("console/cancel", { ref });
    if (replaced) return nothingDone(`${name} has been armed anew since you pressed Cancel, and still waits. Press Cancel again to end that wait.`);
    return cancelled ? `Cancelled ${name}.` : nothingDone(`${name} had already ended, so nothing was cancelled.`);
  });
}
