// How the review stands: a survey's estimate, or the number of pictures that are labelled.

import { get, latestOnly } from "../api.js";
import { fill, html, select } from "../dom.js";
import { amount, counted, number, percent } from "../format.js";

const PRECISIONS = [0.05, 0.1, 0.15, 0.2, 0.3].map((share) => [share, `±${percent(share)}`]);
let wanted = Number(sessionStorage.getItem("precision")) || 0.2;

export const range = ({ low, high }, format = amount) => `${format(low)} to ${format(high)}`;

/** The interval on a line that starts at zero. */
function intervalBar({ value, low, high }) {
  const at = (figure) => `${(100 * figure) / (1.15 * high || 1)}%`;
  return html(".interval", { style: { "--low": at(low), "--value": at(value), "--high": at(high) } });
}

function headline({ live, unit, model, box, mortality }) {
  if (!live) {
    const figure = html("p.figure.soft", {}, html("b", {}, amount(model)), ` ${unit}`);
    return [html("h3", {}, "The model's count"), figure, html("p.soft", {}, "Not reviewed yet, so it may be far off.")];
  }
  const other = (name, figure, format) =>
    figure && html("div", {}, html("dt", {}, name), html("dd", {}, format(figure.value)));
  return [
    html("h3", {}, "Live oysters"),
    html("p.figure", {}, html("b", {}, amount(live.value)), ` ${unit}`),
    live.high != null && intervalBar(live),
    html("p.soft", {}, live.low === live.high ? "Counted in full" : `95 % interval: ${range(live)}`),
    html("dl.facts", {}, other("Boxes", box, amount), other("Mortality", mortality, percent)),
  ];
}

function advice({ live, plots_needed: needed }) {
  if (needed == null) return "No live oyster has been seen yet.";
  if (!live) return `${counted(needed, "more plot")} for a first estimate`;
  return needed ? `About ${counted(needed, "more plot")} to go` : "Reached. You can finish now.";
}

/** Returns the panel, and a function that brings it up to date. `onStanding` is told each time. */
export function standingPanel(project, onStanding) {
  const load = latestOnly(() => get(`${project.api}/standing`, { precision: wanted }));
  const [figures, progress] = [html("section.estimate"), html(".stack")];
  const choose = (precision) => {
    sessionStorage.setItem("precision", (wanted = precision));
    document.activeElement.blur();
    update();
  };
  const aim = html("label.line", {}, html("h3.grow", {}, "Precision wanted"), select(PRECISIONS, wanted, choose));

  async function update() {
    const standing = await load();
    const { plots, reviewed, unreadable, plots_needed: needed } = standing;
    if (project.kind === "survey") {
      fill(figures, headline(standing));
      const now = standing.precision == null ? "" : `, now ±${percent(standing.precision)}`;
      const bar = html("progress", { value: needed == null ? 0 : reviewed / (reviewed + needed || 1) });
      const done = html("small", {}, `${number(reviewed)} of ${counted(plots, "plot")} reviewed${now}`);
      fill(progress, bar, html("p", {}, html("b.advice", {}, advice(standing)), done));
    } else {
      const figure = html("p.figure", {}, html("b", {}, number(reviewed)), ` of ${counted(plots, "picture")}`);
      fill(figures, html("h3", {}, "Labelled"), figure, html("progress", { value: (reviewed + unreadable) / plots }));
    }
    onStanding(standing);
  }
  return [[figures, project.kind === "survey" && html("section", {}, aim, progress)], update];
}
