// Signing in and out.

import { byID, setText, showText } from "./dom.js";
import { stopHealth } from "./health.js";
import { ask, loginInAddress, Rejection, token } from "./service.js";
import { sentence } from "./words.js";

// signedOut stands in for a token, so that a password which the browser
// remembers for /metrics does not sign the page in again.
const signedOut = "none";

let shownUser; // whose data the page holds
let begin;
let end;

export function startSession(start, stop) {
  [begin, end] = [start, stop];
  begin();
}

export function showUser(user) {
  shownUser = user;
  showText(byID("user"), user);
  byID("sign-out").hidden = !user;
  byID("console").hidden = false;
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

byID("sign-out").addEventListener("click", async () => {
  const ending = ask("console/sign-out", {});
  token.set(signedOut);
  showForm("");
  // The token is gone from here whether or not the service hears of it. Loading
  // the page again drops all that it has shown.
  await ending.then(() => location.reload(), () => {});
});
