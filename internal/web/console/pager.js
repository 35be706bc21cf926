// The line above a list that is longer than a page.

import { button, element, setText } from "./dom.js";
import { count } from "./words.js";

// makePager calls turn with the number of the page that is wanted.
export function makePager(turn) {
  let latest;
  const step = (text, label, page) => button(text, label, () => turn(page(latest)));
  const back = [step("«", "First page", () => 0), step("‹", "Previous page", (p) => p.page - 1)];
  const on = [step("›", "Next page", (p) => p.page + 1), step("»", "Last page", (p) => p.total)];
  const range = element("span", "faint");
  const node = element("div", "pager", ...back, range, ...on);
  node.hidden = true;
  return {
    node,
    update(paging = { from: 0, to: 0, total: 0 }) {
      latest = paging;
      node.hidden = paging.to - paging.from === paging.total;
      setText(range, `${count(paging.from + 1)}–${count(paging.to)} of ${count(paging.total)}`);
      for (const b of back) b.ariaDisabled = paging.from === 0; // which, unlike disabled, keeps the focus
      for (const b of on) b.ariaDisabled = paging.to === paging.total;
    },
  };
}
