// The outcomes of durable waits that the service still keeps.

import { confirmThen, nothingDone } from "./action.js";
import { own } from "./direction.js";
import { button, byID, element, reconcile, setText } from "./dom.js";
import { describeOutcome } from "./outcomes.js";
import { ask } from "./service.js";
import { span } from "./words.js";

export function drawUncollected(rows, elapsed) {
  reconcile(byID("uncollected-rows"), rows.map((row) => ({ key: row.ref, row, left: row.left - elapsed })), makeRow);
}

function makeRow({ row }) {
  const when = element("span", "when");
  const actions = element("div", "row-actions", button("Discard", `Discard the outcome of ${row.id}`, () => discard(row)));
  return {
    node: element("li", "outcome", ...describeOutcome(row), when, actions),
    update: ({ left }) => setText(when, `expires in ${span(left)}`),
  };
}

function discard(row) {
  const [id, ref] = [own(row.id), row.ref];
  confirmThen({
    question: `Discard the outcome of ${id}?`,
    detail: "It can then never be collected, and the same request starts a new wait.",
    verb: "Discard it",
    doing: `Discarding the outcome of ${id}…`,
  }, async () => {
    const { cancelled, replaced } = await ask("console/cancel", { ref, kept: true });
    if (replaced) return nothingDone(`That outcome had gone, and a later wait has the id ${id}. Nothing was discarded.`);
    return cancelled ? `Discarded the outcome of ${id}.` : nothingDone(`The outcome of ${id} had already gone.`);
  });
}
