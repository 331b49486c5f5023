// A picture that can be zoomed and panned by mouse, trackpad or fingers, with a layer to draw on in its pixels.

import { fill, html, iconButton, svg } from "./dom.js";
import { distance } from "./geometry.js";

const CLICK_SLACK = { mouse: 5, other: 10 }; // Screen pixels that a click may wander before it is a drag.
const DOUBLE_CLICK_MS = 350;
const MOST_ZOOM = 16;
export const ZOOM_STEP = 1.4;

export class Viewport {
  /** Set by the owner: click(point), hover(point), drag(stroke), drop(stroke) and abandon(). Without drop, a drag pans. */
  handlers = {};
  onMove = () => {};
  scale = 1;
  #offset = [0, 0];
  #size = [1, 1];
  #home = null;
  #isHome = true;
  #pointers = new Map();
  #gesture = null;
  #lastClick = null;

  constructor() {
    this.pictures = html(".pictures");
    this.layer = svg("g");
    this.element = html(".viewport", {}, this.pictures, svg("svg", { class: "overlay" }, this.layer));
    const listen = (type, handle) => this.element.addEventListener(type, handle.bind(this), { passive: false });
    listen("pointerdown", this.#press);
    listen("pointermove", this.#move);
    listen("pointerup", this.#release);
    listen("pointercancel", this.#release);
    listen("pointerleave", () => this.handlers.hover?.(null));
    listen("wheel", this.#wheel);
    listen("contextmenu", (event) => event.preventDefault());
    new ResizeObserver(() => this.#isHome && this.fit()).observe(this.element);
  }

  /** `size` is that of the coordinates. The pictures are stretched to it, whatever their resolution. */
  show(size, ...pictures) {
    this.#size = size;
    Object.assign(this.pictures.style, { width: `${size[0]}px`, height: `${size[1]}px` });
    fill(this.pictures, pictures);
  }

  /** Sets the part that `fit` returns to, and goes there. Left out, it is the whole picture. */
  frame(bounds = { left: 0, top: 0, right: this.#size[0], bottom: this.#size[1] }) {
    this.#home = bounds;
    this.fit();
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!this.#home || !width) return;
    const { left, top, right, bottom } = this.#home;
    const scale = Math.min(width / (right - left), height / (bottom - top), MOST_ZOOM);
    // As little as possible of the view is spent beside the picture.
    const placed = (room, middle, size) => {
      const spare = room - size * scale;
      return spare > 0 ? spare / 2 : Math.min(Math.max(room / 2 - middle * scale, spare), 0);
    };
    const offset = [
      placed(width, (left + right) / 2, this.#size[0]),
      placed(height, (top + bottom) / 2, this.#size[1]),
    ];
    this.#place(scale, offset);
    this.#isHome = true;
  }

  /** The picture's point in the middle of the view. */
  get middle() {
    return this.#toPicture([this.element.clientWidth / 2, this.element.clientHeight / 2]);
  }

  zoom(factor, point = this.middle) {
    const whole = Math.min(this.element.clientWidth / this.#size[0], this.element.clientHeight / this.#size[1]);
    const scale = Math.min(Math.max(this.scale * factor, whole / 2), MOST_ZOOM);
    this.#place(
      scale,
      this.#offset.map((offset, axis) => offset + point[axis] * (this.scale - scale)),
    );
  }

  pan(shift) {
    this.#place(
      this.scale,
      this.#offset.map((offset, axis) => offset + shift[axis]),
    );
  }

  /** Pans just enough to bring a point into view. */
  reveal(point, margin = 30) {
    const room = [this.element.clientWidth, this.element.clientHeight];
    const onScreen = point.map((value, axis) => value * this.scale + this.#offset[axis]);
    const shift = onScreen.map((at, axis) => Math.min(Math.max(at, margin), room[axis] - margin) - at);
    if (shift.some(Boolean)) this.pan(shift);
  }

  holds(point) {
    return point.every((value, axis) => value >= 0 && value < this.#size[axis]);
  }

  clamped(point) {
    return point.map((value, axis) => Math.min(Math.max(value, 0), this.#size[axis]));
  }

  zoomButtons() {
    return [
      iconButton("minus", "Zoom out (−)", () => this.zoom(1 / ZOOM_STEP)),
      iconButton("fit", "Fit (0)", () => this.fit()),
      iconButton("plus", "Zoom in (+)", () => this.zoom(ZOOM_STEP)),
    ];
  }

  #place(scale, offset) {
    [this.scale, this.#offset, this.#isHome] = [scale, offset, false];
    const matrix = `matrix(${scale},0,0,${scale},${offset})`;
    this.pictures.style.transform = matrix;
    this.layer.setAttribute("transform", matrix);
    this.layer.style.setProperty("--pixel", 1 / scale);
    this.onMove();
  }

  #toPicture(onScreen) {
    return onScreen.map((value, axis) => (value - this.#offset[axis]) / this.scale);
  }

  #onScreen(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #press(event) {
    const at = this.#onScreen(event);
    this.element.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, at);
    document.activeElement?.blur();
    const onlyPans = this.#pointers.size > 1 || event.button !== 0 || event.shiftKey;
    if (this.#pointers.size > 1) this.handlers.abandon?.();
    const pans = onlyPans || !this.handlers.drop;
    this.#gesture = { start: at, stroke: [this.#toPicture(at)], pans, isDrag: onlyPans };
  }

  #move(event) {
    const at = this.#onScreen(event);
    const before = this.#pointers.get(event.pointerId);
    if (!before) return this.handlers.hover?.(this.#toPicture(at));
    const gesture = this.#gesture;
    gesture.isDrag ||= distance(at, gesture.start) > (CLICK_SLACK[event.pointerType] ?? CLICK_SLACK.other);
    if (!gesture.isDrag) return;
    this.#pointers.set(event.pointerId, at);
    const other = [...this.#pointers.values()].find((point) => point !== at);
    if (other) {
      this.zoom(distance(at, other) / Math.max(distance(before, other), 1), this.#toPicture(other));
      this.pan(at.map((value, axis) => (value - before[axis]) / 2));
    } else if (gesture.pans) {
      this.pan(at.map((value, axis) => value - before[axis]));
    } else {
      gesture.stroke.push(this.#toPicture(at));
      this.handlers.drag?.(gesture.stroke);
    }
  }

  #release(event) {
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size) return;
    const { start, stroke, pans, isDrag } = this.#gesture;
    // The second half of a double click would take back the first.
    const last = this.#lastClick;
    const isRepeat =
      last && event.timeStamp - last.time < DOUBLE_CLICK_MS && distance(start, last.at) < CLICK_SLACK.mouse;
    this.#lastClick = isDrag ? null : { at: start, time: event.timeStamp };
    if (event.type === "pointercancel") this.handlers.abandon?.();
    else if (!isDrag && !isRepeat && this.holds(stroke[0])) this.handlers.click?.(stroke[0]);
    else if (isDrag && !pans) this.handlers.drop(stroke);
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    const speed = event.ctrlKey ? 0.01 : 0.002; // A trackpad's pinch comes as small steps with Ctrl.
    this.zoom(Math.exp(-Math.max(Math.min(pixels * speed, 0.4), -0.4)), this.#toPicture(this.#onScreen(event)));
  }
}
