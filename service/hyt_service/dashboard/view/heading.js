// A sweep's name and state, and what can be done to it.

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

export function Heading({ sweep, isAlone, onChange }) {
  const { run, error } = useAction();
  const extra = useRef(null);
  const path = `sweeps/${sweep.id}`;
  const change = (verb) => () => run(() => request(`${path}/${verb}`, { method: "POST" }).then(onChange));

  async function addSeeds() {
    const { seeds } = sweep.spec;
    const added = Array.from({ length: extra.current.value }, (_, i) => seeds.at(-1) + 1 + i);
    const larger = await json("sweeps", { body: { ...sweep.spec, seeds: [...seeds, ...added] } });
    location.hash = location.hash.replace(sweep.id, larger.id);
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
        ${["queued", "running", "interrupted"].includes(sweep.state) && html`<button onClick=${change("cancel")}>Cancel</button>`}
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
