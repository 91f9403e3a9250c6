// Asks for the metric at larger t, for the data that would reach a target, or what a joint law foresees.

import { readItems } from "../form/lists.js";
import { changeView } from "../shared/address.js";
import { json } from "../shared/api.js";
import { useAction } from "../shared/hooks.js";
import { Trouble } from "../shared/parts.js";
import { capitalised, compact } from "../shared/words.js";
import { html } from "../vendor/htm-preact.js";

export function Forecast({ view, overview: { metric, score, unit, token_counts: sizes } }) {
  const suggested = [2, 4, 8].map((factor) => compact(factor * sizes.at(-1))).join(", ");
  const fields = [
    { name: "at", label: "Forecast at t", placeholder: suggested },
    { name: "target", label: `${capitalised(unit)} to reach ${score ?? metric.label} of`, isOne: true },
  ];
  return html`<${Question} view=${view} fields=${fields} otherwise=${{ at: suggested }} />`;
}

export function LawQuestion({ view }) {
  const fields = [
    { name: "at_size", label: "Forecast the sizes", placeholder: "7B" },
    { name: "at", label: "at the amounts of data", placeholder: "140B" },
    { name: "flops", label: "Best use of these FLOPs", placeholder: "1e21" },
  ];
  return html`<${Question} view=${view} fields=${fields} otherwise=${{}} />`;
}

/** Each field is a list of numbers in the address, or one. `otherwise` is asked if all are empty. */
function Question({ view, fields, otherwise }) {
  const { run, error } = useAction();
  const texts = fields.map(({ name }) => view.getAll(name).join(", "));
  const cleared = Object.fromEntries(fields.map(({ name }) => [name, []]));

  function submit(event) {
    event.preventDefault();
    const typed = [...new FormData(event.target)].filter(([, text]) => text.trim());
    const given = typed.length > 0 ? typed : Object.entries(otherwise);
    const read = (name, text) => (fields.find((field) => field.name === name).isOne ? [text] : readItems(text));
    run(async () => {
      const asked = given.map(([name, text]) => [name, read(name, text.trim())]);
      const pairs = asked.flatMap(([name, values]) => values.map((value) => [name, value]));
      await json(`page/question?${new URLSearchParams(pairs)}`);
      changeView({ ...cleared, ...Object.fromEntries(asked) });
    });
  }
  const input = ({ name, label, placeholder, isOne }, place) => html`
    <label class="choice">
      <span>${label}</span><input name=${name} defaultValue=${texts[place]} placeholder=${placeholder} size=${isOne ? 8 : 16} />
    </label>`;
  return html`
    <form key=${texts.join("/")} class="row question" onSubmit=${submit}>
      ${fields.map(input)}
      <button class="primary">Ask</button>
      ${texts.some(Boolean) && html`<button type="button" onClick=${() => changeView(cleared)}>Clear</button>`}
    </form>
    <${Trouble} error=${error} />`;
}
