// Photos in which no quadrat was found. Each waits for four clicks.

import { address, get, loadPicture, post } from "../api.js";
import { fill, goTo, html, whileBusy } from "../dom.js";
import { counted } from "../format.js";
import { clickedPoints } from "../setup/marks.js";
import { forgetDraft } from "../setup/setup.js";
import { Viewport } from "../viewport.js";

export async function corners({ project }) {
  forgetDraft(project);
  const waiting = await get(`${project.api}/waiting`);
  if (!waiting.length) {
    location.replace(project.link("review"));
    return null;
  }
  const [viewport, caption, count] = [new Viewport(), html(".caption"), html("p.next-step")];
  const clicks = Object.fromEntries(waiting.map(({ name }) => [name, []]));
  const marked = () => Object.entries(clicks).filter(([, points]) => points.length === 4);
  let index = 0;

  function setPoints(points) {
    clicks[waiting[index].name] = points;
    fill(viewport.layer, clickedPoints(points));
    fill(count, `${marked().length} of ${counted(waiting.length, "photo")} marked`);
    finish.textContent = marked().length ? `Count ${counted(marked().length, "quadrat")}` : "Leave them out";
  }

  async function show(next) {
    const { name, dive, time, size } = waiting[next];
    const picture = await loadPicture(address(`${project.api}/waiting.jpg`, { dive, time }));
    index = next;
    viewport.show(size.toReversed(), picture);
    viewport.frame();
    fill(caption, html("b.name", {}, name), html("span", {}, `${index + 1} of ${waiting.length}`));
    [before.disabled, after.disabled] = [index === 0, index === waiting.length - 1];
    setPoints(clicks[name]);
  }

  async function send() {
    if (marked().length) await post(`${project.api}/corners`, Object.fromEntries(marked()));
    goTo(project.link("review"));
  }

  const before = html("button", { onclick: () => show(index - 1) }, "Photo before");
  const after = html("button", { onclick: () => show(index + 1) }, "Next photo");
  const finish = html("button.primary.large", { onclick: whileBusy(send) });
  viewport.element.dataset.tool = "points";
  viewport.handlers.click = (point) => {
    const points = clicks[waiting[index].name];
    if (points.length < 4) setPoints([...points, point]);
  };
  await show(0);

  const controls = html(".view-controls", {}, html("div", {}, viewport.zoomButtons()));
  const hint = html(".hint-bar", {}, html(".hints", {}, "Click the quadrat's four inner corners, in any order."));
  const form = html(
    ".form.stack",
    {},
    html("h2", {}, "Mark the quadrat"),
    html(
      "p.soft",
      {},
      `It was not found in ${counted(waiting.length, "photo")}. One that you leave unmarked is not counted, and can be marked later from Finish.`,
    ),
    count,
    html(".pair", {}, before, after),
    html("button", { onclick: () => setPoints([]) }, "Click again"),
  );
  const stage = html(
    ".stage",
    {},
    html(".stage-bar", {}, caption, controls),
    html(".picture", {}, viewport.element),
    hint,
  );
  return html(".setup", {}, stage, html("aside", {}, form, html(".verdict", {}, finish)));
}
