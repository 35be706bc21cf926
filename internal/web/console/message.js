// The form that explains or publishes a message.

import { attempt } from "./action.js";
import { byID, element } from "./dom.js";
import { describeExplanation } from "./explanation.js";
import { ask, Rejection } from "./service.js";
import * as words from "./words.js";

let published = {}; // the last message, and how often in a row
let publishing = false;
let ignored = false; // a press, while the last was not answered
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
  turn++;
  setPublishing(true);
  const doubt = "The message may have been sent, and can still take effect. Look before you send it again.";
  await attempt(say, { doing: "Publishing…", doubt }, async () => {
    const [text, before] = [JSON.stringify(message), published];
    published = {};
    const answer = await ask("console/publish", message);
    published = { text, times: text === before.text ? before.times + 1 : 1 };
    return [describePublish(message, answer), published.times > 1 && `It has now gone out ${published.times} times.`].filter(Boolean).join(" ");
  });
  setPublishing(false);
  if (ignored) sayIgnored();
}

function describePublish({ retain, payload }, { matched, ended }) {
  const where = matched === undefined ? " through the upstream broker" : "";
  const done = !retain ? `Published${where}.` : payload ? `Published and retained${where}.` : `Published an empty message${where}, which clears the retained one.`;
  if (matched === undefined) return done;
  if (ended === matched || matched === 0) return `${done} It matched ${words.plural(matched, "wait")}.`;
  if (ended === undefined) return `${done} ${words.plural(matched, "wait")} took it.`;
  const goOn = `${words.plural(matched - ended, "wait")} took it and ${matched - ended === 1 ? "goes" : "go"} on.`;
  return `${done} ${ended > 0 ? `It ended ${words.plural(ended, "wait")}. ` : ""}${goOn}`;
}

// sayIgnored tells of a press that published nothing, once the press before it has been answered.
function sayIgnored() {
  ignored = publishing;
  if (publishing || byID("answer").querySelector(".ignored")) return;
  byID("answer").append(element("p", "warn ignored", "A double click, or a press before the answer, counts once. Press again to repeat the message."));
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

// draft fills the form from a condition: its classes, and its topic's latest
// payload with the fields that it tests for one value. The rest is the reader's to write.
export async function draft({ message_class: filters, where }) {
  const mine = ++turn;
  byID("subject").value = byID("content").value = "";
  byID("retain").checked = false;
  const example = await ask("console/example", { filter: filters[0], where }).catch(() => undefined);
  if (mine !== turn) return;
  byID("subject").value = subjectFor(filters);
  byID("content").value = example?.payload ?? "";
  if (!publishing) show(...describeExample(example));
  byID(/[*+#]/.test(byID("subject").value) ? "subject" : "content").focus();
}

function describeExample(example) {
  if (!example) return [element("p", "bad", "The service did not answer, so the payload is yours to write.")];
  const { model, partial, unmet = [] } = example;
  const source = partial ? `The last message on ${model} is too long to remember, so this has only the fields that are tested.` : `This is made from the last message on ${model}.`;
  return [model && element("p", "faint", source), unmet.length > 0 && element("p", "warn", `Still to change: ${unmet.join("; ")}.`)];
}

const form = byID("message");

byID("publish").addEventListener("click", (event) => {
  if (event.detail !== 2) return; // the second half of a double click, however slow
  event.preventDefault();
  sayIgnored();
});

form.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target !== byID("content")) event.preventDefault(); // a key that is held
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const publishes = event.submitter === byID("publish");
  if (publishing) {
    ignored ||= publishes;
    return;
  }
  const message = { to: byID("subject").value, payload: byID("content").value, retain: byID("retain").checked };
  (publishes ? publish : explain)(message);
});
