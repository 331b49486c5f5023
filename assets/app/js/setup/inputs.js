// Controls that keep one property of an object. `changed` is called after each change.

import { field, html, icon } from "../dom.js";
import { pick } from "../picker.js";

export function textField(label, object, name, { changed, help, ...attributes } = {}) {
  const oninput = ({ target }) => {
    object[name] = target.value.trim();
    changed?.();
  };
  return field(label, html("input", { value: object[name], oninput, ...attributes }), help);
}

export function numberField(label, object, name, changed, { help, ...attributes } = {}) {
  const oninput = ({ target }) => {
    object[name] = target.value === "" ? null : target.valueAsNumber;
    changed();
  };
  return field(
    label,
    html("input", { type: "number", step: "any", value: object[name], oninput, ...attributes }),
    help,
  );
}

export const fileName = (path) => path.split(/[\\/]/).at(-1);

export function fileButton(title, kind, object, name, changed) {
  async function onclick() {
    const [path] = await pick({ title, files: kind, empty: "There is no such file here." });
    if (!path) return;
    object[name] = path;
    changed();
  }
  return html(
    "button.grow",
    { onclick },
    icon("file"),
    html("span.name", {}, object[name] ? fileName(object[name]) : title),
  );
}

/** A button that gives each other dive of the same kind what `copy` does. It is left out where there are none. */
export function copyToOthers(draft, dive, copy) {
  const others = draft.dives.filter((other) => other !== dive && other.is_video === dive.is_video);
  const onclick = ({ currentTarget }) => {
    others.forEach(copy);
    currentTarget.textContent = "Copied";
  };
  return others.length > 0 && html("button", { onclick }, "Use for the other dives too");
}
