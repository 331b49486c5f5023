// A dive's footage, with a slider to move through it.

import { address, loadPicture } from "../api.js";
import { fill, html } from "../dom.js";
import { clock } from "../format.js";
import { Viewport } from "../viewport.js";

export class Stage {
  dive = null;
  /** Called when another frame has been chosen. */
  onSeek = () => {};
  #wanted = null;
  #isLoading = false;

  constructor() {
    this.viewport = new Viewport();
    this.slider = html("input", {
      type: "range",
      min: 0,
      "aria-label": "Place in the footage",
      oninput: () => this.#seek(),
    });
    this.slider.addEventListener("change", () => this.onSeek());
    [this.place, this.hint, this.tabs] = [html("span.clock"), html(".hints"), html(".caption")];
    this.track = html(".track", {}, this.slider);
    const controls = html(".view-controls", {}, html("div", {}, this.viewport.zoomButtons()));
    const picture = html(".picture", {}, this.viewport.element);
    const timeline = html(".timeline", {}, this.track, this.place);
    this.element = html(
      ".stage",
      {},
      html(".stage-bar", {}, this.tabs, controls),
      picture,
      timeline,
      html(".hint-bar", {}, this.hint),
    );
  }

  /** Clears what an earlier step drew and listened to. */
  show(dive, hint) {
    const isNew = dive !== this.dive;
    this.dive = dive;
    this.viewport.handlers = {};
    this.viewport.element.dataset.tool = "pan";
    this.onSeek = () => {};
    fill(this.viewport.layer);
    fill(this.hint, html("span", {}, hint));
    Object.assign(this.slider, { step: dive.is_video ? 0.1 : 1, max: dive.is_video ? dive.length : dive.length - 1 });
    this.slider.value = dive.time;
    if (isNew) {
      this.viewport.show(dive.size);
      this.viewport.frame();
    }
    this.drawSpan();
    this.#seek();
  }

  drawSpan() {
    for (const end of ["start", "end"]) this.track.style.setProperty(`--${end}`, this.dive[end] / this.dive.length);
  }

  /** While the slider is dragged, one frame loads at a time, and those that it passed meanwhile are skipped. */
  async #seek() {
    const { dive } = this;
    dive.time = this.slider.valueAsNumber;
    this.place.textContent = dive.is_video
      ? `${clock(dive.time)} / ${clock(dive.length)}`
      : `Photo ${dive.time + 1} of ${dive.length}`;
    this.#wanted = address(`footage/${dive.key}/frame`, { time: dive.time });
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      for (let url; url !== this.#wanted;) {
        const picture = await loadPicture((url = this.#wanted));
        this.viewport.show(this.dive.size, picture);
      }
    } finally {
      this.#isLoading = false;
    }
  }
}
