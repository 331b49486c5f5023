// The editor's keys. One table serves both the keyboard and the list on screen.

import { html, key, openDialog } from "../dom.js";
import { remark } from "../notices.js";
import { ZOOM_STEP } from "../viewport.js";
import { CORRECT } from "./tools.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const CURSOR_STEP = 8;
const PAN_STEP = 60;

/** By group. `shown` is how the keys are listed, and `down` gets the place of the pressed one among `keys`. */
export function shortcuts(editor, navigation, noun) {
  const { viewport, frames, cursor } = editor;
  const onTarget = (act) => (editor.target ? act([editor.target]) : remark("Point at an oyster first."));
  const zoom = (factor) => viewport.zoom(factor, editor.pointer ?? viewport.middle);
  const tool = (one) => ({ shown: [one.key], does: one.label, down: () => editor.useTool(one) });
  const state = ({ key, label, state }) => ({
    shown: [key],
    does: label,
    down: () => onTarget((oysters) => editor.setState(oysters, state.id)),
  });
  const arrow = (index, event) => {
    const direction = Object.values(ARROWS)[index];
    if (event.shiftKey) viewport.pan(direction.map((part) => -part * PAN_STEP));
    else cursor.move(direction.map((part) => part * CURSOR_STEP));
  };
  const neighbours = {
    shown: [",", "."],
    does: "Frame before and after",
    repeats: true,
    down: (index) => editor.plot && frames.stepTo(frames.step + (index ? 1 : -1)),
  };
  return {
    "The oyster under the pointer": [
      ...editor.stateTools.slice(0, 9).map(state),
      { shown: ["N"], does: "Next outline", down: () => editor.nextOutline() },
      {
        shown: ["Delete"],
        keys: ["delete", "backspace"],
        does: "Remove",
        down: () => onTarget((o) => editor.remove(o)),
      },
    ],
    [`The ${noun}`]: [
      { shown: ["Enter"], does: "Reviewed, show the next", down: () => navigation.finish("reviewed") },
      { shown: ["U"], does: "Cannot tell", down: () => navigation.finish("unreadable") },
      { shown: ["B"], does: "Back to the one before", down: () => navigation.back() },
      { shown: ["Z"], does: "Undo", down: (_, event) => (event.shiftKey ? navigation.redo() : navigation.undo()) },
      { shown: ["Y"], does: "Redo", down: () => navigation.redo() },
    ],
    Tools: [
      ...editor.tools.map(tool),
      { shown: ["Esc"], keys: ["escape"], does: "Back to Correct", down: () => editor.useTool(CORRECT) },
    ],
    View: [
      {
        shown: ["H"],
        does: "Hold to hide outlines",
        down: () => editor.hideOutlines(true),
        up: () => editor.hideOutlines(false),
      },
      { shown: ["C"], does: "Contrast on and off", down: () => frames.setContrast(frames.contrast ? 0 : 1) },
      ...(noun === "plot" ? [neighbours] : []),
      {
        shown: ["+", "−"],
        keys: ["-", "+", "="],
        does: "Zoom, as the wheel does",
        repeats: true,
        down: (index) => zoom(index ? ZOOM_STEP : 1 / ZOOM_STEP),
      },
      { shown: ["0"], does: "Fit", down: () => viewport.fit() },
      { shown: ["Shift"], keys: [], does: "Pan, with a drag or an arrow" },
    ],
    "Without a mouse": [
      { shown: ["←", "↑", "↓", "→"], keys: Object.keys(ARROWS), does: "Move the pointer", repeats: true, down: arrow },
      {
        shown: ["J", "K"],
        does: "Oyster before and after",
        repeats: true,
        down: (index) => cursor.jump(index ? 1 : -1),
      },
      {
        shown: ["Space"],
        keys: [" "],
        does: "Click, or hold to drag",
        down: () => cursor.press(),
        up: () => cursor.release(),
      },
    ],
  };
}

export function listenToKeys(groups, signal) {
  const help = { shown: ["?"], down: () => showKeys(groups) };
  const keysOf = ({ keys, shown }) => keys ?? shown.map((name) => name.toLowerCase());
  const find = (name) => [help, ...Object.values(groups).flat()].find((entry) => keysOf(entry).includes(name));
  const held = new Set();

  function down(event) {
    const name = event.key.toLowerCase();
    const entry = find(name);
    if (!entry || isForBrowser(event, name)) return;
    event.preventDefault();
    if (event.repeat && !entry.repeats) return;
    held.add(entry);
    entry.down(keysOf(entry).indexOf(name), event);
  }
  const release = (entry) => held.delete(entry) && entry.up?.();
  addEventListener("keydown", down, { signal });
  addEventListener("keyup", (event) => release(find(event.key.toLowerCase())), { signal });
  addEventListener("blur", () => held.forEach(release), { signal });
}

/** Ctrl-Z and Ctrl-Y are ours. A control that was reached with Tab keeps the keys that work it. */
function isForBrowser(event, name) {
  const isCommand = event.altKey || ((event.ctrlKey || event.metaKey) && !["z", "y"].includes(name));
  const worksControl =
    event.target.matches("button, a, input, select") && ["enter", " ", ...Object.keys(ARROWS)].includes(name);
  return isCommand || worksControl || document.querySelector("dialog, main[inert]");
}

export function showKeys(groups) {
  const row = ({ shown, does }) => html("div", {}, html("dt", {}, shown.map(key)), html("dd", {}, does));
  const group = ([title, entries]) => html("section", {}, html("h3", {}, title), html("dl", {}, entries.map(row)));
  openDialog("Keys", html(".keys", {}, Object.entries(groups).map(group)));
}
