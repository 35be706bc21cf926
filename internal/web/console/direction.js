// Keeps text that runs from right to left from reordering what stands beside it.

const rightToLeft = "\\u0590-\\u08ff\\u200f\\ufb1d-\\ufdff\\ufe70-\\ufefc\\u{10800}-\\u{10fff}\\u{1e800}-\\u{1efff}";
const controls = "\\u202a-\\u202e\\u2066-\\u2069";

export const canReorder = (text) => reordering.test(text);
const reordering = new RegExp(`[${rightToLeft}${controls}]`, "u");

// The parts that get a direction of their own: what own has marked, a string
// in quotes, which may be cut short, and otherwise one level of a topic or a path.
const part = new RegExp([
  "\\u2068(?<marked>[^\\u2069]*)\\u2069",
  '"(?<quoted>(?:[^"\\\\]|\\\\.)*)(?<closing>"?)',
  `(?<bare>[${rightToLeft}](?:[^/.,:;="\\u2068]*[${rightToLeft}])?[\\p{M}\\d]*)`,
].join("|"), "gu");

// spellControls shows the characters that would override a direction.
const spellControls = (text) => text.replace(new RegExp(`[${controls}]`, "gu"), (c) => `\\u${c.codePointAt(0).toString(16)}`);

// own marks a user's text as one piece, such as a name in a sentence.
export const own = (text) => (text && canReorder(text) ? `\u2068${spellControls(text)}\u2069` : text);

// nodesOf returns text that runs from left to right, with each part in an element that isolates it.
export function nodesOf(text) {
  if (!canReorder(text)) return [text];
  const nodes = [];
  let end = 0;
  for (const { 0: whole, index, groups: { marked, quoted, closing = "", bare } } of text.matchAll(part)) {
    const isolated = document.createElement("bdi");
    isolated.textContent = spellControls(marked ?? quoted ?? bare);
    nodes.push(spellControls(text.slice(end, index)), quoted === undefined ? "" : '"', isolated, closing);
    end = index + whole.length;
  }
  return [...nodes, spellControls(text.slice(end))].filter(Boolean);
}
