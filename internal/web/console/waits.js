// The pending waits, as a tree of classes. Each wait stands once, under the
// first filter that it still needs, so the counts add up.

import { byID, element, reconcile, setText } from "./dom.js";
import * as words from "./words.js";

const roomy = 12; // a branch with no more entries unfolds by itself
const crowded = 50; // and with more than these it folds
const mostConditions = 8;
const dueSeconds = 10;

export function drawWaits(waits, elapsed) {
  const root = newBranch("", "");
  for (const wait of waits) {
    plant(root, { ...wait, age: wait.age + elapsed, left: (wait.left ?? Infinity) - elapsed });
  }
  reconcile(byID("tree"), entries(root), makeEntry);
}

function newBranch(key, label) {
  return { key, label, branches: new Map(), waits: [], seen: new Map(), count: 0, soonest: Infinity };
}

function plant(root, wait) {
  const filter = wait.barrier ?? wait.conditions.find((c) => !c.met).message_class[0];
  // A filter with a slash is MQTT's spelling, in which a dot is just a dot.
  const [joint, segments] = filter.includes("/") ? ["/", filter.split("/")] : [".", filter.match(/(?:\\.|[^.\\])+/gs)];
  let branch = root;
  for (const segment of segments) {
    const label = branch === root ? segment : joint + segment;
    if (!branch.branches.has(label)) branch.branches.set(label, newBranch(`branch ${label}`, label));
    branch = branch.branches.get(label);
    branch.count++;
    branch.soonest = Math.min(branch.soonest, wait.left);
  }
  // Waits without an id can be alike in everything but their clocks.
  const likeness = JSON.stringify({ ...wait, age: 0, left: 0 });
  branch.seen.set(likeness, (branch.seen.get(likeness) ?? 0) + 1);
  branch.waits.push({ key: likeness + branch.seen.get(likeness), wait });
}

const collator = new Intl.Collator("en", { numeric: true });

function entries(branch) {
  const below = [...branch.branches.values()].map(joinChain).sort((a, b) => collator.compare(a.label, b.label));
  return [...branch.waits.sort((a, b) => b.wait.age - a.wait.age), ...below];
}

// joinChain makes one line of segments that have nothing else below them.
function joinChain(branch) {
  if (branch.waits.length > 0 || branch.branches.size !== 1) return branch;
  const [only] = [...branch.branches.values()].map(joinChain);
  return { ...only, key: branch.key, label: branch.label + only.label };
}

const makeEntry = (entry) => (entry.wait ? makeWait(entry.wait) : makeBranch());

function makeBranch() {
  const [label, total, soonest, list] = [element("code"), element("span", "badge"), element("span", "soonest"), element("ul")];
  const summary = element("summary", "", label, total, soonest);
  const details = element("details", "", summary, list);
  let latest;
  let chosen = false; // the reader has folded or unfolded it
  const fill = () => reconcile(list, details.open ? entries(latest) : [], makeEntry);
  summary.addEventListener("click", () => { chosen = true; });
  details.addEventListener("toggle", fill);
  return {
    node: element("li", "", details),
    update(branch) {
      // The two thresholds keep a branch near either from flapping.
      if (!chosen) details.open = branch.waits.length + branch.branches.size <= (details.open ? crowded : roomy);
      latest = branch;
      setText(label, branch.label || "/");
      setText(total, words.count(branch.count));
      setText(soonest, branch.soonest === Infinity ? "" : `next in ${words.span(Math.ceil(branch.soonest))}`);
      fill();
    },
  };
}

function makeWait(first) {
  const [age, left, bar] = [element("span", "faint"), element("span"), element("div")];
  const gauge = element("div", "gauge", bar);
  const clock = element("div", "clock", left, gauge);
  const name = element("b", "", words.name(first));
  name.title = `replies to ${first.reply_to}`;
  const terms = element("div", "terms", name, first.user && element("span", "faint", first.user), ...describe(first), age);
  return {
    node: element("li", "wait", terms, clock),
    update({ wait }) {
      gauge.hidden = wait.left === Infinity;
      setText(age, `${words.span(wait.age)} old`);
      setText(left, gauge.hidden ? "no timeout" : `${words.span(Math.ceil(wait.left))} left`);
      clock.classList.toggle("faint", gauge.hidden);
      clock.classList.toggle("due", wait.left <= dueSeconds);
      if (!gauge.hidden) bar.style.scale = `${Math.max(0, wait.left) / (wait.age + wait.left)} 1`;
    },
  };
}

// describe says what the wait's place in the tree does not.
function describe(wait) {
  const badge = (text) => element("span", "badge", text);
  const chip = (text, met) => element("code", met ? "condition met" : "condition", text);
  const flags = ["follow", "durable"].filter((flag) => wait[flag]).map(badge);
  const all = wait.conditions;
  if (wait.mode === "barrier") return [badge(`barrier: ${wait.arrived ?? 0} of ${wait.parties} arrived`)];
  if (wait.mode === "single") {
    return [...flags, ...[...all[0].message_class.slice(1).map((f) => `and ${f}`), ...words.tests(all[0])].map((text) => chip(text))];
  }
  const shown = all.toSorted((a, b) => Boolean(a.met) - Boolean(b.met)).slice(0, mostConditions);
  return [
    ...flags,
    badge(wait.mode === "all_of" ? `${all.filter((c) => c.met).length} of ${all.length} met` : `any of ${all.length}`),
    ...shown.map((c) => chip(words.condition(c), c.met)),
    all.length > shown.length && element("span", "faint", `and ${all.length - shown.length} more`),
  ];
}
