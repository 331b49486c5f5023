// A pointer that the keyboard moves, so that all that a mouse can do needs none.

import { middleOf } from "../geometry.js";

export class Cursor {
  /** In the picture's pixels, while the keyboard is in use. */
  point = null;
  #stroke = null;

  constructor(editor) {
    this.editor = editor;
  }

  hide() {
    this.point = this.#stroke = null;
    this.editor.layer.drawCursor(null);
  }

  #goTo(point) {
    const { viewport, layer } = this.editor;
    this.point = viewport.clamped(point);
    viewport.reveal(this.point);
    layer.drawCursor(this.point);
    this.editor.pointAt(this.point);
  }

  /** By screen pixels. With Space down, that is a drag. */
  move(shift) {
    const { viewport, pointer } = this.editor;
    const from = this.point ?? pointer ?? viewport.middle;
    this.#goTo(from.map((value, axis) => value + shift[axis] / viewport.scale));
    if (this.#stroke) {
      this.#stroke.push(this.point);
      viewport.handlers.drag(this.#stroke);
    }
  }

  /** To the next oyster from left to right, or the one before. */
  jump(direction) {
    const oysters = this.editor.oysters.filter(({ outline, is_inside }) => outline.length && is_inside !== false);
    const stops = oysters.map((oyster) => ({ oyster, at: middleOf(oyster.outline) })).sort((a, b) => a.at[0] - b.at[0]);
    if (direction < 0) stops.reverse();
    const isAhead = ({ at }) => this.point && (at[0] - this.point[0]) * direction > 0;
    const stop = stops.find(isAhead) ?? stops[0];
    if (!stop) return;
    this.#goTo(stop.at);
    this.editor.select(stop.oyster);
  }

  press() {
    if (!this.point) this.move([0, 0]);
    this.#stroke = [this.point];
  }

  release() {
    const [stroke, { handlers }] = [this.#stroke, this.editor.viewport];
    this.#stroke = null;
    if (stroke?.length === 1) handlers.click(stroke[0]);
    else if (stroke) handlers.drop?.(stroke);
  }
}
