// One topic: its latest message and, when it is open, its fields and the command that waits for it.

import { waitCommand } from "./command.js";
import { badge, button, element, faint, opener, reconcile, redraw, setText, showText } from "./dom.js";
import { own } from "./direction.js";
import { payload, plural, span } from "./words.js";

let opened = "";

// openTopic tells the service whose details are wanted.
export const openTopic = () => opened;

export function describePayload(t) {
  const value = t.size === 0 ? faint("empty") : element("code", "condition value", payload(t.payload, t.cut));
  return [t.encoding && badge(t.encoding), value, t.retained && badge("retained")];
}

export function makeTopic({ place, refresh }) {
  const [label, latest, when, more] = [element("code"), element("div", "latest"), element("span", "when"), element("div", "more")];
  const name = opener(() => {
    opened = opened === place ? "" : place;
    refresh();
  }, label);
  name.ariaLabel = `Details of ${place}`;
  const node = element("li", "topic", name, latest, when, more);
  return {
    node,
    update({ topic: t, label: text, details, elapsed }) {
      setText(label, text ?? place);
      redraw(latest, [t.payload, t.size, t.retained], () => describePayload(t));
      setText(when, t.age === undefined ? "not heard" : `${span(t.age + elapsed)} ago`);
      name.ariaExpanded = opened === place;
      reconcile(more, opened === place && details?.topic === place ? [{ key: place, details }] : [], makeDetails);
    },
  };
}

function makeDetails({ details: { filter } }) {
  const [summary, whole, fields, hint] = [element("p", "reason"), element("code", "whole"), element("div", "terms"), element("p", "reason")];
  const command = element("pre");
  const copy = button("Copy", "Copy the command", () => {
    getSelection().selectAllChildren(command);
    // navigator.clipboard is missing on a page without TLS.
    setText(copy, document.execCommand("copy") ? "Copied" : "Selected");
  });
  let chosen; // as it was when it was pressed, so that the command holds still
  const isChosen = (field) => field?.path === chosen?.path && field?.json === chosen?.json;
  function choose(field) {
    chosen = isChosen(field) ? undefined : field;
    setText(command, waitCommand(filter, chosen));
    setText(copy, "Copy");
    for (const [path, view] of fields.views ?? []) view.node.ariaPressed = path === chosen?.path;
  }
  choose();
  // A filter without a slash is in dot notation, which has no way to leave those out.
  const reach = element("p", "reason");
  showText(reach, filter.includes("/") ? "" : "This topic has one level, so the command also matches every topic below it.");
  return {
    node: element("div", "", whole, summary, fields, element("div", "command", command, copy), reach, hint),
    update({ details: t }) {
      setText(whole, payload(t.payload, t.cut));
      setText(summary, [
        `${plural(t.size, "byte")}${t.cut ? ", of which this is the start" : ""}`,
        t.count > 0 ? `${plural(t.count, "message")} since the start` : "retained before the start",
        t.client_id && `from ${own(t.client_id)}`, t.user && `user ${own(t.user)}`, t.via && "through attesa/publish",
      ].filter(Boolean).join(" · "));
      const unique = new Map(t.fields.toReversed().map((field) => [field.path, field])); // a test reads the first of a name
      reconcile(fields, [...unique.values()].reverse().map((field) => ({ key: field.path, field, pressed: isChosen(field) })), (item) => makeField(item, choose));
      showText(hint, unique.size > 0 ? "Press a field to wait for that value." : "");
    },
  };
}

function makeField({ field: first }, choose) {
  let latest;
  const node = button("", `Wait for ${first.path}`, () => choose(latest));
  node.classList.add("field");
  return {
    node,
    update({ field, pressed }) {
      latest = field;
      node.ariaPressed = pressed;
      setText(node, `${field.path === "." ? "payload" : field.path} = ${field.json}`);
    },
  };
}
