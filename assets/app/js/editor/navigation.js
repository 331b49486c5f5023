// Going from plot to plot. The ones to come are fetched ahead, so that each shows at once.

import { get, post } from "../api.js";
import { remark } from "../notices.js";
import { store } from "./session.js";

const AHEAD = 3;

export class Navigation {
  /** The plots that were shown before this one, latest last. */
  trail = [];
  #isTurning = false;

  /** `view` is told of each plot that is `shown`, of one that has `failed` to load, and when all are `finished`. */
  constructor(project, editor, view) {
    Object.assign(this, { project, editor, view, session: editor.session });
  }

  /** Left out, `id` is the next open plot. */
  start(id) {
    return this.#turn(() => (id == null ? this.#showNext() : this.#show(id)));
  }

  /** `status` is "reviewed" or "unreadable". */
  finish(status) {
    const { plot } = this.editor;
    if (!plot) return;
    return this.#turn(async () => {
      await this.session.editNow(plot.id, { status });
      this.trail.push(plot.id);
      await this.#showNext();
    });
  }

  /** For a picture that cannot be loaded. */
  skip(id) {
    return this.#turn(async () => {
      await store(this.session.path(id, "/skip"));
      this.session.onCounted();
      await this.#showNext();
    });
  }

  back() {
    return this.#turn(() => (this.trail.length ? this.#show(this.trail.pop()) : remark("This is the first one.")));
  }

  /** With nothing left to undo here, it goes back and takes the last mark off. */
  undo() {
    return this.session.inTurn(async () => {
      if (!this.editor.plot?.can_undo && this.trail.length) await this.#show(this.trail.pop());
      if (this.editor.plot?.can_undo) await this.session.step(this.editor.plot.id, "undo");
    });
  }

  redo() {
    return this.session.inTurn(() => this.editor.plot?.can_redo && this.session.step(this.editor.plot.id, "redo"));
  }

  /** A second Enter before the next plot shows would confirm one that nobody has seen. */
  async #turn(task) {
    if (this.#isTurning) return;
    this.#isTurning = true;
    try {
      await this.session.inTurn(task);
    } finally {
      this.#isTurning = false;
    }
  }

  async #showNext() {
    const upcoming = await get(`${this.project.api}/next`, { count: AHEAD });
    if (upcoming.length) return this.#show(upcoming[0], upcoming);
    this.session.plot = null;
    this.view.finished();
  }

  async #show(id, upcoming) {
    try {
      const [plot, pictures] = await Promise.all([get(this.session.path(id)), this.editor.frames.first(id)]);
      const sharpening = this.editor.show(plot, pictures);
      this.view.shown(plot);
      this.#lookAhead(id, upcoming, sharpening).catch(() => {}); // Any trouble is told when that plot's turn comes.
    } catch (error) {
      this.session.plot = null;
      this.view.failed(id, error);
    }
  }

  async #lookAhead(id, upcoming, sharpening) {
    const others = (upcoming ?? (await get(`${this.project.api}/next`, { count: AHEAD }))).filter((one) => one !== id);
    await post(`${this.project.api}/prepare`, [id, ...others]);
    await sharpening;
    for (const next of others.slice(0, 2)) if (this.editor.plot?.id === id) await this.editor.frames.prefetch(next);
  }
}
