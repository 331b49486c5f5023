// A survey that is being counted, or that was stopped part of the way.

import { followJob, post } from "../api.js";
import { fill, goTo, html, whileBusy } from "../dom.js";
import { jobProgress } from "../job.js";
import { callout } from "../notices.js";

export function running({ project, signal }) {
  const path = `${project.api}/jobs/count`;
  const [title, body, buttons] = [html("h1"), html(".stack"), html(".line")];
  const cancel = html("button", { onclick: whileBusy(() => post(`${path}/cancel`)) }, "Cancel");
  const resume = (label) =>
    html("button.primary", { onclick: whileBusy(() => post(path).then(() => void follow())) }, label);
  const change = html("a.button", { href: project.link("add") }, "Change the setup");

  const giveUp = () => post(`${path}/cancel`).then(() => goTo(project.link("review")));
  const back = project.has_results && html("button", { onclick: giveUp }, "Back to the review");

  function show(status) {
    if (status?.state === "done") return goTo(project.link("corners"));
    if (status?.state === "running") {
      fill(title, "Counting oysters");
      fill(
        body,
        jobProgress(status),
        html("p.soft", {}, "The work goes on if you leave this page. If you cancel, what is done is kept."),
      );
      if (!cancel.isConnected) fill(buttons, cancel);
    } else if (status?.state === "failed") {
      fill(title, "The survey could not be finished");
      fill(body, callout("error", status.error));
      fill(buttons, resume("Try again"), change, back);
    } else {
      fill(title, "This survey is not finished");
      fill(
        body,
        html("p.soft", {}, "It was stopped part of the way. What was done is kept, and it goes on from there."),
      );
      fill(buttons, resume("Resume"), change);
    }
  }
  const follow = () => followJob(path, signal, show);
  follow();
  return html(".page.narrow", {}, html(".card.stack.running", {}, title, body, buttons));
}
