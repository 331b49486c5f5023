// The plot as the server has it, and the edits on their way there. Requests go one at a time, in order.

import { Refusal, get, post } from "../api.js";
import { html } from "../dom.js";
import { showError } from "../notices.js";

let unsaved = 0;
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

/** Sends an edit. While the disk is full or the server is away, the page waits, and the edit is kept. */
export async function store(path, edit) {
  unsaved++;
  try {
    for (;;) {
      try {
        return await post(path, edit);
      } catch (error) {
        if (!(error instanceof Refusal && error.isPassing)) throw error;
        await untilRetry(`Your last edit is not saved yet. ${error.message}`);
      }
    }
  } finally {
    unsaved--;
  }
}

function untilRetry(message) {
  const page = [document.getElementById("bar"), document.getElementById("screen")];
  const pause = (isPaused) => page.forEach((part) => (part.inert = isPaused));
  return new Promise((resolve) => {
    const retry = () => {
      notice.remove();
      pause(false);
      resolve();
    };
    const notice = showError(message, html("button.primary", { onclick: retry }, "Try again"));
    pause(true);
  });
}

function withEdit(oysters, { put = [], remove = [] }) {
  const byId = new Map([...oysters, ...put].map((oyster) => [oyster.id, oyster]));
  return [...byId.values()].filter(({ id }) => !remove.includes(id));
}

export class Session {
  plot = null;
  #pending = [];
  #tasks = 0;
  #queue = Promise.resolve();

  /** The listeners are called when the oysters change, when the estimate may have, and when `isSaved` may have. */
  constructor(project, { onChange, onCounted, onBusy }) {
    Object.assign(this, { project, onChange, onCounted, onBusy });
  }

  /** With the edits that are still on their way, so that each shows at once. */
  get oysters() {
    const own = this.#pending.filter(({ id }) => id === this.plot?.id);
    return own.map(({ edit }) => edit).reduce(withEdit, this.plot?.oysters ?? []);
  }

  get isSaved() {
    return !this.#tasks;
  }

  path(id, rest = "") {
    return `${this.project.api}/plots/${id}${rest}`;
  }

  /** Runs a task once all earlier ones have ended. */
  inTurn(task) {
    this.#tasks++;
    this.onBusy();
    const result = this.#queue.then(task).finally(() => {
      this.#tasks--;
      this.onBusy();
    });
    this.#queue = result.catch(() => {});
    return result;
  }

  /** Shows an edit now, and stores it in its turn. */
  edit(edit) {
    const entry = this.#show(this.plot.id, edit);
    return this.inTurn(() => this.#send(entry));
  }

  /** The same, for a task whose turn it is. */
  editNow(id, edit) {
    return this.#send(this.#show(id, edit));
  }

  /** `action` is "undo" or "redo". */
  async step(id, action) {
    this.#take(await store(this.path(id, `/${action}`)));
    this.onCounted();
  }

  /** Takes in what another tab has done. */
  refresh() {
    return this.inTurn(async () => this.plot && this.#take(await get(this.path(this.plot.id))));
  }

  #show(id, edit) {
    const entry = { id, edit };
    this.#pending.push(entry);
    this.onChange();
    return entry;
  }

  async #send(entry) {
    let plot = null;
    try {
      plot = await store(this.path(entry.id, "/edit"), entry.edit);
      if (entry.edit.status || plot.status !== "open") this.onCounted();
    } finally {
      this.#pending.splice(this.#pending.indexOf(entry), 1);
      this.#take(plot);
    }
  }

  #take(plot) {
    if (plot && plot.id === this.plot?.id) this.plot = plot;
    this.onChange();
  }
}
