// The start page: begin something, or go on with a recent folder.

import { get, post } from "../api.js";
import { goTo, html, icon, whileBusy } from "../dom.js";
import { pick } from "../picker.js";

async function open(path) {
  if (path) goTo(`#/${await post("open", { path })}`);
}

async function openSurvey() {
  const folderLabel = ({ kind }) => (kind === "survey" ? "Open this survey" : null);
  await open(...(await pick({ title: "Open a survey", folderLabel, empty: "There is no survey here." })));
}

async function openPictures() {
  const folderLabel = ({ kind, entries, photos }) =>
    kind === "folder" && (photos || entries.length) ? "Label this folder" : null;
  const title = "Choose a folder of pictures, or a labelled set";
  await open(...(await pick({ title, folderLabel, empty: "There are no pictures here." })));
}

function choice(iconName, title, text, onclick) {
  return html(
    "button.choice",
    { onclick: whileBusy(onclick) },
    icon(iconName),
    html("h2", {}, title),
    html("p", {}, text),
  );
}

function recentRow({ name, path, kind, time }) {
  const day = new Date(time * 1000).toLocaleDateString(undefined, { day: "numeric", month: "short", year: "numeric" });
  return html(
    "button.plain",
    { onclick: whileBusy(() => open(path)) },
    icon(kind === "survey" ? "chart" : "tag"),
    html(".grow", {}, html(".name", {}, name), html("small.name", {}, path)),
    html("span.badge", {}, kind === "survey" ? "Survey" : "Labels"),
    html("small", {}, day),
  );
}

export async function home() {
  const { recent } = await get("home");
  return html(
    ".page.home",
    {},
    html("h1", {}, "From dive footage to a reviewed oyster survey"),
    html(
      "p.lead",
      {},
      "The model counts everywhere. You check a few small plots, and get density and sizes with honest intervals.",
    ),
    html(
      ".choices",
      {},
      choice("video", "New survey", "Count and measure the oysters in videos or quadrat photos.", () => goTo("#/new")),
      choice("chart", "Open a survey", "Go on with a review, or get its report and tables.", openSurvey),
      choice("tag", "Label pictures", "Make training data, to teach the model your own site.", openPictures),
    ),
    recent.length > 0 && [html("h3", {}, "Recent"), html(".card.recent", {}, recent.map(recentRow))],
  );
}
