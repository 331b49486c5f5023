// The last look before counting, and where the results go.

import { field, html, icon } from "../dom.js";
import { clock, counted } from "../format.js";
import { pick } from "../picker.js";
import { missing } from "./dive.js";
import { fileName, textField } from "./inputs.js";
import { METHODS } from "./scale-step.js";

export function runStep({ draft, dive, stage, redraw, project }) {
  stage.show(dive, "Counting goes on in the background, and can be cancelled and resumed.");

  function summary(one, index) {
    const extent = one.is_video ? clock(one.end - one.start) : counted(one.length, "photo");
    const facts = [one.names.reef, extent, METHODS[one.scale.method]].filter(Boolean).join(" · ");
    const onclick = () => redraw({ current: index, step: missing(one) ? "Scale" : "Footage" });
    const words = html(
      ".grow",
      {},
      html("b.name", {}, one.name),
      html("small", {}, missing(one) ? "Its scale is not set yet." : facts),
    );
    return html(
      missing(one) ? "button.dive.lacking" : "button.dive",
      { onclick },
      icon(missing(one) ? "warning" : "check"),
      words,
    );
  }

  async function chooseFolder() {
    const folderLabel = ({ kind }) => (kind === "folder" ? "Save here" : null);
    const [parent] = await pick({
      title: "Choose where to save the survey",
      folderLabel,
      empty: "There are no folders here.",
    });
    if (parent) redraw({ parent });
  }

  const place = [
    textField("Name of the survey", draft, "name", {
      help: "A folder of this name gets the report, the tables and your review.",
    }),
    field(
      "Save in",
      html(
        "button.folder",
        { onclick: chooseFolder },
        icon("folder"),
        html("span.name", {}, fileName(draft.parent) || draft.parent),
      ),
    ),
  ];
  return [html("h2", {}, counted(draft.dives.length, "dive")), draft.dives.map(summary), !project && place];
}
