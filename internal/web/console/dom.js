// Everything on the page is built here, from elements and text nodes, so that
// nothing a user has named or sent is ever read as markup.

export const byID = (id) => document.getElementById(id);

// element makes one, leaving out the children that are empty.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

// setText leaves equal text alone, which keeps a selection in it.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// reconcile gives parent a child for each item. A child lasts as long as its
// item's key does, and with it the focus, selection and folding inside it.
// make(item) returns {node, update}, and update(item) is called every time.
export function reconcile(parent, items, make) {
  const before = parent.views ?? new Map();
  parent.views = new Map(items.map((item) => [item.key, before.get(item.key) ?? make(item)]));
  for (const [key, view] of before) {
    if (!parent.views.has(key)) view.node.remove();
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

// button makes a row's small one. Its label tells it from those of other rows.
export function button(text, label, press) {
  const made = element("button", "small", text);
  made.type = "button";
  made.ariaLabel = label;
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
