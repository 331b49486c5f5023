// Every oyster as a row.

import { goTo, html, icon } from "../dom.js";
import { swatch } from "../editor/controls.js";
import { number } from "../format.js";
import { listing } from "../listing.js";
import { describeState } from "../states.js";

const STATUS_LABELS = { open: "Not reviewed", reviewed: "Reviewed", unreadable: "Cannot tell" };

export function table({ project }) {
  function row(entry) {
    const [state, link] = [describeState(entry.state), project.link("review", entry.plot, entry.id)];
    const cells = [
      entry.dive,
      entry.plot_number,
      html(".line", {}, swatch(state), state.label),
      entry.length_mm ? `${number(entry.length_mm)} mm` : "–",
      html(entry.status === "reviewed" ? "span.badge" : "span.soft", {}, STATUS_LABELS[entry.status]),
      html("a.line", { href: link }, "Open", icon("forward")),
    ];
    return html(
      "tr",
      { onclick: () => goTo(link) },
      cells.map((cell) => html("td", {}, cell)),
    );
  }
  const head = () =>
    html(
      "tr",
      {},
      ["Dive", "Plot", "State", "Length", "Review", ""].map((title) => html("th", {}, title)),
    );
  return listing(project, {
    title: "Oysters",
    help: "A click opens an oyster in its frame. The whole table is under Finish.",
    view: { limit: 100, plots: "all" },
    draw: (entries) => html("table.oysters", {}, html("thead", {}, head()), html("tbody", {}, entries.map(row))),
  });
}
