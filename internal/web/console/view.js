// The card with tabs. The service counts, searches and pages; this only draws.

import { drawBridges } from "./bridges.js";
import { drawClients, openClient } from "./clients.js";
import { byID, setText, showText } from "./dom.js";
import { drawLocks } from "./locks.js";
import { makePager } from "./pager.js";
import { poll } from "./poll.js";
import { ask, Rejection } from "./service.js";
import { openTopic } from "./topics.js";
import { makeTree } from "./tree.js";
import { drawUncollected } from "./uncollected.js";
import { count, plural, sentence, span } from "./words.js";

const longestPause = 30_000;
const typingPause = 200;

const tabs = {
  waits: { noun: "pending wait", hint: "Search by class, id or test", total: (v) => v.pending },
  topics: { noun: "topic", hint: "Search by topic, field or client", total: (v) => v.topics, always: true },
  locks: { noun: "lock or queue", hint: "Search by name or holder", total: (v) => v.shared },
  uncollected: { noun: "uncollected outcome", hint: "Search by class, id or test", total: (v) => v.kept },
  clients: { noun: "client", hint: "Search by id, user or address", total: (v) => v.clients },
  bridges: { noun: "bridge", total: (v) => v.bridges?.length },
};

const trees = { waits: makeTree(byID("tree")), topics: makeTree(byID("topic-tree")) };
const filter = byID("filter");

let latest; // {request, answer, at}
let page = 0;

export const view = poll(read, draw, (error) => {
  if (error.status === 401) return; // the sign-in form is on its way
  showText(byID("filter-note"), `This list is out of date. ${error instanceof Rejection ? sentence(error.message) : ""}`);
});

const pager = makePager((wanted) => {
  page = wanted;
  view.refresh();
});

// Only an admin sees others' rows, and needs to be told whose each is.
export const showOwners = (shown) => document.body.classList.toggle("admin", shown);

function openTab() {
  return Object.hasOwn(tabs, location.hash.slice(1)) ? location.hash.slice(1) : "waits";
}

export function focusOpenTab() {
  const link = byID(`tab-${openTab()}`);
  link.hidden = false;
  link.focus({ preventScroll: true });
}

async function read() {
  const tab = openTab();
  const only = byID("only").elements.only.value;
  const request = { tab, search: filter.value.trim(), page, folds: trees[tab]?.folds(), only, client: openClient(), topic: openTopic() };
  return { request, answer: await ask("console/view", request) };
}

function draw({ request, answer }) {
  latest = { request, answer, at: performance.now() };
  // However many waits there are, a page takes about a tenth of the service's time at most.
  const pause = Math.min(longestPause, 10 * 1000 * answer.took);
  for (const [name, tab] of Object.entries(tabs)) {
    const [link, total] = [byID(`tab-${name}`), tab.total(answer)];
    link.hidden = total === undefined && !tab.always && name !== request.tab;
    link.ariaCurrent = name === request.tab ? "page" : null;
    if (!tab.always) setText(link.querySelector(".badge"), count(total ?? 0));
    byID(`${name}-panel`).hidden = name !== request.tab;
    byID(`no-${name}`).hidden = total > 0 || (name === "clients" && answer.found > 0);
  }
  const down = answer.bridges?.filter((b) => !b.connected).length ?? 0;
  showText(byID("bridges-down"), down > 0 ? `${down} down` : "");
  showText(byID("logins-refused"), answer.refused_logins > 0 ? `${count(answer.refused_logins)} refused` : "");
  byID("only").hidden = request.tab !== "clients";
  setText(byID("total-pending"), count(answer.pending));
  const tab = tabs[request.tab];
  filter.hidden = !tab.hint;
  filter.placeholder = filter.ariaLabel = tab.hint ?? "";
  showText(byID("filter-note"), [
    summary(request, answer, tab),
    pause > 3000 && `With so much to count, this list is refreshed every ${span(pause / 1000)}.`,
  ].filter(Boolean).join(" "));
  page = answer.paging.page;
  pager.update(answer.paging);
  tickView();
  return pause;
}

function summary({ tab: name, search, only }, answer, tab) {
  const total = tab.total(answer);
  if (name === "clients" && (search || only)) return answer.found > 0 ? `Found ${count(answer.found)}.` : "Found none.";
  if (!total || !tab.hint) return "";
  if (!search) return tab.always ? `${plural(total, tab.noun)}, heard since the start or retained.` : "";
  return answer.found === 0 ? `No ${tab.noun} has that.` : `Found ${count(answer.found)} of ${count(total)}.`;
}

// forgetView stops the clocks, until the next answer.
export function forgetView() {
  latest = undefined;
}

export function tickView() {
  if (!latest) return;
  const { request, answer } = latest;
  const elapsed = (performance.now() - latest.at) / 1000;
  const ago = (time) => (Date.parse(answer.now) - Date.parse(time)) / 1000 + elapsed;
  for (const [name, tree] of Object.entries(trees)) {
    tree.draw((name === request.tab && answer.entries) || [], { elapsed, details: answer.topic, refresh: view.refresh });
  }
  drawLocks(answer.shared_rows ?? [], elapsed);
  drawUncollected(answer.kept_rows ?? [], elapsed);
  drawClients(answer, ago, view.refresh);
  drawBridges(answer.bridges ?? [], ago);
}

byID("rows").before(pager.node);
filter.addEventListener("input", () => {
  page = 0;
  view.refresh(typingPause);
});
byID("only").addEventListener("change", () => {
  page = 0;
  view.refresh();
});
addEventListener("hashchange", () => {
  page = 0;
  filter.value = "";
  view.refresh();
});
byID("skip").addEventListener("click", (event) => {
  event.preventDefault(); // the address's fragment names the tab
  byID("subject").focus();
});
