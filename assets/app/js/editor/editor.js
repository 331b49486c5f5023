// Correcting the oysters of one plot. Each method is one thing that the user can do.

import { post } from "../api.js";
import { boundsOf, middleOf, pointsBetween } from "../geometry.js";
import { remark } from "../notices.js";
import { describeState } from "../states.js";
import { Viewport } from "../viewport.js";
import { Cursor } from "./cursor.js";
import { Frames } from "./frames.js";
import { Layer, isDot } from "./layer.js";
import { Session } from "./session.js";
import { CORRECT, TOOLS, stateTool } from "./tools.js";

const STROKE_STEP = 3; // Screen pixels between the points at which a stroke is tried against the outlines.

/** Chosen here, so that an edit which is sent twice adds one oyster. The model's are positive. */
const newId = () => -1 - Math.floor(Math.random() * 2 ** 40);

/** A new outline makes an old length meaningless. */
const withOutline = (oyster, outline) => ({ ...oyster, outline, line: null, axis: null, length_mm: null });

export class Editor extends EventTarget {
  tool = CORRECT;
  /** Where the mouse or the keyboard's cursor is, in the picture. */
  pointer = null;
  #selectedId = null;
  #offers = null;
  #crossing = null;

  /** Sends "change" when what it shows changes, "counted" when the estimate may have, and "busy" around requests. */
  constructor(project) {
    super();
    const tell = (type) => this.dispatchEvent(new Event(type));
    this.changed = () => tell("change");
    this.states = project.states.map(describeState);
    this.tools = TOOLS.filter((tool) => project.kind === "survey" || !tool.needsSurvey);
    this.stateTools = this.states.map((state, index) => stateTool(state, index + 1));
    this.viewport = new Viewport();
    this.layer = new Layer(this.viewport, this.states);
    this.session = new Session(project, {
      onChange: () => this.#draw(),
      onCounted: () => tell("counted"),
      onBusy: () => tell("busy"),
    });
    this.frames = new Frames(this.session, this.viewport, () => this.useTool(this.tool));
    this.cursor = new Cursor(this);
    this.useTool(CORRECT);
  }

  get plot() {
    return this.session.plot;
  }

  get oysters() {
    return this.session.oysters;
  }

  /** The oyster that a key applies to: the one just added or chosen, or else the one under the pointer. */
  get target() {
    if (this.frames.step) return null;
    const selected = this.oysters.find(({ id }) => id === this.#selectedId);
    return selected ?? (this.pointer && this.layer.oysterAt(this.pointer));
  }

  /** Returns once the picture is at its full resolution. */
  show(plot, pictures) {
    this.session.plot = plot;
    this.#selectedId = this.#offers = null;
    this.cursor.hide();
    const sharpening = this.frames.open(plot, pictures);
    const [left, top, right, bottom] = plot.window ?? [];
    this.viewport.frame(plot.window && { left, top, right, bottom });
    this.layer.drawRegion(plot);
    this.#draw();
    return sharpening;
  }

  /** Selects an oyster, and brings it into view if it is not. */
  point(id) {
    const oyster = this.oysters.find((one) => one.id === id && one.outline.length);
    if (!oyster) return;
    const { left, top, right, bottom } = boundsOf(oyster.outline.flat());
    for (const corner of [
      [left, top],
      [right, bottom],
    ])
      this.viewport.reveal(corner);
    this.select(oyster);
  }

  useTool(tool) {
    this.tool = tool;
    // Outlines belong to the plot's own frame, so a neighbouring one is only looked at.
    const isEditable = this.plot && !this.frames.step;
    this.viewport.handlers = {
      hover: (point) => {
        this.cursor.hide();
        this.pointAt(point);
      },
      click: (point) => (isEditable ? tool.click(this, point) : this.plot && this.frames.stepTo(0)),
      drag: (stroke) => isEditable && tool.drop && this.#drag(stroke),
      drop: isEditable && tool.drop && ((stroke) => this.#drop(stroke)),
      abandon: () => this.#endStroke(),
    };
    this.viewport.element.dataset.tool = tool.id;
    this.viewport.element.classList.toggle("elsewhere", Boolean(this.frames.step));
    this.changed();
  }

  pointAt(point) {
    this.pointer = point;
    const under = point && this.layer.oysterAt(point);
    if (under && under.id !== this.#selectedId) this.#selectedId = null;
    this.viewport.element.classList.toggle("on-oyster", Boolean(under));
    this.#drawTarget();
  }

  select(oyster) {
    this.#selectedId = oyster?.id ?? null;
    this.#drawTarget();
  }

  hideOutlines(areHidden) {
    this.viewport.element.classList.toggle("bare", areHidden);
  }

  remove(oysters) {
    if (oysters.length) return this.session.edit({ remove: oysters.map(({ id }) => id) });
  }

  setState(oysters, state) {
    const put = oysters.filter((oyster) => oyster.state !== state).map((oyster) => ({ ...oyster, state }));
    if (put.length) return this.session.edit({ put });
  }

  /** Outlines the oyster at a point. Where the model has no outline for it, a dot counts it. */
  add(point, state) {
    const [{ id }, stopWaiting] = [this.plot, this.layer.showWaiting(point)];
    return this.session.inTurn(async () => {
      const offers = await this.#offersAt(id, point).finally(stopWaiting);
      if (this.plot.id !== id || this.layer.oysterAt(point)) return; // An impatient second click.
      const oyster = { id: newId(), state: state ?? offers[0]?.state ?? this.states[0].id };
      this.#offers = { id: oyster.id, outlines: [...offers.map(({ outline }) => outline), [[point]]], shown: 0 };
      this.#selectedId = oyster.id;
      await this.session.editNow(id, { put: [withOutline(oyster, this.#offers.outlines[0])] });
    });
  }

  /** Steps through the model's other outlines for the target. The last choice is a dot. */
  nextOutline() {
    const pointer = this.pointer;
    return this.session.inTurn(async () => {
      const [{ id }, oyster] = [this.plot, this.target];
      if (!oyster) return remark("Point at an oyster first.");
      if (this.#offers?.id !== oyster.id) {
        const point = pointer && this.layer.oysterAt(pointer)?.id === oyster.id ? pointer : middleOf(oyster.outline);
        const others = (await this.#offersAt(id, point, oyster.id)).map(({ outline }) => outline);
        const outlines = [oyster.outline, ...others, ...(isDot(oyster) ? [] : [[[point]]])];
        this.#offers = { id: oyster.id, outlines, shown: 0 };
      }
      const { outlines } = this.#offers;
      const shown = (this.#offers.shown = (this.#offers.shown + 1) % outlines.length);
      const changed = withOutline(oyster, outlines[shown]);
      remark(isDot(changed) ? "A dot: it counts, but has no length" : `Outline ${shown + 1} of ${outlines.length - 1}`);
      this.#selectedId = oyster.id;
      await this.session.editNow(id, { put: [changed] });
    });
  }

  /** `tool` is "split", "merge" or "draw". */
  reshape(tool, stroke, crossed) {
    const { id } = this.plot;
    const body = { tool, points: stroke.map((at) => this.viewport.clamped(at)), crossed: crossed.map(({ id }) => id) };
    return this.session.inTurn(async () => {
      const change = await post(this.session.path(id, "/reshape"), body).catch((error) => {
        if (error.status !== 400) throw error;
        remark(error.message);
      });
      if (!change) return;
      const put = change.put.map((piece) => {
        const old = this.oysters.find((oyster) => oyster.id === piece.id);
        return withOutline(old ?? { id: newId(), state: piece.state ?? this.states[0].id }, piece.outline);
      });
      this.#offers = null;
      this.#selectedId = put[0].id;
      await this.session.editNow(id, { put, remove: change.remove });
    });
  }

  measure(stroke, crossed) {
    const line = [stroke[0], stroke.at(-1)].map((end) => this.viewport.clamped(end));
    const oyster = this.layer.oysterAt(middleOf([line])) ?? crossed[0];
    if (!oyster) return remark("Drag along an oyster that has an outline or a dot.");
    this.#selectedId = oyster.id;
    return this.session.edit({ put: [{ ...oyster, line, axis: line, length_mm: null, is_measured: true }] });
  }

  /** Without a model, as on a first run with no internet, oysters can still be dotted. */
  async #offersAt(id, point, replacing = null) {
    try {
      return await post(this.session.path(id, "/offers"), { point, replacing });
    } catch (error) {
      if (!error.isPassing) reportError(error);
      return [];
    }
  }

  #drag(stroke) {
    const crossed = this.#crossedBy(stroke);
    this.layer.drawStroke(this.tool.id, this.tool.isStraight ? [stroke[0], stroke.at(-1)] : stroke);
    if (this.tool.highlight) this.layer.mark(this.tool.highlight, crossed);
  }

  #drop(stroke) {
    const crossed = this.#crossedBy(stroke);
    this.#endStroke();
    this.tool.drop(this, stroke, crossed);
  }

  /** Only the part of the stroke that is new is looked at. */
  #crossedBy(stroke) {
    if (this.#crossing?.stroke !== stroke) this.#crossing = { stroke, done: 1, oysters: new Map() };
    for (const crossing = this.#crossing; crossing.done < stroke.length; crossing.done++) {
      const [from, to] = stroke.slice(crossing.done - 1);
      for (const point of pointsBetween(from, to, STROKE_STEP / this.viewport.scale)) {
        const oyster = this.layer.oysterAt(point);
        if (oyster) crossing.oysters.set(oyster.id, oyster);
      }
    }
    return [...this.#crossing.oysters.values()];
  }

  #endStroke() {
    this.layer.drawStroke(null);
    if (this.tool.highlight) this.layer.mark(this.tool.highlight, []);
  }

  #draw() {
    this.layer.drawOysters(this.oysters);
    this.#drawTarget();
    this.changed();
  }

  #drawTarget() {
    const target = this.target;
    this.layer.mark("target", target ? [target] : []);
    this.layer.drawMeasure(target);
  }
}
