// What is drawn on a frame while its scale is set: the clicked points, and a bar and an oyster at that scale.

import { svg } from "../dom.js";
import { length } from "../format.js";
import { linePath, middleOf, outlinePath } from "../geometry.js";

// From hinge to bill it spans the unit circle.
const OYSTER =
  "M-1,0C-.9,-.2 -.55,-.3 -.3,-.42S.2,-.62 .5,-.55S1,-.3 1,0S.8,.5 .45,.56S-.1,.5 -.35,.36S-.9,.2 -1,0Z" +
  "M-.45,-.3Q-.25,0 -.45,.27M-.05,-.45Q.25,0 -.05,.42M.4,-.48Q.7,0 .38,.48";

const label = ([x, y], text) => svg("text", { style: { translate: `${x}px ${y}px` } }, text);

/** Four points are joined as a frame, in whichever order they were clicked. */
export function clickedPoints(points) {
  if (!points?.length) return null;
  const [x, y] = middleOf([points]);
  const angle = (point) => Math.atan2(point[1] - y, point[0] - x);
  const d = points.length === 4 ? outlinePath([points.toSorted((a, b) => angle(a) - angle(b))]) : linePath(points);
  return svg(
    "g",
    { class: "clicked" },
    svg("path", { class: "halo", d }),
    svg("path", { d }),
    svg("path", { class: "ends", d: points.map((at) => `M${at}h0`).join("") }),
  );
}

/** `circle` is a disc of the oyster's length, as the camera sees it. */
export function gauge({ bar, bar_m, circle, oyster_m }) {
  if (!bar || !circle) return null;
  const middle = middleOf([circle]);
  const axes = [circle[0], circle[circle.length / 4]].flatMap(([x, y]) => [x - middle[0], y - middle[1]]);
  const top = Math.min(...circle.map(([, y]) => y));
  return svg(
    "g",
    { class: "measure gauge" },
    svg("path", { class: "shell", d: OYSTER, transform: `matrix(${axes},${middle})` }),
    label([middle[0], (2 * top + middle[1]) / 3], `An oyster of ${Math.round(oyster_m * 1000)} mm`),
    svg("path", { class: "bar halo", d: linePath(bar) }),
    svg("path", { class: "bar", d: linePath(bar) }),
    label(middleOf([bar]), length(bar_m)),
  );
}
