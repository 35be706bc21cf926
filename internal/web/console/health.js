// Whether what the page shows can be believed.

import { byID, setText, showText } from "./dom.js";
import { Rejection } from "./service.js";

const staleAfter = 3000;

let watchdog;
let heardAt;

export const isLive = () => !document.body.classList.contains("stale");

// troubles returns what is wrong with a service that answers, the worst first.
function troubles({ service, damage, certificates = [] }) {
  const certificate = ({ key, warning, expired }) => [expired ? "bad" : "warn", `Certificate ${expired ? "expired" : "expiring"}`, `${key}: ${warning}.`];
  return [
    !service.ready && ["bad", "Not ready", "The service is stopping, or its broker is lost or slow to answer. New waits may not be armed."],
    ...certificates.filter((c) => c.expired).map(certificate),
    service.store === "failing" && ["warn", "Store failing", "data_dir cannot be written, so what must be stored is refused. The log says why."],
    damage && ["warn", "Store damaged", `In data_dir, ${damage}. The service went on with what it could read, and the log says more.`],
    ...certificates.filter((c) => !c.expired).map(certificate),
  ].filter(Boolean);
}

export function heard(state) {
  heardAt = new Date();
  const all = troubles(state);
  const [tone, word] = all[0] ?? ["good", "Live"];
  show(tone, word, all.map(([, , alarm]) => alarm).join("\n"));
  document.body.classList.remove("stale");
  expectAnswer();
}

export function lost(error) {
  distrust("bad", "Unreachable", error instanceof Rejection ? `The service refuses this page: ${error.message}.` : "The service cannot be reached.");
}

export function restartHealth() {
  show("", "Connecting", "");
  expectAnswer();
}

export function stopHealth(word) {
  clearTimeout(watchdog);
  show("", word, "");
}

function expectAnswer() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => distrust("warn", "Stale", "The page has had no answer from the service."), staleAfter);
}

function distrust(tone, word, cause) {
  clearTimeout(watchdog);
  show(tone, word, `${cause} ${heardAt ? `This is what it said at ${heardAt.toLocaleTimeString()}. ` : ""}The page keeps trying.`);
  document.body.classList.add("stale");
}

function show(tone, word, alarm) {
  byID("health").className = `badge ${tone}`;
  setText(byID("health"), word);
  byID("alarm").className = `alarm ${tone}`;
  showText(byID("alarm"), alarm);
}
