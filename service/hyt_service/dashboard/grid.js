// The grid of cells: a row for each curve, a column for each token count, and a mark for each seed.

import { count, h, number, row } from "./elements.js";

export const GRID_COLUMNS = "variant,curvature,tokens,seed,status,error,selected";

const mark = (status, title = "") => h("span", { className: `cell ${status}`, title });

export function cellGrid(spec, curves, trials, metric) {
  const variants = [...new Set(curves.map((curve) => JSON.stringify(curve.vary)))];
  const counts = Array.isArray(spec.token_counts) ? spec.token_counts : [spec.token_counts];
  const key = (...parts) => parts.join(" ");
  const shown = trials.filter((trial) => trial.selected || trial.status === "failed"); // a tuned cell shows its winner
  const found = new Map(shown.map((t) => [key(t.variant, t.curvature, counts[0] === "all" ? "all" : t.tokens, t.seed), t]));

  const seeds = (curve, tokens) =>
    spec.seeds.map((seed) => {
      const trial = found.get(key(variants.indexOf(JSON.stringify(curve.vary)), curve.curvature, tokens, seed));
      const about = trial ? (trial.error ?? `${metric.label} ${number(trial[metric.name])}`) : "pending";
      return mark(trial?.status ?? "pending", `Seed ${seed}: ${about}`);
    });
  const line = (curve) =>
    h("tr", {}, h("th", {}, curve.label), counts.map((t) => h("td", {}, h("div", { className: "seeds" }, seeds(curve, t)))));
  const header = h("tr", {}, h("th"), counts.map((t) => h("th", {}, t === "all" ? "all tokens" : count(t))));
  return h("table", { className: "grid" }, header, curves.map(line));
}

export const gridLegend = () =>
  row(["ok", "diverged", "failed", "pending"].map((status) => h("small", {}, mark(status), ` ${status}`)));
