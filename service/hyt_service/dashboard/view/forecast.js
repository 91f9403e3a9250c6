// Asks for the metric at larger t, or for the data that would reach a target.

import { readItems } from "../form/lists.js";
import { changeView } from "../shared/address.js";
import { json } from "../shared/api.js";
import { useAction } from "../shared/hooks.js";
import { Trouble } from "../shared/parts.js";
import { capitalised, compact } from "../shared/words.js";
import { html } from "../vendor/htm-preact.js";

export function Forecast({ view, metric, unit, largest }) {
  const { run, error } = useAction();
  const [at, target] = [view.getAll("at").join(", "), view.get("target") ?? ""];
  const suggested = [2, 4, 8].map((factor) => compact(factor * largest)).join(", ");

  function submit(event) {
    event.preventDefault();
    const given = Object.fromEntries(new FormData(event.target));
    run(async () => {
      const asked = {
        at: readItems(given.at.trim() || (given.target.trim() ? "" : suggested)),
        target: given.target.trim(),
      };
      const pairs = Object.entries(asked).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
      await json(`page/question?${new URLSearchParams(pairs.filter(([, value]) => value !== ""))}`);
      changeView(asked);
    });
  }
  return html`
    <form key="${at}/${target}" class="row question" onSubmit=${submit}>
      <label class="choice"><span>Forecast at t</span><input name="at" defaultValue=${at} placeholder=${suggested} /></label>
      <label class="choice"><span>${capitalised(unit)} to reach ${metric.label} of</span><input name="target" defaultValue=${target} size="8" /></label>
      <button class="primary">Ask</button>
      ${(at || target) && html`<button type="button" onClick=${() => changeView({ at: [], target: "" })}>Clear</button>`}
    </form>
    <${Trouble} error=${error} />`;
}
