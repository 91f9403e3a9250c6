// A chart's panels. The pointer or the arrow keys pick a point, and a tooltip gives every curve at its t.

import { useWidth } from "../shared/hooks.js";
import { compact, whole } from "../shared/words.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../vendor/htm-preact.js";
import { drawPanel, STACKING, Swatch } from "./marks.js";

const NARROWEST_PANEL = 270;
const MOST_IN_A_TOOLTIP = 10;

export function Chart({ chart, onOpen, height = 380 }) {
  const frame = useRef(null);
  const width = useWidth(frame);
  const count = chart.panels.length;
  const fitting = Math.min(count, Math.max(Math.floor(width / NARROWEST_PANEL), 1));
  const columns = Math.ceil(count / Math.ceil(count / fitting));
  const size = { width: Math.floor(width / columns), height: count > columns ? 210 : Math.min(height, 0.75 * width) };
  return html`
    <figure ref=${frame} class="chart">
      <figcaption>${chart.y_label}</figcaption>
      <div class="panels" style=${{ gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))` }}>
        ${width > 0 && chart.panels.map((panel) => html`<${Panel} key=${panel.title} chart=${chart} panel=${panel} onOpen=${onOpen} ...${size} />`)}
      </div>
      <p class="x-label">${chart.x_label}</p>
    </figure>`;
}

function Panel({ chart, panel, width, height, onOpen }) {
  const holder = useRef(null);
  const [picked, setPicked] = useState(null); // [column, row]
  const plot = useMemo(() => drawPanel(chart, panel, width, height), [panel, width, height]);
  const columns = useMemo(() => columnsOf(chart, panel, plot), [plot]);
  useLayoutEffect(() => holder.current.replaceChildren(plot), [plot]);
  const column = picked && columns[picked[0]];
  const point = column?.[picked[1]];
  const open = (chosen) => chosen && onOpen && chosen.trace.curve !== null && onOpen(chosen.trace, chosen.mark);

  function nearest(event) {
    const box = plot.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const place = globalThis.d3.minIndex(columns, ([first]) => Math.abs(first.left - x));
    return place < 0 ? null : [place, globalThis.d3.minIndex(columns[place], (one) => Math.abs(one.top - y))];
  }
  function onClick(event) {
    const place = nearest(event);
    const chosen = place && columns[place[0]][place[1]];
    if (event.pointerType !== "touch" || chosen === point) open(chosen); // a first tap shows the tooltip
    setPicked(place);
  }
  function onKeyDown(event) {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (event.key === "Enter") open(point);
    if (event.key === "Escape") setPicked(null);
    if (event.key === "Enter" || step) event.preventDefault();
    if (!step || !columns.length) return;
    const within = (place, items) => Math.min(Math.max(place, 0), items.length - 1);
    const across = point ? within(picked[0] + step[0], columns) : 0;
    setPicked([across, point ? within(picked[1] + step[1], columns[across]) : 0]);
  }
  const onPointerMove = (event) => event.pointerType === "touch" || setPicked(nearest(event));
  const label = `${[chart.y_label, panel.title].filter(Boolean).join(", ")}. The arrow keys read its points.`;
  return html`
    <div class="panel">
      ${panel.title && html`<h3>${panel.title}</h3>`}
      <div class="plot" tabindex="0" role="application" aria-label=${label} onClick=${onClick} onKeyDown=${onKeyDown}
        onPointerMove=${onPointerMove} onPointerLeave=${(event) => event.pointerType === "touch" || setPicked(null)}
        onBlur=${() => setPicked(null)}>
        <div ref=${holder} />
        ${point && html`<${Tooltip} chart=${chart} column=${column} point=${point} holder=${holder.current} canOpen=${onOpen} />`}
      </div>
    </div>`;
}

/** The points at each x, from the top down, with their places in pixels. Points that overlap are all there. */
function columnsOf(chart, panel, plot) {
  const [x, y] = [plot.scale("x"), plot.scale("y")];
  const [bottom, top] = chart.y_range;
  const points = panel.traces.flatMap((trace) =>
    trace.marks.map((mark) => ({
      trace,
      mark,
      left: x.apply(mark.x),
      top: y.apply(Math.max(mark.y ?? top, bottom)) + STACKING * mark.stacked,
    })),
  );
  points.sort((a, b) => a.left - b.left || a.top - b.top);
  return [...globalThis.d3.group(points, (point) => point.mark.x).values()];
}

function Tooltip({ chart, column, point, holder, canOpen }) {
  const tip = useRef(null);
  useLayoutEffect(() => {
    const [box, own] = [holder.getBoundingClientRect(), tip.current.getBoundingClientRect()];
    const room = document.documentElement.clientWidth - box.left - own.width - 4;
    const beside = point.left + 14 <= room ? point.left + 14 : point.left - 14 - own.width;
    const fitsBeside = beside >= 4 - box.left;
    tip.current.style.left = `${fitsBeside ? beside : Math.min(0, room)}px`;
    tip.current.style.top = `${fitsBeside ? Math.max(point.top - own.height / 2, 0) : point.top + 14}px`;
  });
  const last = Math.max(column.length - MOST_IN_A_TOOLTIP, 0);
  const first = Math.min(Math.max(column.indexOf(point) - MOST_IN_A_TOOLTIP / 2, 0), last);
  const line = (one) => html`
    <div class=${one === point ? "picked" : ""} role=${one === point ? "status" : null}>
      <${Swatch} style=${one.trace.style} /> ${one.trace.label}: ${one.mark.text}
    </div>`;
  return html`
    <span class="ring" style=${{ left: `${point.left}px`, top: `${point.top}px` }} />
    <div ref=${tip} class="tooltip" role="tooltip">
      ${chart.x_name && html`<strong>${chart.x_name} = ${`${(point.mark.x < 10 ? compact : whole)(point.mark.x)} ${chart.x_unit}`.trim()}</strong>`}
      ${column.slice(first, first + MOST_IN_A_TOOLTIP).map(line)}
      ${last > 0 && html`<small>${last} more above or below. </small>`}
      ${canOpen && point.trace.curve !== null && html`<small>Click, or press Enter, for its trials.</small>`}
    </div>`;
}
