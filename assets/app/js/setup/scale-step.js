// Setting a dive's scale, and seeing at once whether it is plausible.

import { latestOnly, post } from "../api.js";
import { field, fill, html, iconButton, select, svg } from "../dom.js";
import { length } from "../format.js";
import { callout, sentence } from "../notices.js";
import { clicksNeeded, missing, request } from "./dive.js";
import { copyToOthers, fileButton, numberField, textField } from "./inputs.js";
import { clickedPoints, gauge } from "./marks.js";

export const METHODS = {
  points: "Two points on a tape",
  quadrat: "A quadrat",
  altitude: "Height above the reef",
  width: "Width of the picture",
  none: "No scale: counts only",
};
const LENSES = {
  unknown: "Not known",
  "gopro-wide": "GoPro Wide",
  "gopro-wide-hypersmooth": "GoPro Wide, HyperSmooth",
  "gopro-wide-boost": "GoPro Wide, HyperSmooth Boost",
  profile: "From an OpenCV or Gyroflow profile",
  fov: "By its field of view",
};
const PORTS = [
  ["air", "In air (flat port)"],
  ["water", "In water, or dome"],
];
const TYPING_PAUSE_MS = 350;

function methodFields(dive, changed, redraw) {
  const { scale } = dive;
  const number = (label, name, options) => numberField(label, scale, name, changed, options);
  const forgetLog = () => {
    scale.log = null;
    redraw();
  };
  const log = html(
    ".line",
    {},
    fileButton("Choose a log", "log", scale, "log", redraw),
    scale.log && iconButton("close", "No log", forgetLog),
  );
  const logOptions = [
    number("Video starts at (s)", "video_start", { placeholder: "As logged" }),
    textField("Column", scale, "altitude_column", { changed, placeholder: "Automatic" }),
  ];
  const quadratHelp = dive.is_video
    ? null
    : "It is looked for in each photo. Where it is not found, you click its corners afterwards.";
  return {
    points: number("Distance between them (cm)", "apart", { help: "Marks on a tape, or laser dots." }),
    quadrat: number("Its inner side (cm)", "quadrat", { help: quadratHelp }),
    altitude: scale.log
      ? [log, html(".pair", {}, logOptions)]
      : [number("From the lens to the reef (m)", "altitude"), log],
    width: number("Seabed across its middle (cm)", "width"),
    none: html("small", {}, "The report then has no density and no sizes."),
  }[scale.method];
}

function lensFields({ scale }, changed, redraw) {
  const set = (name, then) => (value) => {
    scale[name] = value;
    then();
  };
  const onchange = ({ target }) => set("fisheye", changed)(target.checked);
  const port = field("Measured", select(PORTS, scale.fov_in, set("fov_in", changed)));
  const byAngle = [
    html(".pair", {}, numberField("Left to right (°)", scale, "fov", changed), port),
    html("label.line", {}, html("input", { type: "checkbox", checked: scale.fisheye, onchange }), "It is a fisheye"),
  ];
  return [
    field("Lens", select(Object.entries(LENSES), scale.lens, set("lens", redraw))),
    scale.lens === "profile" && [
      html(".line", {}, fileButton("Choose a profile", "lens", scale, "profile", redraw)),
      port,
    ],
    scale.lens === "fov" && byAngle,
    scale.lens !== "unknown" &&
      numberField("Tilt from straight down (°)", scale, "tilt", changed, { placeholder: "From the motion" }),
  ];
}

export function scaleStep({ draft, dive, stage, redraw, signal }) {
  const { scale } = dive;
  const needed = clicksNeeded(dive);
  const clicking = {
    points: "Click two points whose distance you know. ",
    quadrat: "Click the quadrat's four inner corners. ",
  };
  stage.show(dive, `${clicking[scale.method] ?? ""}Scroll to zoom, and drag to move the picture.`);
  const [outcome, drawn, points] = [html(".stack.outcome"), svg("g"), svg("g")];
  const again = html("button", { onclick: clickAgain }, "Click again");
  let gaugeAt = [dive.size[0] / 2, dive.size[1] * 0.62];
  let timer = null;

  const load = latestOnly(async () => {
    if (missing(dive) || scale.method === "none") return null;
    return post("scale", { dive: request(dive), time: dive.time, at: gaugeAt }).catch((error) => ({ error }));
  });

  async function update() {
    fill(drawn);
    fill(points, clickedPoints(dive.clicks[dive.time]));
    again.hidden = !Object.keys(dive.clicks).length;
    fill(outcome, html("progress"));
    const preview = await load();
    if (signal.aborted) return;
    if (!preview) return fill(outcome, missing(dive) && html("p.next-step", {}, missing(dive)));
    if (preview.error) return fill(outcome, callout("error", preview.error.message));
    const shade = svg("image", {
      class: "left-out",
      href: preview.left_out,
      width: dive.size[0],
      height: dive.size[1],
      preserveAspectRatio: "none",
    });
    fill(drawn, shade, !dive.clicks[dive.time] && clickedPoints(preview.corners), gauge(preview));
    const check = preview.width_m && [
      html("b", {}, `The picture is about ${length(Number(preview.width_m.toPrecision(2)))} wide here.`),
      " Do the real oysters look like the drawn one? Dimmed parts are not counted.",
    ];
    fill(
      outcome,
      check && html("p.next-step", {}, check),
      preview.notes.map((note) => html("small", {}, sentence(note))),
    );
  }

  function changed() {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || update(), TYPING_PAUSE_MS);
  }

  function clickAgain() {
    if (scale.method === "quadrat" && !dive.is_video) delete dive.clicks[dive.time];
    else dive.clicks = {};
    update();
  }

  /** Once the points are all there, a click moves the drawn oyster, to lay it beside a real one. */
  function click(point) {
    const isPerPhoto = scale.method === "quadrat" && !dive.is_video;
    const isSet = !isPerPhoto && Object.values(dive.clicks).some((points) => points.length === needed);
    if (isSet || (dive.clicks[dive.time]?.length ?? 0) === needed) {
      gaugeAt = point;
    } else {
      const clicked = [...(dive.clicks[dive.time] ?? []), point];
      dive.clicks = { ...(isPerPhoto && dive.clicks), [dive.time]: clicked };
    }
    update();
  }

  function chooseMethod(method) {
    [scale.method, dive.clicks] = [method, {}];
    redraw();
  }

  stage.viewport.layer.append(drawn, points);
  stage.viewport.handlers = { click };
  stage.viewport.element.dataset.tool = "points";
  stage.onSeek = update;
  update();
  const copy = (other) =>
    Object.assign(other, {
      scale: { ...scale, video_start: null },
      clicks: other.scale.method === scale.method ? other.clicks : {},
    });
  return [
    field("Scale from", select(Object.entries(METHODS), scale.method, chooseMethod)),
    methodFields(dive, changed, redraw),
    again,
    lensFields(dive, changed, redraw),
    outcome,
    copyToOthers(draft, dive, copy),
  ];
}
