// How each state, or each of a user's classes, is named and coloured.

const KNOWN = {
  live: { label: "Live", meaning: "A living oyster", colour: "var(--live)" },
  box: { label: "Box", meaning: "Dead, with its valves still hinged", colour: "var(--box)" },
  shell: { label: "Shell", meaning: "A loose, empty valve", colour: "var(--shell)" },
  unsure: { label: "Cannot tell", meaning: "An oyster that may be live or dead", colour: "var(--unsure)" },
  __ignore__: { label: "Leave out", meaning: "Neither learnt from nor scored", colour: "#9aa7ab" },
};
const CLASS_COLOURS = ["#ffe14d", "#ff5fb0", "#57c7ff", "#ffffff", "#ff9a3d", "#b69bff", "#7dffb2", "#ff6b5e"];

export function describeState(id, index = 0) {
  const own = { label: id, meaning: id, colour: CLASS_COLOURS[index % CLASS_COLOURS.length] };
  return { id, ...(Object.hasOwn(KNOWN, id) ? KNOWN[id] : own) };
}
