// The card with tabs. The service counts, searches and pages; this only draws.

import { drawBridges, drawClients } from "./clients.js";
import { byID, setText, showText } from "./dom.js";
import { makePager } from "./pager.js";
import { poll } from "./poll.js";
import { ask, Rejection } from "./service.js";
import { drawTree, folds } from "./tree.js";
import { drawUncollected } from "./uncollected.js";
import { count, sentence, span } from "./words.js";

const longestPause = 30_000;
const typingPause = 200;

const tabs = {
  waits: { noun: "pending wait", hint: "Search by class, id or test", total: (v) => v.pending },
  uncollected: { noun: "uncollected outcome", hint: "Search by class, id or test", total: (v) => v.kept },
  clients: { noun: "client", hint: "Search by id, user or address", total: (v) => v.clients },
  bridges: { noun: "bridge", total: (v) => v.bridges?.length },
};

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

async function read() {
  const request = { tab: openTab(), search: byID("filter").value.trim(), page, folds: folds() };
  return { request, answer: await ask("console/view", request) };
}

function draw({ request, answer }) {
  latest = { request, answer, at: performance.now() };
  // However many waits there are, a page takes about a tenth of the service's time at most.
  const pause = Math.min(longestPause, 10 * 1000 * answer.took);
  for (const [name, tab] of Object.entries(tabs)) {
    const [link, total] = [byID(`tab-${name}`), tab.total(answer)];
    link.hidden = total === undefined && name !== request.tab;
    link.ariaCurrent = name === request.tab ? "page" : null;
    setText(link.querySelector(".badge"), count(total ?? 0));
    byID(`${name}-panel`).hidden = name !== request.tab;
    byID(`no-${name}`).hidden = total > 0;
  }
  const down = answer.bridges?.filter((b) => !b.connected).length ?? 0;
  showText(byID("bridges-down"), down > 0 ? `${down} down` : "");
  setText(byID("total-pending"), count(answer.pending));
  const tab = tabs[request.tab];
  byID("filter").hidden = !tab.hint;
  byID("filter").placeholder = byID("filter").ariaLabel = tab.hint ?? "";
  showText(byID("filter-note"), [
    request.search && tab.hint && tab.total(answer) > 0 && found(answer.found, tab.total(answer), tab.noun),
    pause > 3000 && `With so much to count, this list is refreshed every ${span(pause / 1000)}.`,
  ].filter(Boolean).join(" "));
  page = answer.paging.page;
  pager.update(answer.paging);
  tickView();
  return pause;
}

function found(n, total, noun) {
  return n === 0 ? `No ${noun} has that.` : `Found ${count(n)} of ${count(total)}.`;
}

export function tickView() {
  if (!latest) return;
  const { answer } = latest;
  const elapsed = (performance.now() - latest.at) / 1000;
  const ago = (time) => (Date.parse(answer.now) - Date.parse(time)) / 1000 + elapsed;
  drawTree(answer.entries ?? [], elapsed, view.refresh);
  drawUncollected(answer.kept_rows ?? [], elapsed);
  drawClients(answer.client_rows ?? [], ago);
  drawBridges(answer.bridges ?? [], ago);
}

byID("rows").before(pager.node);
byID("filter").addEventListener("input", () => {
  page = 0;
  view.refresh(typingPause);
});
addEventListener("hashchange", () => {
  page = 0;
  byID("filter").value = "";
  view.refresh();
});
byID("skip").addEventListener("click", (event) => {
  event.preventDefault(); // the address's fragment names the tab
  byID("subject").focus();
});
