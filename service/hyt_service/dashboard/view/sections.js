// The tabs under the chart. Most are blocks of sentences and rows that the service has written.

import { changeView } from "../shared/address.js";
import { text } from "../shared/api.js";
import { useLoaded } from "../shared/hooks.js";
import { Folded, Picture, Table, Trouble } from "../shared/parts.js";
import { titleOf } from "../shared/words.js";
import { html } from "../vendor/htm-preact.js";
import { Files, figureFiles } from "./downloads.js";
import { Forecast } from "./forecast.js";
import { Grid } from "./grid.js";
import { narrowed, OF_FORECASTS, OF_THE_NUMBERS } from "./query.js";

const TABS = {
  exponents: "Exponents",
  comparisons: "Comparisons",
  forecast: "Forecast",
  tuning: "Tuning",
  law: "Joint law",
  trials: "Trials",
  about: "Methods and spec",
};
const FIGURES = {
  widths: "The exponent against the width",
  law: "The curves by size, with the law",
  isoflop: "IsoFLOP profiles",
  law_residuals: "Residuals of the law",
};

export function Sections({ overview, sweeps, shown, view, version }) {
  const { sections, metric } = overview;
  const chosen = sections.includes(view.get("tab")) ? view.get("tab") : sections[0];
  const query = narrowed(shown, chosen === "forecast" ? OF_FORECASTS : OF_THE_NUMBERS);
  const tab = (name) => html`
    <button key=${name} aria-pressed=${String(name === chosen)} onClick=${() => changeView({ tab: name })}>${TABS[name]}</button>`;
  const given = { query, version, view };
  return html`
    <section id="details" aria-label="Details">
      <div class="tabs">${sections.map(tab)}</div>
      ${chosen === "forecast" && html`<${Forecast} view=${view} metric=${metric} unit=${overview.unit} largest=${overview.token_counts.at(-1)} />`}
      ${chosen === "trials" ? html`<${Grid} ...${given} />` : html`<${Blocks} name=${chosen} metric=${metric} ...${given} />`}
      ${
        chosen === "about" &&
        sweeps.map(
          (sweep) => html`
        <${Folded} summary="Spec of ${titleOf(sweep)}"><pre tabindex="0">${JSON.stringify(sweep.spec, null, 2)}</pre><//>
        <${Folded} summary="Log of ${titleOf(sweep)}"><${Log} id=${sweep.id} version=${version} /><//>`,
        )
      }
    </section>`;
}

function Blocks({ name, metric, query, version, view }) {
  const { current, error, isLoading } = useLoaded(`page/sections/${name}?${query}`, version);
  const hider = (label) => html`
    <button class="plain" aria-label="Hide ${label}" onClick=${() => changeView({ hide: [...view.getAll("hide"), label] })}>Hide</button>`;

  function block({ heading, sentences, rows: [header, ...rows], doubted, curves, figures, is_folded }) {
    const table = { header: curves ? [...header, ""] : header, label: heading || TABS[name] };
    const content = html`
      ${
        rows.length > 0 &&
        html`<${Table} ...${table} rows=${curves ? rows.map((cells) => [...cells, hider(cells[0])]) : rows}
        rowClass=${(i) => (doubted[i] ? "doubted" : curves ? "trusted" : "")} />`
      }
      ${sentences.map((sentence) => html`<p>${sentence}</p>`)}
      <div class="pictures">
        ${figures.map(
          (figure) => html`
          <div key=${figure}>
            <h3>${FIGURES[figure]}</h3>
            <${Picture} path="page/figures/${figure}.svg?${query}" version=${version} alt=${FIGURES[figure]} />
            <${Files} files=${figureFiles(figure)} query=${query} name=${metric.name} />
          </div>`,
        )}
      </div>`;
    if (is_folded) return html`<${Folded} summary=${heading}>${content}<//>`;
    return html`<div>${heading && html`<h3>${heading}</h3>`}${content}</div>`;
  }
  return html`
    <${Trouble} error=${error} />
    <div class="blocks">${isLoading && html`<p class="quiet">Working it out…</p>`}${current?.map(block)}</div>`;
}

function Log({ id, version }) {
  const { data, error } = useLoaded(`sweeps/${id}/logs`, version, text);
  return html`<${Trouble} error=${error} /><pre tabindex="0">${data === "" ? "Nothing has been trained for it." : data}</pre>`;
}
