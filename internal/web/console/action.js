// Whatever changes something: asked about first, and reported truthfully after.

import { byID, setText, showText } from "./dom.js";
import { period } from "./poll.js";
import { Rejection } from "./service.js";
import { sentence } from "./words.js";

const doubtAfter = 3000;
const goodNewsLasts = 15_000;

const dialog = byID("confirm");

let dialogs = 0; // so that an earlier one does not write into a later one
let changed;
let fading;

export function afterEachAction(listener) {
  changed = listener;
}

export const nothingDone = (text) => ({ tone: "warn", text });

// attempt reports work through show(tone, text). work returns what it did, or
// nothingDone. A request without an answer may still take effect, as doubt says.
export async function attempt(show, { doing, doubt }, work) {
  show("faint", doing);
  const slow = setTimeout(() => show("warn", `No answer yet. ${doubt}`), doubtAfter);
  try {
    const result = await work();
    show(result.tone ?? "good", result.text ?? result);
  } catch (error) {
    if (error instanceof Rejection) show("bad", sentence(error.message));
    else show("warn", `The service did not answer. ${doubt}`);
  }
  clearTimeout(slow);
  changed();
}

// confirmThen names what a row's button would do, since rows move under the
// pointer. work is told whether the option, if there is one, was ticked.
export function confirmThen(asked, work) {
  word(asked);
  byID("confirm-option").checked = false;
  byID("confirm-yes").onclick = (event) => {
    if (!dialog.open || event.detail > 1) return; // the second half of a double click on the row
    dialog.close();
    const doubt = "The request may have been sent, and can still take effect.";
    attempt(notify, { doing: asked.doing, doubt }, () => work(byID("confirm-option").checked));
  };
  dialog.showModal();
  byID("confirm-no").focus();
  return ++dialogs;
}

function word({ question, detail, option = "", verb }) {
  setText(byID("confirm-question"), question);
  setText(byID("confirm-detail"), detail);
  setText(byID("confirm-yes"), verb);
  showText(byID("confirm-option-text"), option);
  byID("confirm-option").parentNode.hidden = !option;
}

// confirmLive is confirmThen for something that changes while the reader decides. read
// returns it as it is now, or nothing once it has gone, and describe words the dialog for it.
// work gets it as it was last shown and as it is now, and must not do more than was shown.
export function confirmLive(first, read, describe, work) {
  let shown = first;
  const mine = confirmThen(describe(first), async (ticked) => work({ shown, now: await read(), ticked }));
  const isOpen = () => dialog.open && mine === dialogs;
  (async function refresh() {
    const now = isOpen() && await read().catch(() => {}); // the page says when the service is lost
    if (!isOpen()) return;
    shown = now ?? shown;
    word(describe(shown));
    setTimeout(refresh, period);
  })();
}

function notify(tone, text) {
  clearTimeout(fading);
  byID("notice").hidden = false;
  byID("notice-text").className = tone;
  setText(byID("notice-text"), text);
  if (tone === "good") fading = setTimeout(dismiss, goodNewsLasts);
}

function dismiss() {
  byID("notice").hidden = true;
}

byID("confirm-no").addEventListener("click", (event) => event.detail > 1 || dialog.close());
byID("notice-close").addEventListener("click", dismiss);
