// The controls around the chart. Each changes the address, and nothing else.

import { changeView, toggled } from "../shared/address.js";
import { Choice } from "../shared/parts.js";
import { amount, axisName } from "../shared/words.js";
import { html } from "../vendor/htm-preact.js";
import { Swatch } from "./marks.js";

const KINDS = {
  epochs: "Against epochs",
  residuals: "Residuals",
  local: "Local exponents",
  differences: "Differences",
};

const choose = (name) => (value) => changeView({ [name]: value });
const named = (axes) => axes.map((axis) => [axis, axisName(axis)]);

export function ChartChoices({ overview, view, isLoading }) {
  const { metrics, kinds, comparable, labels, reference, unit, token_counts: counts } = overview;
  const [low, high] = [view.get("min_tokens"), view.get("max_tokens")];
  const ends = (chosen, isAllowed, open) => {
    const values = [...new Set([...counts.filter(isAllowed), ...(chosen ? [Number(chosen)] : [])])];
    return [["", open], ...values.sort((a, b) => a - b).map((t) => [t, Number.isNaN(t) ? chosen : amount(t)])];
  };
  return html`
    <div class="row">
      ${
        metrics.length > 1 &&
        html`<${Choice} label="Metric" value=${isLoading ? (view.get("metric") ?? overview.metric.name) : overview.metric.name}
        options=${metrics.map(({ name, label }) => [name, label])} onChoose=${(metric) => changeView({ metric, target: "" })} />`
      }
      <${Choice} label="Chart" value=${isLoading ? (view.get("chart") ?? overview.kind) : overview.kind}
        options=${kinds.map((kind) => [kind, KINDS[kind] ?? `Against ${unit}`])} onChoose=${choose("chart")} />
      ${
        counts.length > 1 &&
        html`
        <${Choice} label="From t" value=${low ?? ""} options=${ends(low, (t) => !high || t <= high, "the first")} onChoose=${choose("min_tokens")} />
        <${Choice} label="To t" value=${high ?? ""} options=${ends(high, (t) => t >= low, "the last")} onChoose=${choose("max_tokens")} />`
      }
      ${
        comparable.length > 1 &&
        !reference &&
        html`
        <${Choice} label="Compare along" value=${overview.compare_by} options=${named(comparable)} onChoose=${choose("compare_by")} />`
      }
      ${
        labels.length > 1 &&
        html`
        <${Choice} label="Compare with" value=${reference ?? ""} onChoose=${choose("reference")}
          options=${[["", "the first"], ...labels.map((label) => [label, label])]} />`
      }
      <span class="quiet updating" role="status">${isLoading && "Updating…"}</span>
    </div>`;
}

/** The legend is the filter too: each value of each axis can be switched off. */
export function Legend({ overview: { axes, chart }, view }) {
  const hidden = view.getAll("hide");
  const traces = chart?.panels.flatMap((panel) => panel.traces) ?? [];
  const guides = new Map(
    traces.filter((one) => one.role === "guide" && one.label).map((one) => [one.label, one.style]),
  );
  const value = (axis) => (text, i) => {
    const key = `${axis.name}=${text}`;
    return html`
      <label class="chip" key=${key}>
        <input type="checkbox" aria-label="${axis.name} = ${text}" checked=${!hidden.includes(key)}
          onChange=${() => changeView({ hide: toggled(hidden, key) })} />
        ${axis.role !== "panel" && html`<${Swatch} style=${axis.styles[i]} />`} ${text}
      </label>`;
  };
  const guide = ([label, style]) => html`<span class="chip"><${Swatch} style=${style} isBare /> ${label}</span>`;
  const byLabel = hidden.filter(
    (key) => !axes.some((axis) => axis.values.some((text) => key === `${axis.name}=${text}`)),
  );
  const hiddenCurve = (label) => html`
    <label class="chip" key=${label}>
      <input type="checkbox" aria-label="Show ${label}" onChange=${() => changeView({ hide: toggled(hidden, label) })} /> ${label}
    </label>`;
  return html`
    <div class="legend">
      ${axes.map((axis) => html`<fieldset key=${axis.name}><legend>${axisName(axis.name)}</legend>${axis.values.map(value(axis))}</fieldset>`)}
      ${guides.size > 0 && html`<fieldset><legend>Guides</legend>${[...guides].map(guide)}</fieldset>`}
      ${byLabel.length > 0 && html`<fieldset><legend>Hidden</legend>${byLabel.map(hiddenCurve)}</fieldset>`}
      ${hidden.length > 0 && html`<button onClick=${() => changeView({ hide: [] })}>Show every curve</button>`}
    </div>`;
}

export function ChartOptions({ overview: { kind, axes, metric, sections }, view }) {
  const off = view.getAll("off");
  const isOfErrors = (kind === "tokens" || kind === "epochs") && metric.ceiling === null;
  const layers = [
    ["band", "95% bands"],
    kind === "tokens" && ["fit", "Fits"],
    kind === "tokens" && metric.baseline && ["baseline", "Baseline"],
    kind === "tokens" && metric.noun === "RMSE" && sections.includes("trials") && ["reference", "Paper's rate"],
    kind !== "epochs" && ["log_x", "Log t"],
    isOfErrors && ["log_y", "Log error"],
  ];
  const layer = ([name, label]) => html`
    <label key=${name}>
      <input type="checkbox" checked=${!off.includes(name)} onChange=${() => changeView({ off: toggled(off, name) })} /> ${label}
    </label>`;
  const inRole = (role) => axes.find((axis) => axis.role === role)?.name ?? "none";
  const options = [...named(axes.map((axis) => axis.name)), ["none", "nothing"]];
  const style = (label, role, other) => {
    const onChoose = (axis) =>
      changeView({ [role]: axis, [other]: axis === inRole(other) ? inRole(role) : inRole(other) });
    return html`<${Choice} label=${label} value=${inRole(role)} options=${options} onChoose=${onChoose} />`;
  };
  return html`
    <div class="row options">
      ${layers.filter(Boolean).map(layer)}
      ${axes.length > 0 && [style("Colour by", "colour", "line"), style("Line by", "line", "colour")]}
      ${axes.length > 1 && html`<small>Other axes make panels.</small>`}
    </div>`;
}
