// The buttons and hints around the picture. Each shows its key.

import { fill, html, icon, iconButton, key } from "../dom.js";
import { counted } from "../format.js";
import { CORRECT } from "./tools.js";

export const swatch = ({ colour }) => html("span.swatch", { style: { color: colour } });

function railButton(picture, label, keyName, onclick, title = label) {
  const attributes = { title: `${title} (${keyName})`, "aria-label": label, onclick };
  return html("button.plain", attributes, picture, html("span.name", {}, label), key(keyName));
}

export function toolRail(editor, navigation) {
  const toolButton = (tool) => {
    const use = () => editor.useTool(editor.tool === tool ? CORRECT : tool);
    const picture = tool.state ? swatch(tool.state) : icon(tool.icon);
    const button = railButton(picture, tool.label, tool.key, use, tool.state?.meaning);
    editor.addEventListener("change", () => button.setAttribute("aria-pressed", editor.tool === tool));
    return button;
  };
  const undo = railButton(icon("undo"), "Undo", "Z", () => navigation.undo());
  const redo = railButton(icon("redo"), "Redo", "Y", () => navigation.redo());
  editor.addEventListener("change", () => {
    undo.disabled = !editor.plot?.can_undo && !navigation.trail.length;
    redo.disabled = !editor.plot?.can_redo;
  });
  const next = railButton(icon("cycle"), "Next outline", "N", () => editor.nextOutline());
  const groups = [editor.tools.map(toolButton), editor.stateTools.map(toolButton), [next, undo, redo]];
  return html(
    "nav.rail",
    { "aria-label": "Tools" },
    groups.map((buttons) => html("div", {}, buttons)),
  );
}

export function viewControls(editor, hasNeighbours) {
  const { frames, viewport } = editor;
  const slider = html("input", { type: "range", min: 0, max: 1, step: 0.05, "aria-label": "Contrast" });
  slider.addEventListener("input", () => frames.setContrast(slider.valueAsNumber));
  const toggle = iconButton("contrast", "Contrast (C)", () => frames.setContrast(frames.contrast ? 0 : 1));

  const hide = iconButton("eye", "Hold to hide outlines (H)");
  hide.addEventListener("pointerdown", () => editor.hideOutlines(true));
  for (const type of ["pointerup", "pointerleave"]) hide.addEventListener(type, () => editor.hideOutlines(false));

  const step = (by) => () => editor.plot && frames.stepTo(frames.step + by);
  const place = html("span.step");
  const neighbours = [
    iconButton("back", "Frame before (,)", step(-1)),
    place,
    iconButton("forward", "Frame after (.)", step(1)),
  ];
  editor.addEventListener("change", () => {
    slider.value = frames.contrast;
    place.textContent = frames.step ? `${frames.step > 0 ? "+" : "−"}${Math.abs(frames.step)}` : "Frame";
  });
  const groups = [hasNeighbours && neighbours, [toggle, slider], [hide], viewport.zoomButtons()];
  return html(
    ".view-controls",
    {},
    groups.map((group) => group && html("div", {}, group)),
  );
}

export function hintBar(editor, showKeys) {
  const hints = html(".hints");
  const hint = ([action, effect]) => html("span", {}, html("b", {}, action), ` ${effect}`);
  editor.addEventListener("change", () => {
    const { step } = editor.frames;
    const elsewhere = [
      [`${counted(Math.abs(step), "frame")} ${step > 0 ? "later" : "earlier"}.`, "Click to return and edit."],
    ];
    const keys = [
      [key("H"), "hides outlines"],
      [key("C"), "contrast"],
    ];
    fill(hints, (step ? elsewhere : editor.tool.hints).map(hint), html("span.more", {}, keys.map(hint)));
  });
  return html(".hint-bar", {}, hints, html("button.plain", { onclick: showKeys }, icon("keyboard"), "Keys", key("?")));
}
