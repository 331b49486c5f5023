// Errors and passing remarks, in the page.

import { html, icon, iconButton } from "./dom.js";

const REMARK_MS = 3500;
const place = document.getElementById("notices");

// The library's messages name the command's flags. These are the page's names for them.
const CONTROLS = {
  altitude: "Height above the reef",
  "altitude-column": "Column",
  end: "End here",
  fisheye: "It is a fisheye",
  fov: "By its field of view",
  "frame-width": "Width of the picture",
  ignore: "Ignore",
  lens: "Lens",
  quadrat: "A quadrat",
  start: "Start here",
  tilt: "Tilt",
  "two-points": "Two points on a tape",
  "video-start": "Video starts at",
};
const withControls = (text) =>
  text.replace(/(?<=^|\s)--([a-z-]+)/g, (flag, name) => (Object.hasOwn(CONTROLS, name) ? `“${CONTROLS[name]}”` : flag));

/** The server's messages put commands in backticks. */
export function sentence(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : withControls(part)));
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
