// The pictures under the outlines: a quick preview, then full resolution, its clearer copy and the neighbouring frames.

import { address, loadPicture } from "../api.js";
import { remark } from "../notices.js";

const KEPT = 16;
let contrast = 0; // From 0 to 1. It lasts from screen to screen.

export class Frames {
  /** Video frames away from the plot's own. */
  step = 0;
  #cache = new Map();
  #plot = null;
  #request = 0;

  constructor(session, viewport, onChange) {
    Object.assign(this, { session, viewport, onChange });
  }

  get contrast() {
    return contrast;
  }

  #load(id, kind, query = {}) {
    const url = address(this.session.path(id, `/${kind}`), query);
    const entry = this.#cache.get(url) ?? { loading: loadPicture(url) };
    entry.loading.then(
      (picture) => (entry.picture = picture),
      () => this.#cache.delete(url),
    );
    this.#cache.delete(url);
    this.#cache.set(url, entry);
    if (this.#cache.size > KEPT) this.#cache.delete(this.#cache.keys().next().value);
    return entry;
  }

  /** The picture, and its clearer copy if that is in use. */
  #pair(id, kind, step = 0) {
    const copies = contrast ? [false, true] : [false];
    const entries = copies.map((clear) => this.#load(id, kind, { step: step || null, clear }));
    const isReady = entries.every(({ picture }) => picture);
    return { isReady, loading: Promise.all(entries.map(({ loading }) => loading)) };
  }

  /** The best that can be had without a wait. */
  first(id) {
    const loaded = this.#cache.get(address(this.session.path(id, "/frame")))?.picture;
    const full = loaded && this.#pair(id, "frame");
    return full?.isReady ? full.loading : this.#pair(id, "preview").loading;
  }

  async prefetch(id) {
    await this.#pair(id, "preview").loading;
    await this.#pair(id, "frame").loading;
  }

  /** Shows a plot's first pictures. Returns once the full resolution has taken their place. */
  open(plot, pictures) {
    this.#plot = plot;
    this.#put(pictures, 0);
    return this.stepTo(0);
  }

  async stepTo(step) {
    const request = ++this.#request;
    try {
      const pictures = await this.#pair(this.#plot.id, "frame", step).loading;
      if (request === this.#request) this.#put(pictures, step);
    } catch (error) {
      if (request === this.#request && step) remark(error.message);
    }
  }

  setContrast(value) {
    const wasOff = !contrast;
    contrast = value;
    this.viewport.pictures.style.setProperty("--contrast", contrast);
    this.onChange();
    if (wasOff && value && this.#plot) this.stepTo(this.step);
  }

  #put(pictures, step) {
    const [height, width] = this.#plot.size;
    this.step = step;
    this.viewport.pictures.style.setProperty("--contrast", contrast);
    this.viewport.show([width, height], pictures);
    this.onChange();
  }
}
