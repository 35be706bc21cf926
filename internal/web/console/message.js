// The form that explains or publishes a message.

import { attempt } from "./action.js";
import { byID, element } from "./dom.js";
import { describeExplanation } from "./explanation.js";
import { ask, Rejection } from "./service.js";
import * as words from "./words.js";

// A press of Publish this soon after the last, with the same message, is a
// double tap, or a key that is held.
const sameGesture = 1000;

let lastPress = {};
let publishing = false;
let turn = 0; // so that a slow explanation cannot replace a later answer

function show(...parts) {
  byID("answer").replaceChildren(...parts.filter(Boolean));
  byID("answer").scrollIntoView({ block: "nearest" });
}

const say = (tone, text) => show(element("p", tone, text));

async function explain(message) {
  const mine = ++turn;
  say("faint", "Explaining…");
  const parts = await ask("console/explain", message).then(describeExplanation,
    (error) => [element("p", "bad", error instanceof Rejection ? words.sentence(error.message) : "The service did not answer.")]);
  if (mine === turn) show(...parts);
}

async function publish(message) {
  const [before, press] = [lastPress, { text: JSON.stringify(message), at: performance.now() }];
  lastPress = press;
  if (press.text === before.text && press.at - before.at < sameGesture) return;
  turn++;
  setPublishing(true);
  const doubt = "The message may have been sent, and can still take effect. Look before you send it again.";
  await attempt(say, { doing: "Publishing…", doubt }, async () => {
    const { matched } = await ask("console/publish", message);
    const done = `Published${message.retain ? " and retained" : ""}`;
    return matched === undefined ? `${done} through the upstream broker.` : `${done}. It matched ${words.plural(matched, "wait")}.`;
  });
  setPublishing(false);
}

function setPublishing(on) {
  publishing = on;
  byID("explain").ariaDisabled = byID("publish").ariaDisabled = on;
}

// subjectFor spells classes so that the form reads them back: text with a slash
// is one topic, and in any other a comma parts two classes.
function subjectFor(names) {
  const dotted = (name) => (name.includes("/") ? name.replace(/[.*\\]/g, "\\$&").replaceAll("/", ".") : name);
  const topic = (name) => (name.includes("/") ? name : name.replace(/\\(.)|\./g, (_, escaped) => escaped ?? "/"));
  if (names.length > 1) return names.map(dotted).join(", ");
  return names[0].includes(",") ? topic(names[0]) : names[0];
}

// draft fills the form from a condition: its classes, and the fields that it
// tests for one value. The rest is the reader's to write.
export function draft(condition) {
  const equalities = Object.entries(condition.where ?? {}).filter(([, test]) => "eq" in test).map(([path, test]) => [path, test.eq]);
  const whole = equalities.find(([path]) => path === ".");
  byID("subject").value = subjectFor(condition.message_class);
  // A path with dots also reads a key that has them, so nothing needs nesting.
  byID("content").value = whole ? String(whole[1]?.rawJSON ?? whole[1]) : equalities.length > 0 ? JSON.stringify(Object.fromEntries(equalities)) : "";
  byID("retain").checked = false;
  if (!publishing) byID("answer").replaceChildren();
  byID(/[*+#]/.test(byID("subject").value) ? "subject" : "content").focus();
}

byID("publish").addEventListener("click", (event) => {
  if (event.detail > 1) event.preventDefault(); // a double click, however slow
});

byID("message").addEventListener("submit", (event) => {
  event.preventDefault();
  if (publishing) return;
  const message = { to: byID("subject").value, payload: byID("content").value, retain: byID("retain").checked };
  (event.submitter === byID("publish") ? publish : explain)(message);
});
