// How times, counts and conditions are spelt.

import { own } from "./direction.js";

export const count = (n) => n.toLocaleString("en");

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

// span gives a time's two largest units.
export function span(seconds) {
  const s = Math.max(0, Math.floor(seconds));
  const pair = (large, unit, small, smallUnit) => `${Math.floor(large)}${unit} ${String(Math.floor(small)).padStart(2, "0")}${smallUnit}`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return pair(s / 60, "m", s % 60, "s");
  if (s < 86400) return pair(s / 3600, "h", (s % 3600) / 60, "m");
  return pair(s / 86400, "d", (s % 86400) / 3600, "h");
}

const signs = { eq: "=", ne: "≠", lt: "<", le: "≤", gt: ">", ge: "≥", bits_set: "has bits set", bits_clear: "has bits clear" };

function spell(where = {}) {
  return Object.entries(where).flatMap(([path, operators]) =>
    Object.entries(operators).map(([operator, operand]) =>
      `${path === "." ? "payload" : path} ${signs[operator] ?? operator} ${JSON.stringify(operand)}`));
}

// tests spells what a condition asks beyond its filters.
export function tests(c) {
  return [
    ...spell(c.from).map((test) => `from ${test}`),
    ...spell(c.where),
    c.merge && "merging fields",
    c.for && `for ${c.for}`,
    c.silent && `silent for ${c.silent}`,
    c.retained && "or retained",
  ].filter(Boolean);
}

export function condition(c) {
  const [filters, more] = [c.message_class.join(" and "), tests(c).join(", ")];
  return more ? `${filters}: ${more}` : filters;
}

// name is a queue's name, or a wait's id or, for want of one, where its reply goes.
export const name = (wait) => (wait.mode === "queue" ? wait.queue : wait.id || wait.reply_to);

// value is one element as it was sent, or else the list.
export function value(elements, cut) {
  if (elements.length === 1 && elements[0] !== "") return payload(elements[0], cut);
  const text = JSON.stringify(elements);
  return cut ? `${text.slice(0, -'"]'.length)}…` : text;
}

// payload leaves JSON to run from left to right, and gives any other text its own direction.
export const payload = (text, cut) => `${/^\s*[[{]/.test(text) ? text : own(text)}${cut ? "…" : ""}`;

// sentence makes one of the service's messages.
export const sentence = (text) => `${text.replace(/^\p{Ll}(?=\p{Ll}* )/u, (first) => first.toUpperCase())}${/[.?]$/.test(text) ? "" : "."}`;
