// A sweep's name and state, and what can be done to it.

import { changeView, current } from "../shared/address.js";
import { json, request } from "../shared/api.js";
import { useAction } from "../shared/hooks.js";
import { Progress, State, Table, Trouble } from "../shared/parts.js";
import { duration, titleOf, whole } from "../shared/words.js";
import { html, useRef } from "../vendor/htm-preact.js";

function Running({ trials }) {
  if (!trials.length) return null;
  const row = ({ arm, curvature, tokens, seed, step, steps, scores, seconds_left, checkpoint_step }) => [
    `${arm ? `${arm}, ` : ""}c = ${curvature}, t = ${whole(tokens)}, seed ${seed}`,
    step == null ? "–" : whole(step) + (steps ? ` of ${whole(steps)}` : ""),
    seconds_left == null ? "–" : `about ${duration(seconds_left)}`,
    checkpoint_step == null ? "–" : `step ${whole(checkpoint_step)}`,
    Object.entries(scores)
      .map(([name, score]) => `${name} ${score.toPrecision(4)}`)
      .join(", ") || "–",
  ];
  const header = ["Running trial", "Step", "Time left", "Last checkpoint", "Latest scores"];
  return html`<${Table} label="Running trials" header=${header} rows=${trials.map(row)} />`;
}

export const Grown = ({ from }) => html`
  <p class="notice" role="status">
    With more seeds this is a new sweep. It reuses the trials of <a href="#/sweeps/${encodeURIComponent(from)}">the earlier one</a>, which stays in the list and trains no more.${" "}
    <button class="plain" onClick=${() => changeView({ grown_from: "" }, { replace: true })}>Dismiss</button>
  </p>`;

export function Heading({ sweep, isAlone, onChange }) {
  const { run, error } = useAction();
  const extra = useRef(null);
  const path = `sweeps/${sweep.id}`;
  const isActive = ["queued", "running", "interrupted"].includes(sweep.state);
  const change = (verb) => () => run(() => request(`${path}/${verb}`, { method: "POST" }).then(onChange));

  async function addSeeds() {
    const { seeds } = sweep.spec;
    const added = Array.from({ length: extra.current.value }, (_, i) => seeds.at(-1) + 1 + i);
    const takesOver = `This starts a new sweep with ${seeds.length + added.length} seeds, and cancels this one, whose finished trials it reuses.`;
    if (isActive && !confirm(takesOver)) return;
    const larger = await json("sweeps", { body: { ...sweep.spec, seeds: [...seeds, ...added] } });
    if (isActive) await request(`${path}/cancel`, { method: "POST" });
    const { path: page, view } = current();
    view.set("grown_from", sweep.id);
    location.hash = `#${page.replace(sweep.id, larger.id)}?${view}`;
  }
  function submit(event) {
    event.preventDefault();
    run(addSeeds);
  }
  async function remove() {
    if (!confirm(`Delete ${titleOf(sweep)}? Its finished trials stay in the store for other sweeps.`)) return;
    await request(path, { method: "DELETE" });
    location.hash = "#/";
  }

  const canAddSeeds = sweep.spec.seeds && !sweep.spec.precision;
  return html`
    <div class="row heading">
      ${isAlone ? html`<h1>${titleOf(sweep)}</h1>` : html`<h2><a href="#/${path}">${titleOf(sweep)}</a></h2>`}
      <${State} sweep=${sweep} />
      <${Progress} sweep=${sweep} />
      <span class="push row">
        ${isActive && html`<button onClick=${change("cancel")}>Cancel</button>`}
        ${["failed", "cancelled", "interrupted"].includes(sweep.state) && html`<button onClick=${change("resume")}>Resume</button>`}
        <details class="menu">
          <summary>More</summary>
          <div class="stack">
            ${sweep.spec.seeds && html`<a href="#/new?from=${sweep.id}">Start a new sweep from this one</a>`}
            ${
              canAddSeeds &&
              html`
              <form class="row" onSubmit=${submit}>
                <input ref=${extra} type="number" required min="1" max="1000" defaultValue="2" aria-label="Seeds to add" />
                <button>Add seeds</button>
              </form>`
            }
            <button onClick=${() => run(remove)}>Delete</button>
          </div>
        </details>
      </span>
    </div>
    <${Running} trials=${sweep.running ?? []} />
    <${Trouble} error=${error} />
    <${Trouble} error=${sweep.error} />`;
}
