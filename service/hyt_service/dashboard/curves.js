// The chart of error against tokens, and the table of fits.

import { count, h, interval, number, row, table } from "./elements.js";

const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]; // Okabe and Ito's
const MARKERS = ["circle", "rect", "triangle", "rectRot", "star", "crossRot"];
const LAYERS = { band: "95% bands", fit: "Fits", baseline: "Baseline", reference: "Paper's reference" };
const GREY = "#666666";

/**
 * `offers` is each sweep's answer to /metrics. `controls` holds the toggles, `element` the chart.
 * `onMetric` is called when other numbers are wanted.
 */
export function curveChart(offers, signal, onMetric) {
  const shared = offers[0].metrics.filter(({ name }) => offers.every(({ metrics }) => metrics.some((m) => m.name === name)));
  if (!shared.length) throw new Error("These sweeps have no metric in common.");
  const metric = h("select", { ariaLabel: "Metric", onchange: onMetric }, shared.map(({ name, label }) => h("option", { value: name }, label)));
  if (offers.every(({ headline }) => headline === offers[0].headline)) metric.value = offers[0].headline;
  const chosen = () => shared.find(({ name }) => name === metric.value);

  const toggles = {};
  const toggle = ([key, label]) =>
    h("label", {}, (toggles[key] = h("input", { type: "checkbox", checked: true, onchange: draw })), ` ${label}`);
  const controls = row(metric, Object.entries({ logX: "Log t", logY: "Log error", ...LAYERS }).map(toggle));
  const canvas = h("canvas", { role: "img", ariaLabel: "Error against training tokens; the table of fits has the numbers" });
  const waiting = h("p", { className: "empty quiet" }, "The curves appear when the first trial has finished.");
  const frame = h("div", { className: "chart" }, canvas);
  const hidden = new Set();
  let shown = { curves: [], reference: [] };

  const chart = new Chart(canvas, {
    type: "line",
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      elements: { point: { radius: 0, hoverRadius: 0 }, line: { borderWidth: 1.5 } },
      plugins: {
        legend: {
          position: "bottom",
          labels: { usePointStyle: true, filter: (item) => item.text },
          onClick(_, { text }) {
            hidden[hidden.has(text) ? "delete" : "add"](text);
            draw();
          },
        },
        tooltip: { filter: ({ raw }) => raw.about, callbacks: { title: tooltipTitle, label: ({ raw }) => raw.about } },
      },
    },
  });
  signal.addEventListener("abort", () => chart.destroy());

  function draw() {
    const sets = datasets(shown, chosen()).filter((set) => !set.layer || toggles[set.layer].checked);
    const axis = (log, text, callback) => ({
      type: log.checked ? "logarithmic" : "linear",
      title: { display: true, text },
      grid: { color: "#eeeeee" },
      ticks: { callback, maxRotation: 0, autoSkipPadding: 16 },
    });
    chart.data.datasets = sets.map((set) => ({ ...set, hidden: hidden.has(set.group) }));
    chart.options.scales = { x: axis(toggles.logX, "Training tokens t", (t) => count(t)), y: axis(toggles.logY, chosen().label, number) };
    chart.options.scales.y.min = toggles.logY.checked && toggles.band.checked ? bottomIfABandNearsZero(shown.curves) : undefined;
    const counts = [...new Set(shown.curves.flatMap((curve) => curve.points.map((point) => point.tokens)))].sort((a, b) => a - b);
    chart.options.scales.x.afterBuildTicks = (scale) => (scale.ticks = spacedOut(counts, toggles.logX.checked ? Math.log : Number));
    chart.options.scales.y.afterBuildTicks = evenIfNarrow;
    frame.hidden = !(waiting.hidden = shown.curves.some((curve) => curve.points.some((point) => point.n)));
    if (!signal.aborted) chart.update();
  }

  function show(curves) {
    shown = curves;
    draw();
  }

  return { controls, element: [waiting, frame], show, metric: () => metric.value, chosen };
}

/** A log axis cannot hold a band that nears 0, so such a band runs off its bottom. */
function bottomIfABandNearsZero(curves) {
  const points = curves.flatMap((curve) => curve.points).filter((point) => point.mean);
  const bottom = Math.min(...points.map((point) => point.mean)) / 4;
  return points.some((point) => point.low !== null && point.low < bottom) ? bottom : undefined;
}

/** Ticks at as many of the token counts as have room for a label. */
function spacedOut(counts, place) {
  const room = (place(counts.at(-1)) - place(counts[0])) / 16;
  const kept = [];
  for (const value of counts) if (!kept.length || place(value) - place(kept.at(-1).value) >= room) kept.push({ value });
  return kept;
}

/** Chart.js spaces a log axis' ticks erratically when it spans much less than a decade. */
function evenIfNarrow(scale) {
  const span = scale.max - scale.min;
  if (!(span > 0 && scale.max < 4 * scale.min)) return;
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(span / 8))).find((size) => size >= span / 8);
  const first = Math.ceil(scale.min / step);
  scale.ticks = Array.from({ length: Math.floor(scale.max / step) - first + 1 }, (_, i) => ({ value: (first + i) * step }));
}

const tooltipTitle = (items) => items.slice(0, 1).map(({ raw }) => `t = ${raw.x.toLocaleString("en")}`);

function datasets({ curves, reference }, metric) {
  const sets = curves.flatMap((curve, i) => {
    const colour = COLOURS[i % COLOURS.length];
    const common = { group: curve.label, label: "", borderColor: colour, backgroundColor: colour };
    const along = (pick) =>
      curve.points.filter((point) => point.n).map((point) => ({ x: point.tokens, y: pick(point), about: describe(curve, point) }));
    const band = { ...common, layer: "band", borderWidth: 0, backgroundColor: `${colour}2e` };
    const marks = { pointStyle: MARKERS[i % MARKERS.length], pointRadius: 4, pointHoverRadius: 6 };
    const silent = (data) => data.map(({ x, y }) => ({ x, y }));
    return [
      { ...common, ...marks, label: curve.label, showLine: false, data: along((point) => point.mean) },
      { ...common, layer: "fit", data: silent(along((point) => point.fitted)) },
      { ...band, data: silent(along((point) => (point.low === null ? null : Math.max(point.low, point.mean / 1e6)))) },
      { ...band, fill: "-1", data: silent(along((point) => point.high)) },
    ];
  });
  const grey = (layer, group, borderDash) => (data, i) => {
    const points = data.map(([x, y]) => ({ x, y, about: `${group}: ${number(y)}` }));
    return { layer, group, label: i ? "" : group, borderColor: GREY, borderDash, pointStyle: "line", data: points };
  };
  const firsts = [...Map.groupBy(curves, (curve) => JSON.stringify(curve.vary)).values()].map(([first]) => first);
  const baselines = firsts.map((curve) => curve.points.filter((p) => p.baseline).map((p) => [p.tokens, p.baseline]));
  const references = reference.map((line) => line.tokens.map((t, j) => [t, line.values[j]]));
  return [
    ...sets,
    ...baselines.filter((data) => data.length).map(grey("baseline", `Baseline: ${metric.baseline}`, [2, 3])),
    ...references.map(grey("reference", "t^(−1/(2d+1))", [8, 4])),
  ];
}

function describe(curve, point) {
  const seeds = [`${point.n} seeds`, point.diverged && `${point.diverged} diverged`, point.missing && `${point.missing} missing`];
  return `${curve.label}: ${interval(point.mean, point.low, point.high)}, ${seeds.filter(Boolean).join(", ")}`;
}

function localSpan(fit) {
  const estimates = fit.local_exponents.map((local) => local.estimate);
  return `locally ${number(Math.min(...estimates))} to ${number(Math.max(...estimates))}`;
}

export function fitsTable(curves) {
  const minimax = curves.some(({ fit }) => fit.minimax_exponent);
  return table(
    ["Curve", "Exponent [95%]", "α [95%]", "Floor [95%]", "Verdict", "Seeds", ...(minimax ? ["Minimax exponent"] : [])],
    curves.map(({ label, fit }) => [
      label,
      fit.verdict === "poor_fit" ? localSpan(fit) : h("strong", {}, interval(fit.exponent, fit.exponent_low, fit.exponent_high)),
      interval(fit.verdict === "identified" ? fit.alpha : null, fit.alpha_low, fit.alpha_high),
      interval(fit.floor, fit.floor_low, fit.floor_high),
      fit.verdict.replaceAll("_", " "),
      fit.n_seeds,
      ...(minimax ? [number(fit.minimax_exponent)] : []),
    ]),
  );
}
