// Asks the service for its state, and hands that to the panels.

import { byID, setText } from "./dom.js";
import { drawOutcomes } from "./outcomes.js";
import { drawRates } from "./rates.js";
import { ask, base, Rejection } from "./service.js";
import { startForm } from "./try.js";
import { drawWaits } from "./waits.js";
import { count } from "./words.js";

const mostWaits = 1000;
const period = 1000;

let latest; // {state, at}, while the service answers
let timer;
let turn = 0; // so that a slow answer cannot replace a later one

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const [mine, filter] = [++turn, byID("filter").value.trim()];
  const result = await read(filter).catch((error) => ({ error }));
  if (mine !== turn) return;
  if (result.error) {
    latest = undefined;
    showHealth("bad", "Unreachable", result.error instanceof Rejection
      ? `The service refuses this page: ${result.error.message}.`
      : "The service does not answer. This is what it last said; the page keeps trying.");
  } else {
    latest = { state: result.state, at: performance.now() };
    draw(result.state, filter, result.badFilter);
  }
  document.body.classList.toggle("stale", !latest);
  // However many waits there are to search, a page takes about a tenth of the service's time at most.
  timer = setTimeout(refresh, Math.min(30 * period, Math.max(period, 10 * 1000 * (result.state?.took ?? 0))));
}

// read keeps the page alive while the filter is half typed.
async function read(filter) {
  const query = new URLSearchParams({ limit: mostWaits, ...(filter && { message_class: filter }) });
  try {
    return { state: await ask(`console/state?${query}`) };
  } catch (error) {
    if (!filter || ![400, 429].includes(error.status)) throw error;
    return { ...(await read("")), badFilter: error.message };
  }
}

function draw(state, filter, badFilter) {
  const { service, waits, outcomes } = state;
  if (!service.ready) {
    showHealth("bad", "Not ready", "The service is stopping or has lost its broker. Only durable waits go on.");
  } else if (service.store === "failing") {
    showHealth("warn", "Store failing", "data_dir cannot be written, so durable waits are refused. The log says why.");
  } else {
    showHealth("good", "Live", "");
  }
  setText(byID("about"), [`${service.mode} broker`, state.user].filter(Boolean).join(" · "));
  setText(byID("total-pending"), count(service.pending ?? waits.length) + (service.pending === undefined && state.next ? "+" : ""));
  setText(byID("total-messages"), count(state.messages));
  setText(byID("total-matched"), count(outcomes.matched));
  setText(byID("total-timeout"), count(outcomes.timeout));
  setText(byID("curl"), `curl ${state.user ? "--user NAME " : ""}${base}v1/wait \\\n  -d '{"message_class":"wkf.order","timeout":"5m"}'`);

  const note = byID("filter-note");
  setText(note, badFilter
    ?? (state.next ? `These are the first ${count(waits.length)} waits. Use the filter to find the others.`
      : filter && waits.length === 0 ? "No pending wait concerns that filter." : ""));
  note.hidden = note.textContent === "";
  note.classList.toggle("bad", Boolean(badFilter));
  byID("no-waits").hidden = waits.length > 0 || filter !== "";
  drawRates(state, latest.at / 1000);
  tick();
}

function showHealth(tone, word, alarm) {
  byID("health").className = `badge ${tone}`;
  setText(byID("health"), word);
  setText(byID("alarm"), alarm);
  byID("alarm").hidden = !alarm;
}

// tick keeps the clocks going between answers.
function tick() {
  if (!latest || document.hidden) return;
  const elapsed = (performance.now() - latest.at) / 1000;
  drawWaits(latest.state.waits, elapsed);
  drawOutcomes(latest.state.recent, elapsed);
}

byID("filter").addEventListener("input", () => {
  clearTimeout(timer);
  turn++;
  timer = setTimeout(refresh, period / 5);
});
document.addEventListener("visibilitychange", refresh);
setInterval(tick, period / 2);
startForm(refresh);
refresh();
