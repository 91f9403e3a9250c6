// The view as files. Each is made from the query of what is on the page.

import { download } from "../shared/api.js";
import { useAction } from "../shared/hooks.js";
import { Trouble } from "../shared/parts.js";
import { html } from "../vendor/htm-preact.js";

export const figureFiles = (figure) =>
  ["png", "svg", "pdf"].map((format) => [format.toUpperCase(), `figures/${figure}.${format}`]);

const TABLES = [
  ["LaTeX", "fits.tex"],
  ["Report", "report.html"],
];
const OF_TRIALS = [
  ["Trials CSV", "rows/trials.csv"],
  ["Trials Parquet", "rows/trials.parquet"],
  ["History Parquet", "rows/history.parquet"],
];

export function Downloads({ overview, shown, name, hasTrials }) {
  const ofTheChart = overview.chart.y_range ? [...figureFiles("chart"), ["Points CSV", "points.csv"]] : [];
  return html`<${Files} files=${[...ofTheChart, ...TABLES, ...(hasTrials ? OF_TRIALS : [])]} query=${shown} name="${name}-${overview.metric.name}" />`;
}

/** `files` are [label, route] pairs. */
export function Files({ files, query, name }) {
  const { run, error, isBusy } = useAction();
  const save = (route) => () => run(() => download(`page/${route}?${query}`, `${name}-${route.split("/").at(-1)}`));
  return html`
    <div class="row downloads" role="group" aria-label="Download">
      <span class="quiet">Download</span>
      ${files.map(([label, route]) => html`<button key=${route} aria-disabled=${String(Boolean(isBusy))} onClick=${save(route)}>${label}</button>`)}
      <span class="quiet" role="status">${isBusy && "Preparing…"}</span>
    </div>
    <${Trouble} error=${error} />`;
}
