// Everything on the page is built here, from elements and text nodes, so that
// nothing a user has named or sent is ever read as markup.

import { nodesOf, own } from "./direction.js";

export const byID = (id) => document.getElementById(id);

// element makes one, leaving out the children that are empty.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean).flatMap((child) => (typeof child === "string" ? nodesOf(child) : child)));
  return made;
}

// setText leaves equal text alone, which keeps a selection in it.
export function setText(target, text) {
  if (target.shownText !== text) target.replaceChildren(...nodesOf(text).filter(Boolean));
  target.shownText = text;
}

// reconcile gives parent a child for each item. A child lasts as long as its
// item's key does, and with it the focus, selection and folding inside it.
// make(item) returns {node, update}, and update(item) is called every time.
export function reconcile(parent, items, make) {
  const before = parent.views ?? new Map();
  parent.views = new Map(items.map((item) => [item.key, before.get(item.key) ?? make(item)]));
  for (const [key, view] of before) {
    if (parent.views.has(key)) continue;
    if (view.node.contains(document.activeElement)) parent.closest("[tabindex]")?.focus({ preventScroll: true });
    view.node.remove();
  }
  let place = parent.firstChild;
  for (const item of items) {
    const view = parent.views.get(item.key);
    if (view.node === place) place = place.nextSibling;
    else parent.insertBefore(view.node, place);
    view.update(item);
  }
}

export const badge = (text, tone = "") => element("span", `badge ${tone}`, text);

export const faint = (text) => text && element("span", "faint", text);

// named and owner say whose a row is.
export const named = (name) => name && element("b", "", own(name));
export const owner = (user) => user && element("span", "owner", own(user));

// button makes a row's small one. Its label tells it from those of other rows.
export function button(text, label, press) {
  const made = element("button", "small", text);
  made.type = "button";
  made.ariaLabel = label;
  made.addEventListener("click", press);
  return made;
}

// opener makes a button that opens its row, or closes it.
export function opener(press, ...children) {
  const made = element("button", "opener", ...children);
  made.type = "button";
  made.addEventListener("click", press);
  return made;
}

// showText hides an element that has nothing to say.
export function showText(target, text) {
  setText(target, text);
  target.hidden = !text;
}

// redraw replaces parent's children only when what they are made from has changed.
export function redraw(parent, source, make) {
  const text = JSON.stringify(source);
  if (parent.drawn !== text) parent.replaceChildren(...make().filter(Boolean));
  parent.drawn = text;
}
