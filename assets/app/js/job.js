// The progress of long work.

import { html } from "./dom.js";
import { duration } from "./format.js";

export function jobProgress({ stage, share, seconds_left }) {
  const left = seconds_left == null ? "" : `About ${duration(seconds_left)} left`;
  const words = html(".line", {}, html("span.name.grow", {}, stage), html("small", {}, left));
  return html(".job", {}, words, html("progress", { value: share, "aria-label": stage }));
}
