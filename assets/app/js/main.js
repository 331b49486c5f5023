// Shows the screen that the address names: #/ or #/new, or #/KEY/SCREEN/... for an opened folder.

import { get } from "./api.js";
import { fill, html } from "./dom.js";
import { clearNotices, showError } from "./notices.js";
import { corners } from "./screens/corners.js";
import { finishLabels, finishSurvey } from "./screens/finish.js";
import { gallery } from "./screens/gallery.js";
import { home } from "./screens/home.js";
import { mosaic } from "./screens/mosaic.js";
import { review } from "./screens/review.js";
import { running } from "./screens/running.js";
import { table } from "./screens/table.js";
import { setup } from "./setup/setup.js";

// A screen gets the project, the rest of the address, and a signal that aborts when it is left. It returns an element.
const SCREENS = {
  survey: {
    review: { title: "Review", screen: review },
    gallery: { title: "Gallery", screen: gallery },
    mosaic: { title: "Mosaic", screen: mosaic },
    table: { title: "Table", screen: table },
    finish: { title: "Finish", screen: finishSurvey },
    corners: { screen: corners },
    add: { screen: setup },
  },
  labels: {
    review: { title: "Label", screen: review },
    finish: { title: "Finish", screen: finishLabels },
  },
};
let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  clearNotices();
  document.querySelector("dialog")?.close();
  const [key, name = "review", ...rest] = location.hash.slice(2).split("/");
  const show = (title, tabs, element) => {
    if (signal.aborted) return;
    document.title = title ? `${title} · oysterforge` : "oysterforge";
    const brand = html(
      "a.brand",
      { href: "#/" },
      html("img", { src: "logo.svg", alt: "Start page" }),
      html("span", {}, "oysterforge"),
    );
    fill(document.getElementById("bar"), brand, title && html("span.name", {}, title), html("nav", {}, tabs));
    fill(document.getElementById("screen"), element).scrollTo(0, 0);
  };
  if (!key) return show(null, [], await home());
  if (key === "new") return show("New survey", [], await setup({ signal }));

  let project;
  try {
    project = await get(`projects/${key}`);
  } catch (error) {
    if (error.status) show(null, [], await home());
    throw error;
  }
  Object.assign(project, { api: `projects/${key}`, link: (...parts) => ["#", key, ...parts].join("/") });
  const screens = SCREENS[project.kind];
  const context = { project, rest, signal };
  if (!project.is_ready && !["corners", "add"].includes(name)) return show(project.name, [], await running(context));
  const tab = ([id, { title }]) =>
    title && html("a", { href: project.link(id), "aria-current": id === name && "page" }, title);
  const { screen } = Object.hasOwn(screens, name) ? screens[name] : screens.review;
  show(project.name, Object.entries(screens).map(tab), await screen(context));
}

addEventListener("error", (event) => event.error && showError(event.error.message));
addEventListener("unhandledrejection", (event) => showError(event.reason.message));
addEventListener("hashchange", route);
// A button that was clicked gives the keys back, so that Enter does not press it again.
addEventListener("click", (event) => event.detail && event.target.closest("button, a, [type=range]")?.blur());

if (!location.hash) {
  const { first } = await get("home");
  history.replaceState(null, "", first ? `#/${first}` : "#/");
}
route();
