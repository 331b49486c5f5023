// A dive as it is being set up, and the options that the library gets for it.

import { distance } from "../geometry.js";

const MASK_SIDE = 1024;

/** From the server's description of the footage. Lengths are as they are typed: in cm, and the altitude in m. */
export function newDive(footage) {
  const [height, width] = footage.size;
  return {
    ...footage,
    size: [width, height],
    names: {},
    time: footage.is_video ? footage.length / 2 : 0,
    start: 0,
    end: footage.length,
    scale: { method: footage.is_video ? "points" : "quadrat", lens: "unknown", fov_in: "air" },
    clicks: {}, // The points that were clicked for the scale, by the time of their frame.
    strokes: [],
  };
}

export function clicksNeeded({ scale }) {
  return { quadrat: 4, points: 2 }[scale.method] ?? 0;
}

export function completeClicks(dive) {
  return Object.entries(dive.clicks).filter(([, points]) => points.length === clicksNeeded(dive));
}

/** Null until all that the method needs is given. */
function scaleOptions(dive) {
  const { method, quadrat, apart, altitude, log, video_start, altitude_column, width } = dive.scale;
  const [time, points] = completeClicks(dive)[0] ?? [];
  const twoPoints = (pair, metres) => pair && metres && { two_points: [...pair.flat(), metres, Number(time)] };
  if (method === "none") return {};
  if (method === "width") return width && { frame_width: width / 100 };
  if (method === "points") return twoPoints(points, apart / 100);
  if (method === "altitude") return log ? { telemetry: log, video_start, altitude_column } : altitude && { altitude };
  if (!dive.is_video) return quadrat && { quadrat: quadrat / 100 };
  return twoPoints(points && diagonal(points), (Math.SQRT2 * quadrat) / 100);
}

/** A quadrat that a video passes over scales it as a tape would. */
function diagonal(corners) {
  const pairs = corners.flatMap((one, index) => corners.slice(index + 1).map((other) => [one, other]));
  return pairs.sort((a, b) => distance(...b) - distance(...a))[0];
}

function lensOptions({ lens, profile, fov, fov_in, fisheye, tilt }) {
  if (lens === "unknown") return {};
  if (lens === "fov") return fov && { fov, fov_in, fisheye, tilt };
  return lens === "profile" ? profile && { lens: profile, fov_in, tilt } : { lens, tilt };
}

/** What is still to be done before the dive can be counted, if anything. */
export function missing(dive) {
  const { scale } = dive;
  if (!scaleOptions(dive)) {
    const needsClicks =
      clicksNeeded(dive) && !completeClicks(dive).length && (dive.is_video || scale.method === "points");
    if (needsClicks)
      return scale.method === "points" ? "Click two points on the picture." : "Click the quadrat's four inner corners.";
    return scale.method === "altitude" ? "Type the height, or choose a log." : "Type the length.";
  }
  if (!lensOptions(scale)) return scale.lens === "fov" ? "Type the field of view." : "Choose the lens's profile.";
  return scale.method === "altitude" && scale.lens === "unknown" ? "Choose the lens." : null;
}

/** White on black, as a PNG. */
function mask({ size, strokes }) {
  if (!strokes.length) return null;
  const zoom = MASK_SIDE / Math.max(...size);
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = size.map((side) => Math.round(side * zoom));
  const pen = canvas.getContext("2d");
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(zoom, zoom);
  Object.assign(pen, { strokeStyle: "white", lineCap: "round", lineJoin: "round" });
  for (const { width, path } of strokes) {
    pen.lineWidth = width;
    pen.stroke(new Path2D(path));
  }
  return canvas.toDataURL().split(",")[1];
}

export function request(dive) {
  const span = dive.is_video && { start: dive.start || null, end: dive.end < dive.length ? dive.end : null };
  const all = { ...dive.names, ...span, ...scaleOptions(dive), ...lensOptions(dive.scale) };
  const options = Object.fromEntries(Object.entries(all).filter(([, value]) => value != null && value !== ""));
  const corners = options.quadrat ? Object.fromEntries(completeClicks(dive)) : {};
  return { footage: dive.key, options, corners, mask: mask(dive) };
}
