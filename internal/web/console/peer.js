// The row that clients, bridges, locks and queues have: a name, a line below it, and figures.

import { element, setText, showText } from "./dom.js";
import { count } from "./words.js";

const alarming = ["dropped", "refused"];

export function makePeer(figureNames, ...actions) {
  const [terms, detail, more] = [element("div", "terms"), element("p", "reason"), element("div", "more")];
  const cells = figureNames.map(() => element("dd"));
  const figures = element("dl", "figures", ...figureNames.map((name, i) => element("div", "", element("dt", "", name), cells[i])));
  const side = element("div", "side", figures, actions.length > 0 && element("div", "row-actions", ...actions));
  return {
    node: element("li", "peer", element("div", "about", terms, detail), side, more),
    terms,
    more,
    showDetail: (...parts) => showText(detail, parts.filter(Boolean).join(" · ")),
    showFigures(source) {
      figureNames.forEach((name, i) => {
        setText(cells[i], source[name] === undefined ? "–" : count(source[name]));
        cells[i].className = !source[name] ? "faint" : alarming.includes(name) ? "bad" : "";
      });
    },
  };
}

// facts makes a list of names, each with its lines. A name without any is left out.
export function facts(linesByName) {
  return element("dl", "facts", ...Object.entries(linesByName).flatMap(([name, all]) => {
    const lines = all.filter(Boolean);
    return lines.length === 0 ? [] : [element("dt", "", name), element("dd", "", ...lines)];
  }));
}

export const line = (...parts) => element("div", "terms", ...parts);

// clock makes a time that goes on without a redraw, which would lose a selection.
export function clock(spell) {
  return Object.assign(element("span", "faint ticking"), { spell });
}

export function tickClocks(parent, ...now) {
  for (const node of parent.querySelectorAll(".ticking")) setText(node, node.spell(...now));
}
