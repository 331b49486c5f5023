// Setting up a new survey, or more dives for one, in four steps.

import { get, post } from "../api.js";
import { fill, goTo, html, icon, placeholder, whileBusy } from "../dom.js";
import { counted } from "../format.js";
import { remark } from "../notices.js";
import { pick } from "../picker.js";
import { missing, newDive, request } from "./dive.js";
import { footageStep } from "./footage-step.js";
import { ignoreStep } from "./ignore-step.js";
import { runStep } from "./run-step.js";
import { scaleStep } from "./scale-step.js";
import { Stage } from "./stage.js";

const STEPS = { Footage: footageStep, Scale: scaleStep, Ignore: ignoreStep, Run: runStep };

/** A draft outlasts a reload. It stays with its survey until that is counted, in case the setup must change. */
const draftKey = (link) => `draft ${location.pathname} ${link}`;
export const forgetDraft = (project) => sessionStorage.removeItem(draftKey(project.link("add")));

export async function setup({ project, signal }) {
  const key = draftKey(location.hash);
  const { parent, name } = await get("new-survey");
  const draft = JSON.parse(sessionStorage.getItem(key)) ?? { dives: [], current: 0, step: "Footage", parent, name };
  let save = () => sessionStorage.setItem(key, JSON.stringify(draft));
  addEventListener("pagehide", () => save(), { signal });
  signal.addEventListener("abort", () => save());

  const [screen, stage] = [html(".setup"), new Stage()];
  let leavingStep = new AbortController();

  async function addFootage() {
    const folderLabel = ({ photos, entries }) => {
      const videos = entries.filter(({ kind }) => kind === "video").length;
      return videos
        ? `Add all ${counted(videos, "video")}`.replace("all 1", "this")
        : photos
          ? `Add ${counted(photos, "photo")}`
          : null;
    };
    const empty = "There are no videos or photos here.";
    const paths = await pick({
      title: "Choose videos, or a folder of photos",
      files: "video",
      several: true,
      folderLabel,
      empty,
    });
    if (!paths.length) return;
    const found = (await post("footage", paths)).filter(({ key }) => !draft.dives.some((dive) => dive.key === key));
    if (found.length) redraw({ current: draft.dives.length, dives: [...draft.dives, ...found.map(newDive)] });
  }

  async function run() {
    const lacking = draft.dives.findIndex(missing);
    if (lacking >= 0) {
      remark(`${draft.dives[lacking].name} needs its scale first.`);
      return redraw({ current: lacking, step: "Scale" });
    }
    if (new Set(draft.dives.map(({ scale }) => scale.method === "none")).size > 1) {
      return remark("Give every dive a scale, or none. Otherwise their counts cannot be put together.");
    }
    const dives = draft.dives.map(request);
    const made = await post(project ? `${project.api}/dives` : "surveys", {
      dives,
      parent: draft.parent,
      name: draft.name,
    });
    sessionStorage.removeItem(key);
    save = () => sessionStorage.setItem(draftKey(`#/${made}/add`), JSON.stringify(draft));
    goTo(`#/${made}`);
  }

  function redraw(changes) {
    Object.assign(draft, changes);
    leavingStep.abort();
    leavingStep = new AbortController();
    const dive = draft.dives[draft.current];
    if (!dive) {
      const text = html(
        "p",
        {},
        "Each video is a dive, with GoPro chapters joined, and so is each folder of photos. Your files stay where they are.",
      );
      const choose = html("button.primary.large", { onclick: whileBusy(addFootage) }, icon("folder"), "Choose footage");
      return fill(screen, placeholder("video", "Start with your videos or photos", text, choose));
    }
    const tab = ({ name }, current) =>
      html(
        "button.plain",
        { "aria-pressed": `${current === draft.current}`, onclick: () => redraw({ current }) },
        name,
      );
    fill(stage.tabs, draft.dives.map(tab));

    const names = Object.keys(STEPS);
    const at = names.indexOf(draft.step);
    const stepButton = (step, index) =>
      html(
        "button.plain",
        { "aria-current": index === at && "step", onclick: () => redraw({ step }) },
        html("i", {}, index + 1),
        step,
      );
    const context = { draft, dive, stage, project, redraw, addFootage, signal: leavingStep.signal };
    const back = at > 0 && html("button.large", { onclick: () => redraw({ step: names[at - 1] }) }, "Back");
    const [label, onclick] = names[at + 1]
      ? ["Next", () => redraw({ step: names[at + 1] })]
      : ["Count the oysters", whileBusy(run)];
    const buttons = html(".verdict.line", {}, back, html("button.primary.large.grow", { onclick }, label));
    const form = html(".form.stack", {}, STEPS[draft.step](context));
    fill(screen, stage.element, html("aside", {}, html("nav.steps", {}, names.map(stepButton)), form, buttons));
  }

  redraw();
  return screen;
}
