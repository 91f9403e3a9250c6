// One sweep, or an overlay of several: the answer and the chart, and under them the details.

import { isUpload } from "../form/upload.js";
import { json } from "../shared/api.js";
import { useLoaded, useTicks, useTitle } from "../shared/hooks.js";
import { Folded, Trouble } from "../shared/parts.js";
import { setFileName, Worded, worded } from "../shared/wording.js";
import { counted, titleOf } from "../shared/words.js";
import { html, useState } from "../vendor/htm-preact.js";
import { Chart } from "./chart.js";
import { ChartChoices, ChartOptions, Legend } from "./controls.js";
import { Downloads } from "./downloads.js";
import { Grown, Heading } from "./heading.js";
import { narrowed, OF_THE_ANSWER, OF_THE_CHART, queryOf } from "./query.js";
import { Sections } from "./sections.js";
import { openCell, TrialDialog } from "./trial.js";

const ENDED = ["succeeded", "failed", "cancelled"];

const loadSweeps = (ids, options) => Promise.all(ids.split("/").map((id) => json(`sweeps/${id}`, options)));

export function ViewPage({ ids, view }) {
  const ticks = useTicks(1500);
  const { data: sweeps, error, reload } = useLoaded(ids.join("/"), ticks, loadSweeps);
  useTitle(sweeps?.map(titleOf).join(" and ") ?? "Sweep");
  const sources = new Set(sweeps?.map((sweep) => sweep.spec.data?.source));
  const uploads = useLoaded([...sources].some(isUpload) ? "datasets" : null).data?.datasets;
  setFileName(sources.size === 1 ? uploads?.find((upload) => sources.has(upload.source))?.name : null);
  if (!sweeps) return html`<${Trouble} error=${error}><a href="#/">All sweeps</a><//>`;
  const version = JSON.stringify(sweeps.map(({ state, trials, warnings }) => [state, trials, warnings]));
  const canBeOpened = sweeps.every((sweep) => sweep.spec.seeds);
  return html`
    ${sweeps.map((sweep) => html`<${Heading} key=${sweep.id} sweep=${sweep} isAlone=${sweeps.length === 1} onChange=${reload} />`)}
    <${Trouble} error=${error} />
    ${view.has("grown_from") && html`<${Grown} from=${view.get("grown_from")} />`}
    ${canBeOpened && html`<${Study} sources=${ids.map((id) => ["sweep", id])} name=${ids.join("-")} sweeps=${sweeps} view=${view} version=${version} />`}`;
}

/** All that is drawn or downloaded comes from `shown`, the query of the numbers in hand, and never from the address. */
export function Study({ sources, name, sweeps = [], view, version }) {
  const loaded = useLoaded(`page/overview?${queryOf(sources, view, OF_THE_CHART)}`, version);
  const overview = loaded.data;
  const trouble = html`
    <${Trouble} error=${loaded.error}>
      ${overview && !loaded.current && "The page still shows the view before this one. "}
      <button onClick=${loaded.reload}>Try again</button>${" "}
      ${view.size > 0 && html`<a href=${location.hash.split("?")[0]}>Reset the view</a>`}
    <//>`;
  if (!overview) return loaded.error ? trouble : html`<p class="quiet">Loading…</p>`;
  const shown = loaded.dataKey.slice(loaded.dataKey.indexOf("?") + 1);
  const open = ({ curve }, { x }) => openCell({ ...overview.curves[curve], tokens: x });
  return html`
    <div class="study" aria-busy=${String(loaded.isLoading)}>
      <${Answer} overview=${overview} shown=${shown} version=${version} />
      <section id="chart" aria-label="Chart">
        <${ChartChoices} overview=${overview} view=${view} isLoading=${loaded.isLoading} />
        ${trouble}
        <${Legend} overview=${overview} view=${view} />
        ${
          overview.chart?.y_range
            ? html`<${Chart} chart=${overview.chart} onOpen=${sweeps.length > 0 && open} />`
            : html`<p class="empty quiet">${whyEmpty(overview, sweeps)}</p>`
        }
        <p class="quiet notes">${overview.chart?.notes.join(" ")}</p>
        <${ChartOptions} overview=${overview} view=${view} />
        ${overview.chart && html`<${Downloads} overview=${overview} shown=${shown} name=${name} hasTrials=${sweeps.length > 0} />`}
      </section>
    </div>
    ${overview.chart && html`<${Sections} overview=${overview} sweeps=${sweeps} shown=${shown} view=${view} version=${version} />`}
    ${view.has("cell") && html`<${TrialDialog} view=${view} metric=${overview.metric} version=${version} />`}`;
}

function whyEmpty({ chart, has_values, has_diverged, metric }, sweeps) {
  if (!chart) return "Every curve is hidden.";
  if (has_values) return "These runs are too few for this chart.";
  const isRunning = sweeps.some((sweep) => !ENDED.includes(sweep.state));
  if (has_diverged) {
    const advice = "Lower the learning rate, or clip the gradient. Trials, below, says where each one diverged.";
    return `Every run ${isRunning ? "so far has " : ""}diverged, so there is nothing to draw. ${advice}`;
  }
  return isRunning ? "The curves appear when the first cell has finished." : `No cell has a value of ${metric.label}.`;
}

function Answer({ overview, shown, version }) {
  const hasMore = overview.chart && (overview.comparable.length > 0 || new URLSearchParams(shown).has("target"));
  const whole = useLoaded(hasMore ? `page/sections/answer?${narrowed(shown, OF_THE_ANSWER)}` : null, version);
  const [isUnfolded, setUnfolded] = useState(false);
  const sentences = whole.current?.[0].sentences ?? overview.answer;
  const groups = Object.entries(overview.warnings);
  return html`
    <section id="answer" aria-label="The answer">
      <div class="sentences ${isUnfolded ? "" : "folded"}">
        ${sentences.map((sentence) => html`<p><${Worded} text=${sentence} /></p>`)}
        ${whole.isLoading && html`<p class="quiet">Comparing the curves…</p>`}
        <${Trouble} error=${whole.error} />
      </div>
      ${sentences.length > 1 && html`<button class="plain unfold" onClick=${() => setUnfolded(!isUnfolded)}>${isUnfolded ? "Show less" : "Show the whole answer"}</button>`}
      ${
        groups.length > 0 &&
        html`
        <div class="notice" id="warnings">
          ${groups.map(
            ([kind, warnings]) => html`
            <${Folded} key=${kind} summary="${kind}: ${counted(warnings.length, "warning")}">
              <ul>${warnings.map((warning) => html`<li>${worded(warning)}</li>`)}</ul>
            <//>`,
          )}
        </div>`
      }
    </section>`;
}
