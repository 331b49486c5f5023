// Points are [x, y] in a picture's pixels. A ring is a closed list of points, and an outline a list of rings.

export const distance = ([ax, ay], [bx, by]) => Math.hypot(ax - bx, ay - by);

export const linePath = (points) => `M${points.join("L")}`;

export const outlinePath = (rings) => rings.map((ring) => `${linePath(ring)}Z`).join("");

export function boundsOf(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return { left: Math.min(...xs), top: Math.min(...ys), right: Math.max(...xs), bottom: Math.max(...ys) };
}

export function middleOf(rings) {
  const { left, top, right, bottom } = boundsOf(rings.flat());
  return [(left + right) / 2, (top + bottom) / 2];
}

function edgesOf(ring) {
  return ring.map((point, index) => [ring.at(index - 1), point]);
}

export function areaOf(rings) {
  const doubled = (ring) => edgesOf(ring).reduce((sum, [[ax, ay], [bx, by]]) => sum + ax * by - bx * ay, 0);
  return rings.reduce((sum, ring) => sum + Math.abs(doubled(ring)) / 2, 0);
}

/** By the even-odd rule. */
export function contains(rings, [x, y]) {
  const crosses = ([[ax, ay], [bx, by]]) => ay > y !== by > y && x < ax + ((y - ay) * (bx - ax)) / (by - ay);
  return rings.flatMap(edgesOf).filter(crosses).length % 2 === 1;
}

/** Points along a line from one end to the other, at most `step` apart. */
export function pointsBetween(from, to, step) {
  const count = Math.max(Math.ceil(distance(from, to) / step), 1);
  const at = (share) => from.map((start, axis) => start + (to[axis] - start) * share);
  return Array.from({ length: count + 1 }, (_, index) => at(index / count));
}
