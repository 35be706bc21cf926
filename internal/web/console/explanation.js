// What a message would do.

import { element, faint, named, owner } from "./dom.js";
import { describeValue } from "./outcomes.js";
import * as words from "./words.js";

const effects = {
  ends: "would end",
  advances: "would get further, and go on",
  feeds: "would get it, and go on",
  queues: "would get it as a job",
  postpones: "would hear it, and wait for silence anew",
};

export function describeExplanation(e) {
  const row = (name, ...content) => [element("dt", "", name), element("dd", "", ...content)];
  return [
    e.may_not_publish && element("p", "bad", `You may not publish ${e.may_not_publish.join(", ")}.`),
    ...findings(`It would match ${words.count(e.matched)} of ${words.plural(e.considered, "pending wait")}`, e.matches, e.matched),
    ...(e.nearly_matched ? findings("Near misses", e.near_misses, e.nearly_matched) : []),
    element("dl", "",
      ...row("Class", element("code", "", e.message_class.join(", "))),
      ...row("Value", ...describeValue(e.value, { base64: e.encoding }), e.value.length === 0 && faint("none"))),
  ];
}

function findings(heading, shown, total) {
  return [element("h3", "", heading), ...shown.map(describeFinding), total > shown.length && element("p", "faint", `and ${words.count(total - shown.length)} more`)];
}

function describeFinding(f) {
  const fails = f.effect === "ends" && f.conditions[0].failure;
  const terms = element("div", "terms",
    named(words.name(f)),
    owner(f.user),
    element("code", "condition", f.barrier ?? words.condition(f.conditions[0])));
  const said = [fails ? "would end as a failure" : effects[f.effect], ...(f.reasons ?? [])].filter(Boolean);
  return element("div", fails ? "finding failure" : f.effect ? "finding hit" : "finding", terms, ...said.map((text) => element("p", "faint", text)));
}
