// One sweep: its state, curves, fits and grid, kept fresh while it runs.

import { download, json, keepFresh, request } from "./api.js";
import { curveChart, fitsTable } from "./curves.js";
import { badge, fill, h, notice, progress, row, title, troubleSpot } from "./elements.js";
import { GRID_COLUMNS, cellGrid, gridLegend } from "./grid.js";

const EXPLANATION =
  "The exponent is minus the slope of log error on log t. α is the rate of a power law above a floor, which takes more data to pin down.";

export async function sweepPage(signal, id) {
  const path = `sweeps/${id}`;
  let sweep = await json(path, { signal });
  if (!sweep.spec.seeds) return notice(sweep.error, "error");

  const [connection, refusal] = [troubleSpot(), troubleSpot()];
  const attempt = (action) => () => action().then(() => refusal.show(null), refusal.show);
  const button = (label, action) => h("button", { onclick: attempt(action) }, label);
  const [state, notices, fits, grid] = [row(), h("div", { className: "stack" }), h("div"), h("div")];
  const answer = h("section", { id: "answer" });
  const offer = await json(`${path}/metrics`, { signal });
  const chart = curveChart([offer], signal, attempt(showResults));
  const byEpoch = !Array.isArray(sweep.spec.token_counts) || sweep.spec.token_counts.length === 1;
  const epochs = h("img", { alt: "Error against epochs", style: "max-width: 100%" });
  const log = h("pre");
  const logs = h("details", { ontoggle: attempt(showLog) }, h("summary", {}, "Log"), log);

  const change = (verb) => () => request(`${path}/${verb}`, { method: "POST" }).then(refresh);
  const [cancel, resume] = [button("Cancel", change("cancel")), button("Resume", change("resume"))];
  const extra = h("input", { type: "number", min: 1, max: 1000, value: 2, ariaLabel: "Seeds to add", style: "width: 4rem" });
  const actions = [cancel, resume, extra, button("Add seeds", addSeeds), button("Delete", remove)];

  async function addSeeds() {
    if (!extra.reportValidity()) return;
    const added = Array.from({ length: extra.value }, (_, i) => sweep.spec.seeds.at(-1) + 1 + i);
    const body = { ...sweep.spec, seeds: [...sweep.spec.seeds, ...added] };
    location.hash = `#/sweeps/${(await json("sweeps", { method: "POST", body })).id}`;
  }

  async function remove() {
    if (!confirm(`Delete ${title(sweep)}? Its finished trials stay in the store for other sweeps.`)) return;
    await request(path, { method: "DELETE" });
    location.hash = "#/";
  }

  async function showLog() {
    if (logs.open) log.textContent = (await (await request(`${path}/logs`, { signal })).text()) || "It has not started yet.";
  }

  async function showResults() {
    const metric = chart.chosen();
    const query = `metric=${metric.name}`;
    const routes = [`curves?${query}`, `fits?${query}`, `trials?limit=20000&columns=${GRID_COLUMNS},${metric.name}`];
    const [curves, fitted, { trials }] = await Promise.all(routes.map((route) => json(`${path}/${route}`, { signal })));
    chart.show(curves);
    fill(answer, fitted.answer.map((sentence) => h("p", {}, sentence)));
    fill(grid, cellGrid(sweep.spec, curves.curves, trials, metric));
    const sentences = [
      ...curves.curves.map(({ label, fit }) => [`${label}:`, fit.summary, fit.advice, ...fit.notes].filter(Boolean).join(" ")),
      ...fitted.comparisons.map((comparison) => comparison.summary),
      ...fitted.comparison_notes,
    ];
    const explained = [
      h("ul", {}, sentences.map((sentence) => h("li", {}, sentence))),
      h("p", { className: "quiet" }, EXPLANATION, " ", fitted.reference_note),
    ];
    fill(fits, fitsTable(curves.curves), curves.curves.some(({ fit }) => fit.n_points) && explained);
    if (byEpoch) {
      URL.revokeObjectURL(epochs.src);
      epochs.src = URL.createObjectURL(await (await request(`${path}/plot.svg?kind=epochs&width=page&${metric.per_epoch ? query : ""}`, { signal })).blob());
    }
  }

  let shown;
  async function refresh() {
    sweep = await json(path, { signal });
    fill(state, badge(sweep.state), progress(sweep));
    cancel.hidden = !["queued", "running", "interrupted"].includes(sweep.state);
    resume.hidden = !["failed", "cancelled", "interrupted"].includes(sweep.state);
    const version = JSON.stringify([sweep.state, sweep.trials, sweep.warnings, sweep.error]);
    if (version === shown) return;
    fill(notices, sweep.error && notice(sweep.error, "error"), sweep.warnings.map((warning) => notice(warning)));
    await Promise.all([showResults(), showLog()]).catch(refusal.show);
    shown = version;
  }

  const files = {
    Parquet: () => ["trials?format=parquet", "trials.parquet"],
    CSV: () => ["trials?format=csv", "trials.csv"],
    History: () => ["history?format=parquet", "history.parquet"],
    Report: () => [`report?metric=${chart.metric()}`, "report.html"],
    LaTeX: () => [`fits.tex?metric=${chart.metric()}`, "fits.tex"],
    ...Object.fromEntries(["png", "svg", "pdf"].map((x) => [x.toUpperCase(), () => [`plot.${x}?metric=${chart.metric()}`, `plot.${x}`]])),
  };
  const downloads = Object.entries(files).map(([label, file]) =>
    button(label, () => download(`${path}/${file()[0]}`, `${id}-${file()[1]}`)),
  );

  await keepFresh(refresh, signal, connection.show);
  const heading = (text, ...more) => row(h("h2", {}, text), h("span", { className: "push" }), more);
  return [
    row(h("h1", {}, title(sweep)), state, h("span", { className: "push" }), actions),
    [connection.element, refusal.element, answer, notices],
    byEpoch && h("section", {}, heading("Error against epochs"), epochs),
    h("section", {}, heading("Error against tokens", chart.controls), chart.element),
    h("section", { id: "fits" }, heading("Decay exponents"), fits),
    h("section", {}, heading("Grid", gridLegend()), grid),
    h("section", {}, row(h("h2", {}, "Download"), downloads), h("p", { className: "quiet" }, "On the server: ", sweep.results)),
    h("section", {}, h("details", {}, h("summary", {}, "Spec"), h("pre", {}, JSON.stringify(sweep.spec, null, 2))), logs),
  ];
}
