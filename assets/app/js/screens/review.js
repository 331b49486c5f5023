// The editor with its side panel, for a survey's plots and for pictures that are being labelled.

import { followJob, post } from "../api.js";
import { fill, html, icon, key, placeholder } from "../dom.js";
import { hintBar, swatch, toolRail, viewControls } from "../editor/controls.js";
import { Editor } from "../editor/editor.js";
import { standingPanel } from "../editor/estimate.js";
import { listenToKeys, shortcuts, showKeys } from "../editor/keys.js";
import { learningPanel } from "../editor/learning.js";
import { Navigation } from "../editor/navigation.js";
import { clock, number } from "../format.js";
import { jobProgress } from "../job.js";
import { sentence } from "../notices.js";

const STATUS_LABELS = { reviewed: "Reviewed", unreadable: "Cannot tell" };

function caption(editor, openedFrom) {
  const element = html(".caption");
  const back = openedFrom && html("button.plain", { onclick: () => history.back() }, icon("back"), "Back");
  const reopen = html("button.plain", { onclick: () => editor.session.edit({ status: "open" }) }, "Reopen");
  const saved = html("span.saved", {}, icon("check"), "Saved");
  editor.addEventListener("busy", () => (saved.dataset.saved = editor.session.isSaved));
  editor.addEventListener("change", () => {
    const { plot } = editor;
    if (!plot) return fill(element, saved);
    const facts = [plot.dive, plot.is_video && clock(plot.time), plot.area_m2 && `${plot.area_m2.toPrecision(2)} m²`];
    const source = plot.has_own_labels && "Starts from your labels";
    fill(
      element,
      back,
      html("b.name", {}, plot.number == null ? plot.name : `Plot ${plot.number}`),
      html("span.name", {}, source || facts.filter(Boolean).join(" · ")),
      plot.status !== "open" && [html("span.badge", {}, STATUS_LABELS[plot.status]), reopen],
      saved,
    );
  });
  return element;
}

function tally(editor, noun) {
  const list = html(noun === "plot" ? "dl.tally.short" : "dl.tally");
  editor.addEventListener("change", () => {
    const inside = editor.oysters.filter(({ is_inside }) => is_inside !== false);
    const row = (state) => {
      const count = inside.filter((oyster) => oyster.state === state.id).length;
      const name = html("dt", { title: state.meaning }, swatch(state), html("span.name", {}, state.label));
      return html("div", {}, name, html("dd", {}, number(count)));
    };
    fill(list, editor.states.map(row));
  });
  const rule = noun === "plot" && html("small", {}, "Those whose middle is inside the dashes.");
  return html("section.this", {}, html("h3", {}, `In this ${noun}`), list, rule);
}

function verdictButtons(editor, navigation, noun) {
  const next = html(
    "button.primary.large",
    { onclick: () => navigation.finish("reviewed") },
    "Reviewed, next",
    key("Enter"),
  );
  const title = `Leaves this ${noun} out, where the water or the blur hides too much`;
  const unreadable = html("button", { title, onclick: () => navigation.finish("unreadable") }, "Cannot tell", key("U"));
  const back = html("button", { onclick: () => navigation.back() }, "Back", key("B"));
  editor.addEventListener("change", () => {
    next.disabled = unreadable.disabled = !editor.plot;
    back.disabled = !navigation.trail.length;
  });
  return html(".verdict", {}, next, html(".line", {}, back, unreadable));
}

/** The model looks at every picture, to find those that it is least certain of. Nobody has to wait for that. */
async function untilRanked(project, signal, coverWith, isUnderWay) {
  const path = `${project.api}/jobs/rank`;
  if (!(await post(path)) || isUnderWay) return;
  const [progress, waiting] = [html(".ranking"), new AbortController()];
  const startNow = html("button", { onclick: () => waiting.abort() }, "Start now");
  coverWith("learn", "Looking through the pictures", progress, startNow);
  await followJob(path, AbortSignal.any([signal, waiting.signal]), (status) => fill(progress, jobProgress(status)));
  coverWith("photo", "Loading", html("progress"));
}

export function review({ project, rest, signal }) {
  const noun = project.kind === "survey" ? "plot" : "picture";
  const [firstPlot, firstOyster] = rest.map(Number);
  const editor = new Editor(project);
  const cover = html(".cover", {}, placeholder("photo", "Loading", html("progress")));
  const [learning, setReviewed] = learningPanel(project, noun, signal);
  const [standing, updateStanding] = standingPanel(project, ({ reviewed }) => setReviewed(reviewed));

  const remember = (...parts) => signal.aborted || history.replaceState(null, "", project.link("review", ...parts));
  const coverWith = (...content) => {
    fill(cover, placeholder(...content)).hidden = false;
    editor.changed();
  };
  const navigation = new Navigation(project, editor, {
    shown({ id }) {
      cover.hidden = true;
      editor.viewport.element.dataset.plot = id;
      remember(id);
    },
    failed(id, error) {
      const retry = html("button.primary", { onclick: () => navigation.start(id) }, "Try again");
      const skip = error.status === 400 && html("button", { onclick: () => navigation.skip(id) }, "Leave it out");
      coverWith(
        "warning",
        `This ${noun} cannot be shown`,
        html("p", {}, sentence(error.message)),
        html(".line", {}, retry, skip),
      );
    },
    finished() {
      remember();
      coverWith(
        "check",
        `Every ${noun} is reviewed`,
        html("a.button.primary", { href: project.link("finish") }, "Finish"),
      );
    },
  });

  const keys = shortcuts(editor, navigation, noun);
  listenToKeys(keys, signal);
  // The estimate waits for the next plot, which it would otherwise slow down.
  editor.addEventListener("counted", () => editor.session.inTurn(() => {}).then(updateStanding));
  addEventListener("focus", () => Promise.all([editor.session.refresh(), updateStanding()]), { signal });

  const picture = html(".picture", {}, editor.viewport.element, cover);
  const top = html(".stage-bar", {}, caption(editor, rest.length > 1), viewControls(editor, noun === "plot"));
  const stage = html(
    ".stage",
    {},
    top,
    picture,
    hintBar(editor, () => showKeys(keys)),
  );
  const panels = html(".panels", {}, standing, tally(editor, noun), learning);
  const screen = html(
    ".editor",
    {},
    toolRail(editor, navigation),
    stage,
    html("aside", {}, panels, verdictButtons(editor, navigation, noun)),
  );
  editor.changed();
  updateStanding();
  const ranking = project.kind === "labels" && untilRanked(project, signal, coverWith, firstPlot != null);
  Promise.resolve(ranking).then(async () => {
    if (signal.aborted) return;
    await navigation.start(firstPlot);
    editor.point(firstOyster);
  });
  return screen;
}
