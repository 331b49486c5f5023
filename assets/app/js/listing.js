// Pages of a survey's oysters, sorted by length, for the gallery and the table.

import { get, latestOnly } from "./api.js";
import { fill, html, iconButton, placeholder, select } from "./dom.js";
import { number } from "./format.js";

const viewsBySource = new Map(); // So that Back from an oyster's frame finds the same page.

/**
 * `draw(entries)` makes the content for a page. It may set `isGone` on entries that no longer belong to the list.
 * `view` has the query that it starts with.
 */
export async function listing(project, { title, help, view: firstView, draw }) {
  const source = `${project.api} ${title}`;
  const view = viewsBySource.get(source) ?? { offset: 0, descending: true, dive: null, ...firstView };
  viewsBySource.set(source, view);
  const [content, pager] = [html(".content"), html(".line")];
  const load = latestOnly(() => get(`${project.api}/oysters`, view));

  async function show(changes) {
    Object.assign(view, changes);
    const { total, entries } = await load();
    if (!entries.length && view.offset) return show({ offset: 0 });
    const before = iconButton("back", "Page before", () => show({ offset: Math.max(view.offset - view.limit, 0) }));
    const kept = () => entries.filter(({ isGone }) => !isGone).length;
    const after = iconButton("forward", "Page after", () => show({ offset: view.offset + kept() }));
    [before.disabled, after.disabled] = [!view.offset, view.offset + entries.length >= total];
    const place = `${number(view.offset + 1)} to ${number(view.offset + entries.length)} of ${number(total)}`;
    fill(pager, total > 0 && [html("small", {}, place), before, after]);
    const none = placeholder(
      "table",
      "No oysters here",
      html("p", {}, "Choose another filter, or review some plots first."),
    );
    fill(content, total ? draw(entries) : none).scrollTo(0, 0);
  }

  const filter = (name, label, choices) => {
    const control = select(choices, view[name], (value) => show({ [name]: value, offset: 0 }));
    control.ariaLabel = label;
    return control;
  };
  const filters = [
    project.dives.length > 1 &&
      filter("dive", "Dive", [[null, "All dives"], ...project.dives.map((name) => [name, name])]),
    filter("plots", "Plots", [
      ["all", "All plots"],
      ["reviewed", "Reviewed plots"],
      ["open", "Plots not reviewed"],
    ]),
    project.is_scaled &&
      filter("descending", "Order", [
        [true, "Largest first"],
        [false, "Smallest first"],
      ]),
  ];
  await show();
  const heading = html(".grow", {}, html("h2", {}, title), html("small", {}, help));
  return html(".listing", {}, html(".toolbar", {}, heading, html(".line", {}, filters), pager), content);
}
