// A plot of the last minute, from the totals that this page has seen.

import { byID, setText } from "./dom.js";

const windowSeconds = 60;
const shortestStep = 0.5; // or an early refresh would turn one message into a spike
const series = ["messages", "matched", "other"];
const figure = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

let previous;
let samples = [];

export function drawRates(state, now) {
  const ended = Object.values(state.outcomes).reduce((a, b) => a + b);
  const totals = { at: now, messages: state.messages, matched: state.outcomes.matched, other: ended - state.outcomes.matched };
  if (previous && now - previous.at < shortestStep) return;
  if (previous && series.every((s) => totals[s] >= previous[s])) { // or else the service has restarted
    samples.push({ at: now, ...Object.fromEntries(series.map((s) => [s, (totals[s] - previous[s]) / (now - previous.at)])) });
  }
  previous = totals;
  samples = samples.filter((sample) => now - sample.at <= windowSeconds);
  if (samples.length > 0) plot(now);
}

function plot(now) {
  const top = roundUp(Math.max(2, ...samples.flatMap((sample) => series.map((s) => sample[s]))));
  const x = (sample) => 100 - (100 * (now - sample.at)) / windowSeconds;
  const points = (s) => samples.map((sample) => `${x(sample)},${100 - (100 * sample[s]) / top}`).join(" ");
  for (const s of series) {
    byID(`line-${s}`).setAttribute("points", points(s));
    setText(byID(`rate-${s}`), figure.format(samples.at(-1)[s]));
  }
  byID("area-messages").setAttribute("points", `${x(samples[0])},100 ${points("messages")} ${x(samples.at(-1))},100`);
  setText(byID("rate-top"), figure.format(top));
  setText(byID("rate-middle"), figure.format(top / 2));
}

// roundUp returns a round number whose half is one too.
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return [1, 2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= n);
}
