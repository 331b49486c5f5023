// The seabed as one picture, with a dot on each oyster.

import { address, get, latestOnly, loadPicture } from "../api.js";
import { fill, goTo, html, placeholder, select, svg } from "../dom.js";
import { swatch } from "../editor/controls.js";
import { number } from "../format.js";
import { distance } from "../geometry.js";
import { describeState } from "../states.js";
import { Viewport } from "../viewport.js";

const REACH = 18; // Screen pixels within which a click means an oyster.
const lastSheets = new Map();

/** One path for each kind, since a sheet may hold thousands. Those of reviewed plots are larger. */
function dots(oysters, states) {
  const path = (kind, colour, chosen) =>
    svg("path", { class: kind, style: { color: colour }, d: chosen.map(({ at }) => `M${at}h0`).join("") });
  return ["open", "reviewed"].flatMap((status) => {
    const own = oysters.filter((oyster) => (oyster.status === "reviewed") === (status === "reviewed"));
    const coloured = states.map(({ id, colour }) =>
      path(
        status,
        colour,
        own.filter(({ state }) => state === id),
      ),
    );
    return [path(`${status} halo`, "#000", own), ...coloured];
  });
}

export async function mosaic({ project }) {
  const sheets = await get(`${project.api}/sheets`);
  if (!sheets.length) {
    const why = html(
      "p",
      {},
      "Photos that do not overlap cannot be joined. Their oysters are in the gallery and the table.",
    );
    return placeholder("map", "This survey has no mosaic", why);
  }
  const states = project.states.map(describeState);
  const [viewport, marks, pointed] = [new Viewport(), svg("g", { class: "dots" }), svg("g", { class: "measure" })];
  viewport.layer.append(marks, pointed);
  let oysters = [];

  function nearest(point) {
    const away = ({ at }) => distance(at, point) * viewport.scale;
    return point && oysters.filter((oyster) => away(oyster) < REACH).sort((a, b) => away(a) - away(b))[0];
  }
  viewport.handlers = {
    click(point) {
      const oyster = nearest(point);
      if (oyster) goTo(project.link("review", oyster.plot, oyster.id));
    },
    hover(point) {
      const oyster = nearest(point);
      viewport.element.classList.toggle("on-oyster", Boolean(oyster));
      const text = oyster && (oyster.length_mm ? `${number(oyster.length_mm)} mm` : describeState(oyster.state).label);
      fill(
        pointed,
        oyster && svg("text", { style: { translate: oyster.at.map((value) => `${value}px`).join(" ") } }, text),
      );
    },
  };

  const load = latestOnly(({ dive, number }) => {
    const query = { dive, number };
    return Promise.all([loadPicture(address(`${project.api}/sheet.jpg`, query)), get(`${project.api}/sheet`, query)]);
  });
  async function show(index) {
    const [picture, placed] = await load(sheets[index]);
    lastSheets.set(project.api, index);
    oysters = placed;
    viewport.show(sheets[index].size.toReversed(), picture);
    viewport.frame();
    fill(marks, dots(oysters, states));
  }
  const first = lastSheets.get(project.api) ?? 0;
  await show(first);

  const choices = sheets.map(({ dive, number }, index) => [index, `${dive}, sheet ${number}`]);
  const help = html("small", {}, "A click on a dot opens that oyster in its frame. The large dots are reviewed.");
  const legend = html(
    ".line.legend",
    {},
    states.map((state) => html("span.line", {}, swatch(state), state.label)),
  );
  const chooser = sheets.length > 1 && html(".line", {}, select(choices, first, show));
  const toolbar = html(".toolbar", {}, html(".grow", {}, html("h2", {}, "Mosaic"), help), legend, chooser);
  const controls = html(".view-controls", {}, html("div", {}, viewport.zoomButtons()));
  return html(".listing.mosaic", {}, toolbar, html(".picture", {}, viewport.element, controls));
}
