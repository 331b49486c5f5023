// Painting over what is no seabed in any frame.

import { field, fill, html, svg } from "../dom.js";
import { linePath } from "../geometry.js";
import { copyToOthers } from "./inputs.js";

export function ignoreStep({ draft, dive, stage }) {
  stage.show(dive, "Drag to paint. Scroll to zoom, and Shift-drag to move the picture.");
  const brush = html("input", { type: "range", min: 0.01, max: 0.25, step: 0.005, value: 0.07 });
  const [paint, tip] = [svg("g", { class: "paint" }), svg("g", { class: "brush" })];
  const width = () => brush.valueAsNumber * Math.max(...dive.size);
  const strokeOf = (points) => ({ width: width(), path: `${linePath(points.map((at) => at.map(Math.round)))}h0.01` });

  function draw(...unfinished) {
    fill(
      paint,
      [...dive.strokes, ...unfinished].map(({ width, path }) => svg("path", { d: path, "stroke-width": width })),
    );
    undo.disabled = clear.disabled = !dive.strokes.length;
  }

  function keep(strokes) {
    dive.strokes = strokes;
    draw();
  }

  const undo = html("button", { onclick: () => keep(dive.strokes.slice(0, -1)) }, "Undo");
  const clear = html("button", { onclick: () => keep([]) }, "Clear");
  const hover = (point) => fill(tip, point && svg("circle", { cx: point[0], cy: point[1], r: width() / 2 }));
  const drop = (points) => keep([...dive.strokes, strokeOf(points)]);
  const drag = (points) => {
    hover(points.at(-1));
    draw(strokeOf(points));
  };
  stage.viewport.handlers = { hover, drag, drop, click: (point) => drop([point]), abandon: draw };
  stage.viewport.element.dataset.tool = "paint";
  stage.viewport.layer.append(paint, tip);
  draw();

  const copy = (other) => {
    if (String(other.size) === String(dive.size)) other.strokes = dive.strokes;
  };
  return [
    html("h2", {}, "Paint what to ignore"),
    html(
      "p.soft",
      {},
      "Cover what stays in the picture as the camera moves: burnt-in text, the vehicle or a pole. If there is nothing, go on.",
    ),
    field("Brush size", brush),
    html(".pair", {}, undo, clear),
    copyToOthers(draft, dive, copy),
  ];
}
