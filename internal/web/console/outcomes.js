// The waits that ended last.

import { badge, byID, element, faint, named, owner, reconcile, setText } from "./dom.js";
import { span, value } from "./words.js";

export function drawOutcomes(outcomes, elapsed) {
  // A restart counts from 1 again, so the number alone is no key.
  const items = outcomes.map((outcome) => ({ key: JSON.stringify({ ...outcome, ago: 0 }), outcome, ago: outcome.ago + elapsed }));
  reconcile(byID("outcomes"), items, makeOutcome);
  byID("outcomes").hidden = outcomes.length === 0;
  byID("no-outcomes").hidden = outcomes.length > 0;
}

function makeOutcome({ outcome }) {
  const when = element("span", "when");
  const waited = outcome.waited < 1 ? `${Math.round(outcome.waited * 1000) || "<1"}ms` : span(outcome.waited);
  return {
    node: element("li", "outcome", ...describeOutcome(outcome), when),
    update: ({ ago }) => setText(when, `after ${waited} · ${span(ago)} ago`),
  };
}

// describeOutcome returns the first two cells of a row.
export function describeOutcome(o) {
  const status = o.failure ? "failed" : o.status;
  const terms = element("div", "terms",
    named(o.id),
    owner(o.user),
    ...o.subjects.flatMap(describeSubject),
    o.more && faint(`and ${o.more} more`));
  return [badge(status, status), element("div", "about", terms, o.reason && element("p", "reason", o.reason))];
}

function describeSubject(s) {
  const name = element("code", "", s.class ?? s.filter);
  name.title = `waited for ${s.filter}`;
  return [name, ...describeValue(s.value ?? [], s), s.silent && faint("fell silent"), s.hidden && faint("(not yours to receive)")];
}

export function describeValue(elements, { cut, base64 }) {
  return elements.length === 0 ? [] : [base64 && badge("base64"), element("code", "condition value", value(elements, cut))];
}
