// The form that explains or publishes a message.

import { byID, element, setText } from "./dom.js";
import { ask, Rejection } from "./service.js";
import * as words from "./words.js";

const labels = {
  class: { subject: ["Class", "commas between several", "wkf.order.approved"], content: ["Value", "one element a line", "42\nok"] },
  topic: { subject: ["Topic", "as a device would publish", "zigbee2mqtt/door"], content: ["Payload", "", '{"contact":true}'] },
};

const effects = { ends: "would end", advances: "would meet one condition", feeds: "would get it, and go on" };

export function startForm(published) {
  const form = byID("message");
  let busy = false; // so that a double click publishes once
  const relabel = () => {
    const kind = form.elements.kind.value;
    for (const [field, [name, hint, example]] of Object.entries(labels[kind])) {
      setText(byID(`${field}-name`), name);
      setText(byID(`${field}-hint`), hint);
      byID(field).placeholder = example;
    }
    byID("publish").hidden = kind === "topic"; // a plain publish is MQTT's own
  };
  form.addEventListener("change", relabel);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    const [action, message] = [event.submitter === byID("publish") ? publish : explain, read(form)];
    byID("answer").replaceChildren(...(await action(message).catch(complain)).filter(Boolean));
    busy = false;
    if (action === publish) published();
  });
  relabel();
}

function read(form) {
  const [subject, content] = [byID("subject").value, byID("content").value];
  if (form.elements.kind.value === "topic") return { topic: subject, payload: content };
  return {
    message_class: subject.split(",").map((name) => name.trim()).filter(Boolean),
    value: content ? content.replace(/\n$/, "").split("\n") : [],
  };
}

function complain(error) {
  return [element("p", "bad", error instanceof Rejection ? error.message : "The service did not answer.")];
}

async function publish(message) {
  const { matched } = await ask("v1/publish", message);
  return [element("p", "good", `Published. It matched ${words.plural(matched, "wait")}.`)];
}

async function explain(message) {
  const e = await ask("v1/explain", message);
  const row = (name, text) => [element("dt", "", name), element("dd", "", element("code", "", text))];
  return [
    element("dl", "", ...row("Class", e.message_class.join(", ")), ...row("Value", JSON.stringify(e.value))),
    e.may_not_publish && element("p", "bad", `You may not publish ${e.may_not_publish.join(", ")}.`),
    ...findings(`It would match ${words.count(e.matched)} of ${words.plural(e.considered, "pending wait")}`, e.matches, e.matched),
    ...(e.nearly_matched ? findings("Near misses", e.near_misses, e.nearly_matched) : []),
  ];
}

function findings(heading, shown, total) {
  return [
    element("h3", "", heading),
    ...shown.map((f) => element("div", f.effect ? "finding hit" : "finding",
      element("div", "terms", element("b", "", words.name(f)), element("code", "condition", f.barrier ?? words.condition(f.conditions[0]))),
      ...(f.reasons ?? [effects[f.effect]]).map((text) => element("p", "faint", text)))),
    total > shown.length && element("p", "faint", `and ${words.count(total - shown.length)} more`),
  ];
}
