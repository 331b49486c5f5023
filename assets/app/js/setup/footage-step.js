// Naming each dive, and trimming its descent and ascent.

import { html, icon } from "../dom.js";
import { clock } from "../format.js";
import { remark } from "../notices.js";
import { numberField, textField } from "./inputs.js";

export function footageStep({ draft, dive, stage, redraw, addFootage }) {
  stage.show(
    dive,
    dive.is_video
      ? "Move the slider to where the seabed comes into view, and start there."
      : "Move the slider to look through the photos.",
  );

  function trim(end) {
    const span = { start: dive.start, end: dive.end, [end]: dive.time };
    if (span.start >= span.end) return remark("The start must come before the end.");
    Object.assign(dive, span);
    redraw();
  }

  function remove() {
    draft.dives.splice(draft.dives.indexOf(dive), 1);
    draft.current = 0;
    redraw();
  }

  const trimButton = (end, label) => html("button", { onclick: () => trim(end) }, label);
  const trimming = [
    html("h3", {}, "Trim"),
    html(".pair", {}, trimButton("start", "Start here"), trimButton("end", "End here")),
    html("small", {}, `Counted from ${clock(dive.start)} to ${clock(dive.end)}.`),
  ];
  const degrees = (label, name) => numberField(label, dive.names, name, () => {}, { placeholder: "Decimal degrees" });
  const place = [
    html(".pair", {}, textField("Site", dive.names, "site"), textField("Date", dive.names, "date", { type: "date" })),
    html(".pair", {}, degrees("Latitude", "latitude"), degrees("Longitude", "longitude")),
  ];
  return [
    html(".line", {}, html("h2.name.grow", {}, dive.name), html("button.plain", { onclick: remove }, "Remove")),
    html(".pair", {}, textField("Reef", dive.names, "reef"), textField("Transect", dive.names, "transect")),
    html("small", {}, "Dives with the same reef are its replicates, and get one estimate together."),
    dive.is_video && trimming,
    html("details", {}, html("summary", {}, "Date and position"), html(".stack", {}, place)),
    html("button.apart", { onclick: addFootage }, icon("plus"), "Add more footage"),
  ];
}
