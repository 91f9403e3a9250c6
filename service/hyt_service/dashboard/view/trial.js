// A cell's trials, and one of them in full: its scores, history, settings and embeddings, and what went wrong.

import { changeView } from "../shared/address.js";
import { useLoaded } from "../shared/hooks.js";
import { Choice, Folded, Picture, Table, Trouble } from "../shared/parts.js";
import { html, useLayoutEffect, useRef } from "../vendor/htm-preact.js";
import { Chart } from "./chart.js";
import { Swatch } from "./marks.js";

export const openCell = ({ sweep, variant, curvature, tokens }) =>
  changeView({ cell: [sweep, variant, curvature, tokens].join("_"), trial: "" });

export function TrialDialog({ view, metric, version }) {
  const dialog = useRef(null);
  useLayoutEffect(() => dialog.current.showModal(), []);
  const [sweep, variant, curvature, tokens] = view.get("cell").split("_");
  const id = encodeURIComponent(sweep);
  const query = new URLSearchParams({ variant, curvature, tokens, metric: metric.name });
  const { current: cell, error } = useLoaded(`page/sweeps/${id}/cell?${query}`, version);
  const chosen = cell?.trials.find((trial) => trial.id === view.get("trial")) ?? cell?.trials[0];
  return html`
    <dialog ref=${dialog} aria-label="Trial" onclose=${() => changeView({ cell: "", trial: "" })}>
      <div class="row">
        <h2>${cell?.title}</h2>
        <button class="push" onClick=${() => dialog.current.close()}>Close</button>
      </div>
      <${Trouble} error=${error} />
      ${cell && !chosen && html`<p class="empty quiet">No trial of this cell has finished.</p>`}
      ${
        chosen &&
        html`
        <${Choice} label="Trial" value=${chosen.id} options=${cell.trials.map((trial) => [trial.id, trial.text])}
          onChoose=${(trial) => changeView({ trial }, { replace: true })} />
        <${Trial} sweep=${id} id=${chosen.id} />`
      }
    </dialog>`;
}

function Trial({ sweep, id }) {
  const { current: trial, error } = useLoaded(`page/sweeps/${sweep}/trials/${id}`);
  if (!trial) return html`<${Trouble} error=${error} />`;
  const facts = ([heading, found]) => html`
    <${Folded} key=${heading} summary=${heading} startsOpen=${heading !== "Settings"}>
      <dl>${Object.entries(found).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
    <//>`;
  const [header, ...worst] = trial.worst_classes;
  const embeddings = `sweeps/${sweep}/plot.svg?kind=embeddings&width=page&trial_id=${id}`;
  return html`
    <${Trouble} error=${trial.status !== "ok" && `This trial ${trial.status}: ${trial.error ?? "no cause was recorded"}`} />
    ${trial.details && html`<pre tabindex="0" aria-label="Traceback and output">${trial.details}</pre>`}
    ${
      trial.history &&
      html`
      <${Chart} chart=${trial.history} height=${220} />
      <div class="legend">
        ${trial.history.panels[0].traces.map((one) => html`<span class="chip"><${Swatch} style=${one.style} /> ${one.label}</span>`)}
      </div>`
    }
    ${worst.length > 0 && html`<h3>Classes that it gets wrong most</h3><${Table} label="Worst classes" header=${header} rows=${worst} />`}
    ${trial.has_picture && html`<h3>Embeddings</h3><${Picture} path=${embeddings} alt="The trial's embeddings" />`}
    ${Object.entries(trial.facts)
      .filter(([, found]) => Object.keys(found).length)
      .map(facts)}`;
}
