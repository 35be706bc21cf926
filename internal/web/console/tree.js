// The pending waits as a tree of classes, or the topics as one of levels. The service sends only what is unfolded.

import { badge, element, reconcile, setText } from "./dom.js";
import { makePager } from "./pager.js";
import { makeTopic } from "./topics.js";
import { makeWait } from "./wait.js";
import * as words from "./words.js";

const mostChoices = 40; // of the reader's that are remembered, so that a request stays small
const crowded = 8; // entries, from which a branch must be told that it is open to stay so

export function makeTree(list) {
  const choices = new Map(); // by path, the latest last
  let crowdedPaths = [];
  return {
    // folds tells the service how the branches are shown.
    folds: () => Object.fromEntries([...crowdedPaths.map((path) => [path, { open: true }]), ...choices]),
    draw(entries, context) {
      crowdedPaths = [];
      drawEntries(list, entries, { ...context, choices, crowdedPaths });
    },
  };
}

function keyOf({ branch, ref, place }) {
  return branch ? `${branch.hits ? "hits" : "branch"} ${branch.path}` : ref ?? `topic ${place}`;
}

function drawEntries(list, entries, context) {
  const items = entries.map((entry) => ({ ...entry, ...context, context, key: keyOf(entry) }));
  reconcile(list, items, (item) => (item.wait ? makeWait(item) : item.topic ? makeTopic(item) : makeBranch(item)));
}

function makeBranch({ branch: { path, hits }, choices, refresh }) {
  function choose(open, page) {
    choices.delete(path);
    choices.set(path, { chosen: true, open, page });
    if (choices.size > mostChoices) choices.delete(choices.keys().next().value);
    refresh();
  }
  const [label, total, soonest, list] = [element("code"), badge(), element("span", "soonest"), element("ul")];
  const pager = makePager((page) => choose(true, page));
  const summary = element("summary", "", label, total, soonest);
  const details = element("details", "", summary, element("div", "below", pager.node, list));
  summary.addEventListener("click", (event) => (hits ? event.preventDefault() : choose(!details.open, 0)));
  summary.classList.toggle("hits", Boolean(hits));
  return {
    node: element("li", "", details),
    update({ branch, elapsed, crowdedPaths, context }) {
      details.open = hits || (choices.get(path)?.open ?? branch.open);
      if (branch.paging?.total >= crowded) crowdedPaths.push(path);
      setText(label, branch.label);
      setText(total, words.count(branch.count));
      setText(soonest, branch.soonest ? `next in ${words.span(Math.ceil(branch.soonest - elapsed))}` : "");
      list.classList.toggle("awaited", !branch.open);
      drawEntries(list, branch.entries ?? [], context);
      pager.update(branch.paging);
    },
  };
}
