// The measured oysters by size. Wrong ones gather at both ends, where they are quick to reject.

import { address, get } from "../api.js";
import { html, icon, iconButton, key } from "../dom.js";
import { swatch } from "../editor/controls.js";
import { store } from "../editor/session.js";
import { number } from "../format.js";
import { listing } from "../listing.js";
import { describeState } from "../states.js";

function card(project, entry) {
  const path = `${project.api}/plots/${entry.plot}`;
  let original = null;

  async function reject(verdict, edit) {
    if (entry.isGone) return;
    mark(verdict);
    try {
      original = (await get(path)).oysters.find(({ id }) => id === entry.id);
      if (original) await store(`${path}/edit`, edit(original));
    } catch (error) {
      mark(null);
      throw error;
    }
    undo.disabled = !original;
  }

  async function restore() {
    await store(`${path}/edit`, { put: [original] });
    mark(null);
  }

  function mark(verdict) {
    entry.isGone = undo.disabled = Boolean(verdict);
    element.classList.toggle("rejected", entry.isGone);
    outcome.textContent = verdict;
  }

  const remove = iconButton("close", "Not an oyster (X)", () => reject("Removed", ({ id }) => ({ remove: [id] })));
  const unmeasured = (oyster) => ({ put: [{ ...oyster, is_measured: false }] });
  const unmeasure = iconButton("length", "Its length is wrong (L)", () => reject("Length dropped", unmeasured));
  const [outcome, undo] = [html("b"), html("button", { onclick: restore }, "Undo")];
  const thumbnail = html("img", {
    src: address(`${path}/oysters/${entry.id}`),
    alt: "Open in its frame",
    loading: "lazy",
  });
  const state = describeState(entry.state);
  const words = html(
    "span.name.grow",
    { title: state.label },
    entry.length_mm ? `${number(entry.length_mm)} mm` : state.label,
  );
  const element = html(
    "figure.oyster-card",
    {},
    html("a", { href: project.link("review", entry.plot, entry.id) }, thumbnail),
    html("figcaption", {}, swatch(state), words, project.is_scaled && unmeasure, remove),
    html(".outcome", {}, outcome, undo),
  );
  [remove.dataset.key, unmeasure.dataset.key] = ["x", "l"];
  return element;
}

export async function gallery({ project, signal }) {
  function onKey(event) {
    const pointed =
      document.querySelector(".oyster-card:has(:focus-visible)") ?? document.querySelector(".oyster-card:hover");
    const name = event.key === "Delete" ? "x" : event.key.toLowerCase();
    if (!event.ctrlKey && !event.metaKey && ["x", "l"].includes(name))
      pointed?.querySelector(`[data-key=${name}]`)?.click();
  }
  addEventListener("keydown", onKey, { signal });
  const { reviewed } = await get(`${project.api}/standing`); // The report's sizes are those of the reviewed plots.
  return listing(project, {
    title: "Gallery",
    help: [
      [icon("close"), " or ", key("X"), " removes what is no oyster. "],
      project.is_scaled && [icon("length"), " or ", key("L"), " drops a wrong length. "],
      "A click opens its frame.",
    ],
    view: { limit: 96, measured: project.is_scaled, plots: reviewed ? "reviewed" : "all" },
    draw: (entries) =>
      html(
        ".gallery",
        {},
        entries.map((entry) => card(project, entry)),
      ),
  });
}
