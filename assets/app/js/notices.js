// Errors and passing remarks, in the page.

import { html, icon, iconButton } from "./dom.js";

const REMARK_MS = 3500;
const place = document.getElementById("notices");

/** The server's messages put commands in backticks. */
export function sentence(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/** Stays until it is closed. `button` takes the place of Close. */
export function showError(message, button) {
  const close = iconButton("close", "Close", () => notice.remove());
  const notice = html(".notice.error", {}, icon("warning"), html("p", {}, sentence(message)), button ?? close);
  notice.classList.toggle("lasting", Boolean(button));
  clearNotices();
  place.append(notice);
  return notice;
}

export function remark(message) {
  const notice = html(".notice.remark", {}, html("p", {}, message));
  place.querySelector(".remark")?.remove();
  place.append(notice);
  setTimeout(() => notice.remove(), REMARK_MS);
}

export function clearNotices() {
  for (const notice of place.querySelectorAll(".notice:not(.lasting)")) notice.remove();
}

/** A message that stays in its place on a screen. `kind` is "warning" or "error". */
export function callout(kind, message) {
  return html(`.callout.${kind}`, {}, icon("warning"), html("p", {}, sentence(message)));
}
