// Connects the parts of the page, and hands them the service's state.

import { afterEachAction } from "./action.js";
import { byID, setText } from "./dom.js";
import { heard, isLive, lost, restartHealth } from "./health.js";
import "./message.js";
import { drawOutcomes } from "./outcomes.js";
import { period, poll } from "./poll.js";
import { drawRates } from "./rates.js";
import { ask, base } from "./service.js";
import { askToSignIn, showUser, startSession } from "./session.js";
import { forgetView, showOwners, tickView, view } from "./view.js";
import { count } from "./words.js";

let latest; // {recent, at}

const pulse = poll(() => ask("console/state"), draw, (error) => (error.status === 401 ? askToSignIn(error.message) : lost(error)));

function draw(state) {
  latest = { recent: state.recent, at: performance.now() };
  heard(state);
  showUser(state.user);
  showOwners(state.admin);
  setText(byID("about"), `${state.service.mode} broker`);
  // Only an ordinary user sees less than the whole service.
  for (const scope of document.querySelectorAll("[data-scope]")) {
    setText(scope, state.admin ? "" : scope.dataset.scope);
  }
  setText(byID("total-messages"), count(state.messages));
  setText(byID("total-matched"), count(state.outcomes.matched));
  setText(byID("total-timeout"), count(state.outcomes.timeout));
  setText(byID("curl"), `curl ${state.user ? "--user NAME " : ""}${base}v1/wait \\\n  -d '{"message_class":"wkf.order","timeout":"5m"}'`);
  drawRates(state, latest.at / 1000);
  tick();
}

// tick keeps the clocks going between answers, as long as those come.
function tick() {
  if (!latest || document.hidden || !isLive()) return;
  drawOutcomes(latest.recent, (performance.now() - latest.at) / 1000);
  tickView();
}

setInterval(tick, period / 2);
afterEachAction(() => {
  pulse.refresh();
  view.refresh();
});
startSession(() => {
  restartHealth();
  pulse.start();
  view.start();
}, () => {
  pulse.stop();
  view.stop();
  latest = undefined;
  forgetView();
});
