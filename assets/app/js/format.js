// Numbers and times as people read them.

export function number(value, digits = 0) {
  if (value == null) return "–";
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** With a decimal only where it is small. */
export const amount = (value) => number(value, Math.abs(value) < 10 && !Number.isInteger(value) ? 1 : 0);

export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)} %`);

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Such as 1:30.5 */
export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export function duration(seconds) {
  if (seconds < 55) return counted(Math.max(Math.ceil(seconds / 5) * 5, 5), "second");
  if (seconds < 5400) return counted(Math.round(seconds / 60), "minute");
  return `${number(seconds / 3600, 1)} hours`;
}

export function length(metres) {
  return metres < 1 ? `${Number((metres * 100).toPrecision(3))} cm` : `${Number(metres.toPrecision(3))} m`;
}
