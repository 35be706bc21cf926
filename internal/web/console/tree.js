// The pending waits, as a tree of classes. The service sends only what is unfolded.

import { badge, byID, element, reconcile, setText } from "./dom.js";
import { makePager } from "./pager.js";
import { makeWait } from "./wait.js";
import * as words from "./words.js";

const mostChoices = 40; // of the reader's that are remembered, so that a request stays small
const crowded = 8; // entries, from which a branch must be told that it is open to stay so

const choices = new Map(); // by path, the latest last
let crowdedPaths = [];

// folds tells the service how the branches are shown.
export const folds = () => Object.fromEntries([...crowdedPaths.map((path) => [path, { open: true }]), ...choices]);

export function drawTree(entries, elapsed, refresh) {
  crowdedPaths = [];
  drawEntries(byID("tree"), entries, { elapsed, refresh });
}

function drawEntries(list, entries, context) {
  const items = entries.map((entry) => ({ ...entry, ...context, key: entry.ref ?? `branch ${entry.branch.path}` }));
  reconcile(list, items, (item) => (item.wait ? makeWait(item) : makeBranch(item)));
}

function makeBranch({ branch: { path }, refresh }) {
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
  summary.addEventListener("click", () => choose(!details.open, 0));
  return {
    node: element("li", "", details),
    update({ branch, elapsed }) {
      details.open = choices.get(path)?.open ?? branch.open;
      if (branch.paging?.total >= crowded) crowdedPaths.push(path);
      setText(label, branch.label);
      setText(total, words.count(branch.count));
      setText(soonest, branch.soonest ? `next in ${words.span(Math.ceil(branch.soonest - elapsed))}` : "");
      list.classList.toggle("awaited", !branch.open);
      drawEntries(list, branch.entries ?? [], { elapsed, refresh });
      pager.update(branch.paging);
    },
  };
}
