const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const compact = (count) => short.format(count).replace("K", "k");
export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const amount = new Intl.NumberFormat("en", { maximumSignificantDigits: 15 }).format;
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const titleOf = (sweep) => sweep.name ?? sweep.id;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const axisName = (name) => (["arm", "curvature"].includes(name) ? capitalised(name) : name);

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(Math.round(seconds / 5) * 5, 5)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
