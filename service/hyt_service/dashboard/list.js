// The list of sweeps, which can be searched and filtered.

import { changeView, toggled } from "./shared/address.js";
import { useLoaded, useTicks, useTitle } from "./shared/hooks.js";
import { Choice, Progress, State, Table, Trouble } from "./shared/parts.js";
import { counted, titleOf } from "./shared/words.js";
import { html, useState } from "./vendor/htm-preact.js";

const MOST_OVERLAID = 8;
const A_PAGE = 100;
const MOST_DIFFERENCES = 3;

const tasksOf = ({ spec }) => (spec.vary?.["task.kind"] ?? [spec.task?.kind]).filter(Boolean);
const about = (sweep) => [sweep.source, tasksOf(sweep), sweep.spec.model?.function].flat().filter(Boolean).join(", ");
const axesOf = ({ spec }) => Object.keys({ ...spec.vary, ...spec.tune, ...spec.arms });

/** A spec's values as text, by their dotted keys. Seeds are counted. */
function flat(value, key = "") {
  if (value && typeof value === "object" && !Array.isArray(value)) {
    return Object.assign(
      {},
      ...Object.entries(value).map(([name, inner]) => flat(inner, key ? `${key}.${name}` : name)),
    );
  }
  return { [key]: key === "seeds" ? String(value?.length) : String(value) };
}

/** What tells a sweep from the others of its name: the start of its id, and the first settings that differ. */
function apart(sweep, namesakes) {
  if (namesakes.length < 2) return "";
  const [own, ...others] = [sweep, ...namesakes.slice(0, A_PAGE)].map(({ spec }) => flat(spec));
  const keys = Object.keys(own).filter((key) => key !== "data.source" && others.some((one) => one[key] !== own[key]));
  const shown = keys.slice(0, MOST_DIFFERENCES).map((key) => `${key} ${own[key]}`);
  const more = keys.length > MOST_DIFFERENCES && `and ${keys.length - MOST_DIFFERENCES} more`;
  return [sweep.id.slice(0, 6), ...shown, more].filter(Boolean).join("; ");
}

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
  const uploads = useLoaded("datasets", data?.sweeps.length).data?.datasets ?? [];
  const named = (source) => uploads.find((upload) => upload.source === source)?.name ?? source;
  const every = (data?.sweeps ?? []).map((sweep) => ({
    ...sweep,
    source: [sweep.spec.data?.source].flat().map(named),
  }));
  const byName = globalThis.d3.group(every, titleOf);
  const found = every.filter((sweep) => matches(sweep, view));
  const chosen = ticked.filter((id) => every.some((sweep) => sweep.id === id));

  const line = (sweep) => [
    html`<input type="checkbox" aria-label="Choose ${titleOf(sweep)}" checked=${chosen.includes(sweep.id)}
      onChange=${() => setTicked(toggled(chosen, sweep.id))} />`,
    html`<a href="#/sweeps/${sweep.id}">${titleOf(sweep)}</a> <small>${apart(sweep, byName.get(titleOf(sweep)))}</small>`,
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
    <p><a href="#/new">Start with the demo</a>, which needs no data set, or <a href="#/table">fit a table</a> of results that you have.</p>
  </section>`;
