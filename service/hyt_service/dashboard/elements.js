// Building elements and writing numbers. Strings always become text nodes, so users' text is never markup.

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

export const fill = (element, ...children) =>
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));

export const row = (...children) => h("div", { className: "row" }, children);
export const badge = (state) => h("span", { className: `state ${state}` }, state);
export const notice = (text, kind = "") => h("p", { className: `notice ${kind}`, role: kind ? "alert" : null }, text);

export const table = (header, rows) =>
  h(
    "table",
    {},
    h("thead", {}, h("tr", {}, header.map((cell) => h("th", {}, cell)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))))),
  );

/** A place for the latest error; `show(null)` clears it. */
export function troubleSpot() {
  const element = h("div", { className: "stack" });
  return { element, show: (error) => fill(element, error && notice(error.message, "error")) };
}

export const count = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const number = (value) => (value == null ? "–" : String(Number(value.toPrecision(4))));
export const title = (sweep) => sweep.name ?? sweep.id;

export function interval(value, low, high) {
  if (value == null || (low == null && high == null)) return number(value);
  const width = (high ?? Infinity) - (low ?? -Infinity);
  const digits = width > 0 && width < Infinity ? Math.min(Math.max(3, 1 - Math.floor(Math.log10(width))), 8) : 3;
  return `${value.toFixed(digits)} [${low?.toFixed(digits) ?? "−∞"}, ${high?.toFixed(digits) ?? "∞"}]`;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(Math.round(seconds / 5) * 5, 5)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function progress({ trials, seconds_left, waiting_for }) {
  const done = trials.ok + trials.diverged;
  const parts = ["diverged", "failed", "reused"].filter((kind) => trials[kind]).map((kind) => `${trials[kind]} ${kind}`);
  if (waiting_for) parts.push(`waiting for ${waiting_for}`);
  else if (seconds_left != null) parts.push(`about ${duration(seconds_left)} left`);
  const bar = h("progress", { max: trials.total || 1, value: done, ariaLabel: "Trials finished" });
  return row(bar, [`${done} of ${trials.total} trials`, ...parts].join(", "));
}
