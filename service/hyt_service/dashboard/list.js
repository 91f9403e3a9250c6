// The list of sweeps, which can be searched and filtered.

import { changeView, toggled } from "./shared/address.js";
import { useLoaded, useTicks, useTitle } from "./shared/hooks.js";
import { Choice, Progress, State, Table, Trouble } from "./shared/parts.js";
import { counted, titleOf } from "./shared/words.js";
import { html, useState } from "./vendor/htm-preact.js";

const MOST_OVERLAID = 8;
const A_PAGE = 100;

const tasksOf = ({ spec }) => (spec.vary?.["task.kind"] ?? [spec.task?.kind]).filter(Boolean);
const about = (sweep) =>
  [sweep.spec.data?.source, tasksOf(sweep), sweep.spec.model?.function].flat().filter(Boolean).join(", ");
const axesOf = ({ spec }) => Object.keys({ ...spec.vary, ...spec.tune, ...spec.arms });

function matches(sweep, view) {
  const words = (view.get("search") ?? "").toLowerCase().split(/\s+/);
  const said = [sweep.id, sweep.name, about(sweep), ...axesOf(sweep)].join(" ").toLowerCase();
  const [state, task] = [view.get("state"), view.get("task")];
  const isKept = (!state || sweep.state === state) && (!task || tasksOf(sweep).includes(task));
  return isKept && words.every((word) => said.includes(word));
}

export function ListPage({ view }) {
  useTitle("Sweeps");
  const { data, error } = useLoaded("sweeps", useTicks(2500));
  const [ticked, setTicked] = useState([]);
  const [most, setMost] = useState(A_PAGE);
  const every = data?.sweeps ?? [];
  const found = every.filter((sweep) => matches(sweep, view));
  const chosen = ticked.filter((id) => every.some((sweep) => sweep.id === id));

  const line = (sweep) => [
    html`<input type="checkbox" aria-label="Choose ${titleOf(sweep)}" checked=${chosen.includes(sweep.id)}
      onChange=${() => setTicked(toggled(chosen, sweep.id))} />`,
    html`<a href="#/sweeps/${sweep.id}">${titleOf(sweep)}</a>`,
    html`<${State} sweep=${sweep} />`,
    about(sweep),
    html`<${Progress} sweep=${sweep} />`,
    sweep.created ? new Date(sweep.created * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "",
  ];
  const filter = (label, name, values) => {
    const options = [...new Set([...values, view.get(name)].filter(Boolean))].sort().map((value) => [value, value]);
    return html`<${Choice} label=${label} value=${view.get(name) ?? ""} options=${[["", "any"], ...options]}
      onChoose=${(value) => changeView({ [name]: value })} />`;
  };
  const canOverlay = chosen.length > 1 && chosen.length <= MOST_OVERLAID;
  return html`
    <div class="row">
      <h1>Sweeps</h1>
      <span class="push quiet">${every.length > 1 && !canOverlay && `Tick 2 to ${MOST_OVERLAID} to overlay them.`}</span>
      ${every.length > 1 && html`<button disabled=${!canOverlay} onClick=${() => location.assign(`#/overlay/${chosen.join("/")}`)}>Overlay</button>`}
      <a class="button primary" href="#/new">New sweep</a>
    </div>
    <${Trouble} error=${error} />
    ${data && !every.length && html`<${NoSweeps} />`}
    ${
      every.length > 0 &&
      html`
      <section class="list">
        <div class="row">
          <input type="search" aria-label="Search" placeholder="Name, id, data or axis" value=${view.get("search") ?? ""}
            onInput=${(event) => changeView({ search: event.target.value }, { replace: true })} />
          ${filter(
            "State",
            "state",
            every.map((sweep) => sweep.state),
          )}
          ${filter("Task", "task", every.flatMap(tasksOf))}
          <span class="quiet" role="status">${found.length} of ${counted(every.length, "sweep")}</span>
        </div>
        <${Table} label="Sweeps" header=${["", "Sweep", "State", "Data", "Progress", "Created"]} rows=${found.slice(0, most).map(line)} />
        ${found.length > most && html`<p><button onClick=${() => setMost(most + A_PAGE)}>Show more</button></p>`}
      </section>`
    }`;
}

const NoSweeps = () => html`
  <section class="empty">
    <h2>No sweeps yet</h2>
    <p>A sweep trains a model on more and more data, and fits how fast its test error falls.</p>
    <p><a href="#/new">Start with the demo</a>, which needs no data set.</p>
  </section>`;
