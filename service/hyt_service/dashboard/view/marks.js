// Draws one panel of a chart with Observable Plot. The service has decided all that it holds.

import { compact } from "../shared/words.js";
import { html } from "../vendor/htm-preact.js";

const { Plot, d3 } = globalThis;
export const STACKING = 17; // pixels between the marks of diverged points at one t
const MOST_MARKED = 40; // points of a trace

const symbolPath = (marker) => d3.symbol(Plot.scale({ symbol: { domain: [0], range: [marker] } }).apply(0), 36)();
const precise = (value) => String(Number(value.toPrecision(4))).replace("-", "−");

export const Swatch = ({ style, isBare }) => html`
  <svg class="swatch" viewBox="-16 -6 32 12" aria-hidden="true">
    <line x1="-16" x2="16" stroke=${style.colour} stroke-width="2" stroke-dasharray=${style.dash.join(" ")} />
    ${!isBare && html`<path d=${symbolPath(style.marker)} fill=${style.colour} />`}
  </svg>`;

export function drawPanel(chart, panel, width, height) {
  const scale = (domain, isLog) => ({ type: isLog ? "log" : "linear", domain, label: null });
  const isWhole = (tick) => chart.x_name !== "Epoch" || Number.isInteger(tick);
  const across = ticksOf(chart.x_range, chart.log_x, Math.max(Math.floor(width / 70), 2)).filter(isWhole);
  const up = ticksOf(chart.y_range, chart.log_y, Math.max(Math.floor(height / 40), 2));
  const isNarrow = chart.x_range[1] < 2 * chart.x_range[0];
  return Plot.plot({
    width,
    height,
    marginLeft: 50,
    marginRight: 16,
    marginTop: 10,
    marginBottom: 24,
    style: { fontSize: "12px", fontFamily: "inherit" },
    x: scale(chart.x_range, chart.log_x),
    y: scale(chart.y_range, chart.log_y),
    marks: [
      Plot.gridX(across),
      Plot.gridY(up),
      Plot.axisX(across, { text: (tick) => (isNarrow ? d3.format(",") : compact)(tick) }),
      Plot.axisY(up, { text: precise }), // a tickFormat would leave some ticks of a log axis without a label
      ...[bands, lines, dots].flatMap((layer) => panel.traces.flatMap((trace) => layer(trace, chart))),
    ],
  });
}

/** Round values that a reader can place. On a log axis they are 1, 2 and 5, unless it spans too little for that. */
function ticksOf([low, high], isLog, most) {
  if (!isLog || high < 6 * low) return d3.ticks(low, high, most);
  const decades = d3.range(Math.floor(Math.log10(low)), Math.log10(high));
  const among = (steps) =>
    decades.flatMap((power) => steps.map((step) => Number(`${step}e${power}`))).filter((at) => low <= at && at <= high);
  const ticks =
    [
      [1, 1.5, 2, 3, 5, 7],
      [1, 2, 3, 5],
      [1, 2, 5],
      [1, 3],
    ]
      .map(among)
      .find((found) => found.length <= most + 1) ?? among([1]);
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / (most + 1)) === 0);
}

const isPlaced = (y, chart) => y !== null && (!chart.log_y || y > 0);

function bands({ marks, role, style }, chart) {
  if (!marks.some((mark) => mark.low !== null)) return [];
  const [bottom] = chart.y_range;
  const ends = { x: "x", y1: (mark) => (mark.low === null ? Number.NaN : Math.max(mark.low, bottom)), y2: "high" };
  const cut = marks.filter((mark) => mark.low !== null && mark.low < bottom);
  return [
    role === "forecast" || marks.length === 1
      ? Plot.ruleX(marks, { ...ends, stroke: style.colour, className: "band" })
      : Plot.areaY(marks, { ...ends, fill: style.colour, fillOpacity: 0.16, className: "band" }),
    cut.length > 0 && Plot.text(cut, { x: "x", y: () => bottom, text: () => "▼", dy: -5, fill: style.colour }),
  ].filter(Boolean);
}

function lines({ line, role, style, is_faint }, chart) {
  const strokeWidth = is_faint ? 0.9 : role === "guide" ? 1.2 : 2;
  const pen = {
    className: role,
    clip: role === "guide",
    stroke: style.colour,
    strokeWidth,
    strokeDasharray: style.dash.join(" ") || null,
  };
  return line.length > 1
    ? [
        Plot.line(
          line.filter(([, y]) => isPlaced(y, chart)),
          pen,
        ),
      ]
    : [];
}

function dots({ marks, role, style }, chart) {
  const placed = marks.filter((mark) => isPlaced(mark.y, chart) && (marks.length <= MOST_MARKED || mark.is_hollow));
  const dot = { x: "x", y: "y", r: 3.2, stroke: style.colour, symbol: style.marker };
  const lost = { ...dot, y: () => chart.y_range[1], symbol: "times", r: 5, className: "lost" };
  const layers = [
    [
      placed.filter((mark) => !mark.is_hollow),
      { ...dot, fill: style.colour, fillOpacity: role === "forecast" ? 0.3 : 1, className: "point" },
    ],
    [placed.filter((mark) => mark.is_hollow), { ...dot, fill: "white", r: 4, className: "thinned" }],
    ...marks.filter((mark) => mark.y === null).map((mark) => [[mark], { ...lost, dy: STACKING * mark.stacked }]),
  ];
  return layers.filter(([data]) => data.length).map(([data, options]) => Plot.dot(data, options));
}
