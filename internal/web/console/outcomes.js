// The waits that ended last.

import { byID, element, reconcile, setText } from "./dom.js";
import { span } from "./words.js";

export function drawOutcomes(outcomes, elapsed) {
  // A restart counts from 1 again, so the number alone is no key.
  const items = outcomes.map((outcome) => ({ key: JSON.stringify({ ...outcome, ago: 0 }), outcome, ago: outcome.ago + elapsed }));
  reconcile(byID("outcomes"), items, makeOutcome);
  byID("outcomes").hidden = outcomes.length === 0;
  byID("no-outcomes").hidden = outcomes.length > 0;
}

function makeOutcome({ outcome: o }) {
  const when = element("span", "when");
  const waited = o.waited < 1 ? `${Math.round(o.waited * 1000) || "<1"}ms` : span(o.waited);
  const subject = element("code", "", o.class ?? o.waited_for + (o.has_others ? " …" : ""));
  subject.title = `waited for ${o.waited_for}${o.has_others ? " and more" : ""}`;
  const terms = element("div", "terms",
    o.id && element("b", "", o.id),
    o.user && element("span", "faint", o.user),
    subject,
    o.value_start && element("code", "condition", o.value_start));
  return {
    node: element("li", "", element("span", `badge ${o.status}`, o.status), terms, when),
    update: ({ ago }) => setText(when, `after ${waited} · ${span(ago)} ago`),
  };
}
