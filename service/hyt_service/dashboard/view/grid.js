// The grid of cells: a row for each curve, and for each t a button that shows how its seeds stand.

import { useLoaded } from "../shared/hooks.js";
import { Table, Trouble } from "../shared/parts.js";
import { compact, counted, whole } from "../shared/words.js";
import { html } from "../vendor/htm-preact.js";
import { openCell } from "./trial.js";

const STATUSES = ["ok", "diverged", "failed", "pending"];
const MOST_MARKS = 6; // more seeds than these are counted

const mark = (status) => html`<span class="seed ${status}" />`;

export function Grid({ query, version }) {
  const { current: grid, error } = useLoaded(`page/grid?${query}`, version);
  if (!grid) return error ? html`<${Trouble} error=${error} />` : html`<p class="quiet">Loading…</p>`;

  function cell(row, tokens, seeds) {
    const present = STATUSES.filter((status) => seeds[status]);
    const isFew = present.reduce((sum, status) => sum + seeds[status], 0) <= MOST_MARKS;
    const lost = seeds.lost_candidates > 0 && `${counted(seeds.lost_candidates, "losing candidate")} diverged`;
    const counts = [...present.map((status) => `${seeds[status]} ${status}`), lost].filter(Boolean);
    const said = `${row.label}, t = ${whole(tokens)}: ${counts.join(", ")}`;
    return html`
      <button class="cell" aria-label=${said} title=${said} tabindex=${row === grid.rows[0] && seeds === row.cells.find(Boolean) ? 0 : -1}
        onClick=${() => openCell({ ...row.place, tokens })}>
        ${present.map((status) => (isFew ? Array.from({ length: seeds[status] }, () => mark(status)) : [mark(status), seeds[status]]))}
        ${lost && html`<small>(${mark("diverged")} ${seeds.lost_candidates})</small>`}
      </button>`;
  }
  const rows = grid.rows.map((row) => [
    row.label,
    ...row.cells.map((seeds, i) => seeds && cell(row, grid.token_counts[i], seeds)),
  ]);
  return html`
    <p class="row quiet">
      ${STATUSES.map((status) => html`<span>${mark(status)} ${status}</span>`)}
      ${grid.rows.some((row) => row.cells.some((seeds) => seeds?.lost_candidates)) && html`<span>In brackets: candidates of tuning that diverged and lost.</span>`}
      <span>The columns are ${grid.unit}. Choose a cell to see its trials. The arrow keys move between cells.</span>
    </p>
    <div class="grid" onKeyDown=${moveFocus}>
      <${Table} label="Cells" header=${["Curve", ...grid.token_counts.map(compact)]} rows=${rows} />
    </div>`;
}

function moveFocus(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from) return;
  event.preventDefault();
  const { rows } = from.closest("table");
  let [row, column] = [from.parentElement.rowIndex + step[0], from.cellIndex + step[1]];
  while (rows[row]?.cells[column] && !rows[row].cells[column].querySelector("button")) {
    [row, column] = [row + step[0], column + step[1]];
  }
  rows[row]?.cells[column]?.querySelector("button").focus();
}
