// Choosing files and folders on this computer.

import { get, latestOnly } from "./api.js";
import { fill, html, icon, iconButton, openDialog } from "./dom.js";
import { counted } from "./format.js";
import { callout } from "./notices.js";

const ICON_OF_KIND = { folder: "folder", survey: "chart", video: "video", lens: "file", log: "file" };
let lastFolder = null;

/**
 * Resolves to the chosen paths, which are none if the user cancels.
 * `files` is the kind of file that can be ticked, and `several` lets more than one be.
 * `folderLabel(listing)` words the button that takes the open folder, or gives null where it cannot be taken.
 */
export function pick({ title, files, several = false, folderLabel = () => null, empty }) {
  return new Promise((resolve) => {
    const ticked = new Set();
    let listing = null;

    const finish = (paths) => {
      resolve(paths);
      dialog.close();
    };
    const load = latestOnly((path) => get("files", { path }));

    async function open(path) {
      try {
        listing = await load(path);
      } catch (error) {
        fill(list, callout("error", error.message));
        return;
      }
      lastFolder = pathBox.value = listing.path;
      ticked.clear();
      const place = ({ name, path }) =>
        html("button.plain", { "aria-current": path === listing.path && "true", onclick: () => open(path) }, name);
      fill(places, listing.places.map(place));
      const rows = listing.entries.map(row).filter(Boolean);
      const notes = [
        listing.photos > 0 && html("p.note", {}, icon("photo"), counted(listing.photos, "photo")),
        listing.unlisted > 0 && html("p.note", {}, `${listing.unlisted} more are not listed.`),
        !rows.length && !listing.photos && html("p.note", {}, empty),
      ];
      fill(list, rows, notes).scrollTo(0, 0);
      showButtons();
    }

    function row({ name, path, kind }) {
      const parts = [icon(ICON_OF_KIND[kind]), html("span.name", {}, name)];
      if (kind === "folder" || kind === "survey") {
        const badge = kind === "survey" && html("span.badge", {}, "Survey");
        return html("button.row", { onclick: () => open(path) }, parts, badge, icon("forward"));
      }
      if (kind !== files) return null;
      if (!several) return html("button.row", { onclick: () => finish([path]) }, parts);
      const onchange = ({ target }) => {
        if (target.checked) ticked.add(path);
        else ticked.delete(path);
        showButtons();
      };
      return html("label.row", {}, parts, html("input", { type: "checkbox", onchange }));
    }

    function showButtons() {
      const label = ticked.size ? `Add ${counted(ticked.size, files)}` : listing && folderLabel(listing);
      const choose = () => finish(ticked.size ? [...ticked] : [listing.path]);
      const cancel = html("button", { onclick: () => dialog.close() }, "Cancel");
      fill(buttons, cancel, label && html("button.primary", { onclick: choose }, label));
    }

    const pathBox = html("input", {
      "aria-label": "Folder",
      spellcheck: "false",
      onkeydown: (event) => event.key === "Enter" && open(pathBox.value),
    });
    const [places, list, buttons] = [html("nav.places"), html(".files"), html("footer")];
    const up = iconButton("up", "Up one folder", () => open(listing?.parent));
    const dialog = openDialog(title, html(".path", {}, up, pathBox), html(".browser", {}, places, list), buttons);
    dialog.classList.add("picker");
    dialog.addEventListener("close", () => resolve([]));
    showButtons();
    open(lastFolder);
  });
}
