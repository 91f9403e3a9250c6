// `hyt compare` for an upload: starts the sweep of the built-in methods, and leaves the draft as it is.

import { toggled } from "../shared/address.js";
import { json } from "../shared/api.js";
import { useAction, useLoaded, useSettled } from "../shared/hooks.js";
import { Trouble } from "../shared/parts.js";
import { worded } from "../shared/wording.js";
import { whole } from "../shared/words.js";
import { html, useState } from "../vendor/htm-preact.js";

export function Rivals({ data, task, name }) {
  const asked = JSON.stringify({ data, task });
  const settled = useSettled(asked, 250);
  const offer = useLoaded(settled, null, (body, options) => json("page/rivals", { ...options, body }));
  const [switched, setSwitched] = useState([]);
  const [target, setTarget] = useState("");
  const { run, error, isBusy } = useAction();
  const about = "Which method needs the least data?";
  if (!offer.data || offer.error) {
    return (
      offer.error &&
      html`<p class="quiet">The built-in methods cannot be compared yet: ${worded(offer.error.message)}</p>`
    );
  }

  const { spec, arms, metric } = offer.data;
  const isChosen = (arm) => arm in spec.arms !== switched.includes(arm);
  const chosen = arms.filter(isChosen);
  const sizes = spec.train_sizes ?? spec.token_counts;
  const isReady = settled === asked && offer.current && chosen.length > 0;

  const start = () =>
    run(async () => {
      const view = new URLSearchParams({ metric: metric.name, ...(target.trim() && { target: target.trim() }) });
      await json(`page/question?${view}`);
      const written = await json(`page/rivals?${new URLSearchParams(chosen.map((arm) => ["arm", arm]))}`, {
        body: asked,
      });
      const { id } = await json("sweeps", { body: { ...written.spec, name: `compare ${name}`.slice(0, 200) } });
      location.hash = `#/sweeps/${id}?${view}`;
    });
  function onKeyDown(event) {
    if (event.key !== "Enter") return;
    event.preventDefault(); // or it would start the form's own sweep
    if (isReady) start();
  }
  const choice = (arm) => html`
    <label key=${arm}>
      <input type="checkbox" checked=${isChosen(arm)} onChange=${() => setSwitched(toggled(switched, arm))} /> ${arm}
    </label>`;
  return html`
    <div id="rivals" role="group" aria-label=${about} onKeyDown=${(event) => event.target.matches("input") && onKeyDown(event)}>
      <h3>${about}</h3>
      <p class="quiet">
        This needs none of the other fields. The task is ${spec.task.kind}, with ${whole(sizes[0])} to${" "}
        ${whole(sizes.at(-1))} ${spec.train_sizes ? "examples" : "tokens"} and ${spec.seeds} seeds.
      </p>
      <div class="row">
        ${arms.map(choice)}
        <label class="choice">
          <span>Target: ${metric.label}</span>
          <input size="8" placeholder="optional" value=${target} onInput=${(event) => setTarget(event.target.value)} />
        </label>
        <button type="button" disabled=${!isReady || isBusy} onClick=${start}>Compare methods</button>
      </div>
      <${Trouble} error=${error} />
    </div>`;
}
