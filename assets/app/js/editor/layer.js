// What is drawn over the picture: the plot's edge, the oysters, and the stroke in progress.

import { fill, svg } from "../dom.js";
import { areaOf, boundsOf, contains, distance, linePath, middleOf, outlinePath } from "../geometry.js";

const DOT_RADIUS = 9; // Screen pixels.

/** An oyster that is counted without an outline. */
export const isDot = ({ outline }) => outline.length === 1 && outline[0].length < 3;

export class Layer {
  #oysters = [];
  #bounds = [];
  #shapes = new Map();

  constructor(viewport, states) {
    this.viewport = viewport;
    this.colours = Object.fromEntries(states.map(({ id, colour }) => [id, colour]));
    this.groups = Object.fromEntries(
      ["region", "oysters", "measure", "waiting", "stroke", "cursor"].map((name) => [name, svg("g", { class: name })]),
    );
    viewport.layer.append(...Object.values(this.groups));
  }

  drawRegion({ boundary, size: [height, width] }) {
    const edge = boundary && outlinePath(boundary);
    const shade = edge && svg("path", { class: "shade", d: `M0,0H${width}V${height}H0Z${edge}` });
    fill(this.groups.region, shade, edge && svg("path", { class: "edge", d: edge }));
  }

  drawOysters(oysters) {
    this.#oysters = oysters.filter(({ outline }) => outline.length);
    this.#bounds = this.#oysters.map(({ outline }) => boundsOf(outline.flat()));
    this.#shapes = new Map(this.#oysters.map((oyster) => [oyster.id, this.#shape(oyster)]));
    fill(this.groups.oysters, [...this.#shapes.values()]);
  }

  #shape(oyster) {
    const d = isDot(oyster) ? `${linePath(oyster.outline[0])}h0` : outlinePath(oyster.outline);
    const classes = ["oyster", isDot(oyster) && "dot", oyster.is_inside === false && "outside"];
    const attributes = { class: classes.filter(Boolean).join(" "), style: { color: this.colours[oyster.state] } };
    return svg("g", attributes, svg("path", { class: "halo", d }), svg("path", { class: "rim", d }));
  }

  /** Gives a class to these oysters, and takes it from the others. */
  mark(name, oysters) {
    const ids = new Set(oysters.map(({ id }) => id));
    for (const [id, shape] of this.#shapes) shape.classList.toggle(name, ids.has(id));
  }

  drawMeasure(oyster) {
    if (!oyster?.axis) return fill(this.groups.measure);
    const [x, y] = middleOf([oyster.axis]);
    const ends = oyster.axis.map((end) => `M${end}h0`).join("");
    const text = oyster.length_mm ? `${Math.round(oyster.length_mm)} mm` : "";
    const label = svg("text", { style: { translate: `${x}px ${y}px` } }, text);
    const line = svg("path", { d: linePath(oyster.axis) });
    fill(this.groups.measure, line, svg("path", { class: "ends", d: ends }), label);
  }

  drawStroke(tool, points) {
    fill(this.groups.stroke, points && svg("path", { class: tool, d: linePath(points) }));
  }

  drawCursor(point) {
    const cross = svg("path", { d: "M-14,0h10M4,0h10M0,-14v10M0,4v10" });
    fill(this.groups.cursor, point && svg("g", { style: { translate: `${point[0]}px ${point[1]}px` } }, cross));
  }

  /** A ring where the user clicked, until the returned function is called. */
  showWaiting([cx, cy]) {
    const ring = svg("circle", { cx, cy });
    this.groups.waiting.append(ring);
    return () => ring.remove();
  }

  #covers(oyster, point) {
    if (!isDot(oyster)) return contains(oyster.outline, point);
    return oyster.outline[0].some((end) => distance(end, point) * this.viewport.scale <= DOT_RADIUS);
  }

  /** Where outlines overlap, the smallest. */
  oysterAt(point) {
    const [[x, y], reach] = [point, DOT_RADIUS / this.viewport.scale];
    const isNear = ({ left, top, right, bottom }) => Math.max(left - x, x - right, top - y, y - bottom) <= reach;
    const found = this.#oysters.filter((oyster, index) => isNear(this.#bounds[index]) && this.#covers(oyster, point));
    return found.sort((a, b) => areaOf(a.outline) - areaOf(b.outline))[0];
  }
}
