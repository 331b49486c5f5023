// Building elements. Children are added as nodes or text and never parsed, so names from files stay text.

import { ICONS } from "./icons.js";

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replaces an element's children. Those that are null or false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** An element, from a tag with classes such as "button.primary". */
export function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = filled(document.createElement(tag || "div"), attributes, children);
  element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}

export const key = (name) => html("kbd", {}, name);

/** A button that shows only an icon. */
export function iconButton(name, label, onclick) {
  return html("button.plain.square", { title: label, "aria-label": label, onclick }, icon(name));
}

export function field(label, control, help) {
  return html("label.field", {}, html("span", {}, label), control, help && html("small", {}, help));
}

/** `choices` are pairs of a value and its label. */
export function select(choices, chosen, onChange) {
  const options = choices.map(([value, label]) => html("option", { selected: value === chosen }, label));
  return html("select", { onchange: ({ target }) => onChange(choices[target.selectedIndex][0]) }, options);
}

/** Shows a modal dialog, which removes itself on closing. */
export function openDialog(title, ...content) {
  const head = html(
    "header",
    {},
    html("h2", {}, title),
    iconButton("close", "Close", () => dialog.close()),
  );
  const dialog = html("dialog", { "aria-label": title, onclose: () => dialog.remove() }, head, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Goes to a screen, and draws it anew even if it is the one shown. */
export function goTo(link) {
  if (location.hash === link) dispatchEvent(new Event("hashchange"));
  else location.hash = link;
}

/** Runs a slow action with its button disabled. */
export function whileBusy(action) {
  return async ({ currentTarget: button }) => {
    button.disabled = true;
    try {
      await action();
    } finally {
      button.disabled = false;
    }
  };
}

/** What a screen shows in place of its content. */
export function placeholder(iconName, title, ...content) {
  return html(".placeholder", {}, icon(iconName), html("h2", {}, title), content);
}
