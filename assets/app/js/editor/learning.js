// "Learn from my review": tuning the model in the background, and what came of it.

import { followJob, post } from "../api.js";
import { fill, html, icon, whileBusy } from "../dom.js";
import { counted, number, percent } from "../format.js";
import { callout } from "../notices.js";

function comparison({ frames, before, after, is_better }, noun) {
  const verdict = is_better
    ? `The ${noun}s to come use the tuned model.`
    : "That did not help, so the model stays as it was.";
  const row = (title, name, format) =>
    html(
      "tr",
      {},
      html("th", {}, title),
      [before, after].map((figures) => html("td", {}, format(figures[name]))),
    );
  const head = html(
    "tr",
    {},
    ["", "Before", "After"].map((title) => html("th", {}, title)),
  );
  const rows = before &&
    after && [row("F1 score", "f1", (f1) => number(f1, 2)), row("Count error", "count_error", percent)];
  const basis = `Measured on ${counted(frames, noun)} left out of the tuning. `;
  return [rows && html("table.comparison", {}, head, rows), html("small", {}, rows && basis, verdict)];
}

/** Returns the panel, and a function to tell it how many have been reviewed. */
export function learningPanel(project, noun, signal) {
  const path = `${project.api}/jobs/learn`;
  const panel = html("section.learning");
  const start = html("button", { onclick: () => post(path).then(follow) }, icon("learn"), "Learn from my review");
  const cancel = html("button.plain", { onclick: whileBusy(() => post(`${path}/cancel`)) }, "Cancel");
  const busy = [
    html(".line", {}, html("b.grow", {}, "Learning"), cancel),
    html("progress"),
    html("small", {}, "You can go on meanwhile."),
  ];
  let [status, reviewed] = [null, 0];

  function draw() {
    if (status?.state === "running") {
      if (!cancel.isConnected) fill(panel, busy);
      return;
    }
    const tooFew = reviewed < project.fewest_to_learn_from;
    start.disabled = tooFew;
    const outcome =
      status?.state === "done" ? comparison(status.result, noun) : status?.error && callout("error", status.error);
    const help = tooFew
      ? `Once ${project.fewest_to_learn_from} ${noun}s are reviewed.`
      : `Tunes the model for the next ${noun}s.`;
    fill(panel, start, outcome || html("small", {}, help));
  }

  function follow() {
    return followJob(path, signal, (latest) => {
      const hasEnded = status?.state === "running" && latest.state !== "running";
      status = latest;
      draw();
      if (hasEnded) panel.scrollIntoView({ block: "nearest" });
    });
  }

  function setReviewed(count) {
    reviewed = count;
    draw();
  }

  follow();
  return [panel, setReviewed];
}
