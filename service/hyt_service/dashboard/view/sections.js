// The tabs under the chart. Most are blocks of sentences and rows that the service has written.

import { changeView } from "../shared/address.js";
import { text } from "../shared/api.js";
import { useLoaded } from "../shared/hooks.js";
import { Folded, Picture, Table, Trouble } from "../shared/parts.js";
import { Worded } from "../shared/wording.js";
import { titleOf } from "../shared/words.js";
import { html, useLayoutEffect, useRef } from "../vendor/htm-preact.js";
import { Files, figureFiles } from "./downloads.js";
import { Forecast, LawQuestion } from "./forecast.js";
import { Grid } from "./grid.js";
import { narrowed, OF_FORECASTS, OF_LAWS, OF_THE_NUMBERS } from "./query.js";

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
  const query = narrowed(shown, { forecast: OF_FORECASTS, law: OF_LAWS }[chosen] ?? OF_THE_NUMBERS);
  const tab = (name) => html`
    <button key=${name} aria-pressed=${String(name === chosen)} onClick=${() => changeView({ tab: name })}>${TABS[name]}</button>`;
  const given = { query, version, view };
  return html`
    <section id="details" aria-label="Details">
      <div class="tabs">${sections.map(tab)}</div>
      ${chosen === "forecast" && html`<${Forecast} view=${view} overview=${overview} />`}
      ${chosen === "law" && html`<${LawQuestion} view=${view} />`}
      ${chosen === "trials" ? html`<${Grid} ...${given} />` : html`<${Blocks} key=${chosen} name=${chosen} metric=${metric} ...${given} />`}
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

/** While new numbers load, the old stay in place, dimmed. So the page keeps its height, and a row its focus. */
function Blocks({ name, metric, query, version, view }) {
  const { data, current, error, isLoading } = useLoaded(`page/sections/${name}?${query}`, version);
  const blocks = isLoading ? data : current;
  const [frame, hiddenRow] = [useRef(null), useRef(null)];
  useLayoutEffect(() => {
    if (hiddenRow.current === null || !current) return;
    const buttons = frame.current.querySelectorAll(".hider");
    buttons[Math.min(hiddenRow.current, buttons.length - 1)]?.focus({ preventScroll: true });
    hiddenRow.current = null;
  }, [current]);
  function hide(label, row) {
    hiddenRow.current = row;
    changeView({ hide: [...new Set([...view.getAll("hide"), label])] });
  }
  const hider = (label, row) => html`
    <button class="plain hider" aria-label="Hide ${label}" onClick=${() => hide(label, row)}>Hide</button>`;

  function block({ heading, sentences, rows: [header, ...rows], doubted, curves, figures, is_folded }) {
    const table = { header: curves ? [...header, ""] : header, label: heading || TABS[name] };
    const content = html`
      ${
        rows.length > 0 &&
        html`<${Table} ...${table} rows=${curves ? rows.map((cells, row) => [...cells, hider(cells[0], row)]) : rows}
        rowClass=${(i) => (doubted[i] ? "doubted" : curves ? "trusted" : "")} />`
      }
      ${sentences.map((sentence) => html`<p><${Worded} text=${sentence} /></p>`)}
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
    <div ref=${frame} class="blocks" aria-busy=${String(isLoading)}>
      ${isLoading && html`<p class="quiet working">Working it out…</p>`}
      <div>${blocks?.map(block)}</div>
    </div>`;
}

function Log({ id, version }) {
  const { data, error } = useLoaded(`sweeps/${id}/logs`, version, text);
  return html`<${Trouble} error=${error} /><pre tabindex="0">${data === "" ? "Nothing has been trained for it." : data}</pre>`;
}
