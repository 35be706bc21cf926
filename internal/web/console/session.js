// Signing in and out.

import { own } from "./direction.js";
import { byID, setText, showText } from "./dom.js";
import { stopHealth } from "./health.js";
import { ask, base, loginInAddress, Rejection, token } from "./service.js";
import { focusOpenTab } from "./view.js";
import { sentence } from "./words.js";

// signedOut stands in for a token, so that a password which the browser
// remembers for /metrics does not sign the page in again.
const signedOut = "none";

// Sign-ins that the service has not yet heard the end of are listed under this key,
// for any tab to try again. Only their names are, which sign nobody in.
const toEnd = `${base} sign-outs`;
const retryPause = 1000;

let shownUser; // whose data the page holds; null once that has been removed
let focusWanted = false;
let begin;
let end;

export function startSession(start, stop) {
  [begin, end] = [start, stop];
  begin();
  endSignIns();
}

export function showUser(user) {
  shownUser = user;
  showText(byID("user"), own(user));
  byID("sign-out").hidden = !user;
  byID("console").hidden = false;
  if (focusWanted) focusOpenTab();
  focusWanted = false;
}

export function askToSignIn(reason) {
  if (!token.get()) return showForm(loginInAddress ? `The login in this page's address was refused: ${reason}.` : "");
  if (token.get() === signedOut) return showForm("");
  showForm(`You were signed out: ${reason}.`);
  token.set("");
}

function showForm(note) {
  end();
  stopHealth("Signed out");
  for (const id of ["console", "user", "sign-out", "notice"]) byID(id).hidden = true;
  byID("confirm").close();
  byID("sign-in").hidden = false;
  showText(byID("sign-in-note"), note);
  byID("password").value = "";
  byID(byID("name").value ? "password" : "name").focus();
}

async function signIn(user, password) {
  setText(byID("sign-in-button"), "Signing in…");
  try {
    token.set((await ask("console/sign-in", { user, password })).token);
    byID("sign-in").hidden = true;
    byID("password").value = "";
    focusWanted = true;
    if (shownUser === undefined || shownUser === user) begin();
    else location.reload();
  } catch (error) {
    showForm(error instanceof Rejection ? sentence(error.message) : "The service cannot be reached.");
  }
  setText(byID("sign-in-button"), "Sign in");
}

byID("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(byID("name").value.trim(), byID("password").value);
});

const namesToEnd = () => JSON.parse(localStorage.getItem(toEnd)) ?? [];

// endSignIns tells the service of each sign-out, until it has heard. It reports whether the first try did that.
async function endSignIns() {
  try {
    for (const name of namesToEnd()) {
      await ask("console/sign-out", {}, `Console ${name}`);
      localStorage.setItem(toEnd, JSON.stringify(namesToEnd().filter((other) => other !== name)));
    }
  } catch {
    setTimeout(endSignIns, retryPause);
    return false;
  }
  byID("sign-out-note").hidden = true;
  return true;
}

byID("sign-out").addEventListener("click", async () => {
  if (token.get()) localStorage.setItem(toEnd, JSON.stringify([...namesToEnd(), token.get().split(".")[0]]));
  token.set(signedOut);
  showForm("");
  shownUser = null;
  for (const id of ["console", "user", "confirm-question", "confirm-detail", "confirm-option-text", "notice-text"]) byID(id).replaceChildren();
  byID("sign-out-note").hidden = false;
  if (await endSignIns()) location.reload(); // which drops what the scripts hold too
});
