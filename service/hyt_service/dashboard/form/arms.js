// The editor of `arms`: named methods, each of which changes some of the spec's settings.

import { Choice, Folded } from "../shared/parts.js";
import { html, useRef, useState } from "../vendor/htm-preact.js";
import { Axes } from "./axes.js";
import { valueAt } from "./draft.js";
import { Field } from "./fields.js";

const ALWAYS_SHOWN = ["model.kind", "curvatures"];

const keysOf = (value) => (value && typeof value === "object" ? Object.keys(value) : []);
const settingsOf = (fields) => [...fields.keys()].filter((key) => /^(model|train|resources)\./.test(key));

/** The keys of the arms' fields, at which the service may point. An arm's own key comes after those under it. */
export const armKeys = (spec, fields) =>
  keysOf(spec.arms).flatMap((arm) => {
    const axes = ["vary", "tune"].flatMap((name) => [
      ...keysOf(spec.arms[arm]?.[name]).map((key) => `${name}.${key}`),
      name,
    ]);
    return [...[...axes, "curvatures", ...settingsOf(fields)].map((key) => `arms.${arm}.${key}`), `arms.${arm}`];
  });

export function Arms(given) {
  const { draft, checks } = given;
  const input = useRef(null);
  const names = keysOf(draft.spec.arms);

  function add(event) {
    event.preventDefault();
    const name = input.current.value.trim();
    if (!name || names.includes(name)) return input.current.select();
    draft.set(`arms.${name}`, {});
    input.current.value = "";
  }
  return html`
    <fieldset class="axes">
      <legend>Arms</legend>
      <div class="row">
        <label class="choice">
          <span>Name of an arm</span>
          <input id="arms" ref=${input} autocomplete="off" onKeyDown=${(event) => event.key === "Enter" && add(event)} />
        </label>
        <button type="button" aria-label="Add the arm" onClick=${add}>Add</button>
        <small>Methods on the same rows. Each is compared with the first.</small>
      </div>
      ${checks.faults.arms && html`<small class="error" role="alert">${checks.faults.arms}</small>`}
      ${names.map((name) => html`<${Arm} key=${name} name=${name} ...${given} />`)}
    </fieldset>`;
}

function Arm({ name, ...given }) {
  const { fields, draft, checks } = given;
  const [added, setAdded] = useState([]);
  const path = `arms.${name}`;
  const isShown = (key) =>
    added.includes(key) ||
    valueAt(draft.spec, `${path}.${key}`) !== undefined ||
    [checks.faults, draft.typed].some((found) => Object.hasOwn(found, `${path}.${key}`));
  const settings = settingsOf(fields).filter((key) => !ALWAYS_SHOWN.includes(key));
  const others = settings.filter((key) => !isShown(key)).map((key) => [key, key]);
  const hasAxes = ["vary", "tune"].some((section) => valueAt(draft.spec, `${path}.${section}`));

  const field = (key) => html`
    <${Field} key=${key} name="${path}.${key}" label="${key} of ${name}" about=${{ ...fields.get(key), hint: "as above" }} ...${given} />`;
  return html`
    <fieldset class="axes">
      <legend>${name}</legend>
      <div class="row">
        <${Choice} key=${others.length} label="Setting to change in ${name}" options=${[["", "choose one"], ...others]}
          onChoose=${(key) => setAdded([...added, key])} />
        <button type="button" class="plain push" aria-label="Remove the arm ${name}" onClick=${() => draft.set(path, undefined)}>Remove</button>
      </div>
      ${checks.faults[path] && html`<small class="error" role="alert">${checks.faults[path]}</small>`}
      <div class="fields">${[...ALWAYS_SHOWN, ...settings.filter(isShown)].map(field)}</div>
      <${Folded} summary="Vary and tune in ${name}" startsOpen=${hasAxes}>
        <${Axes} section="vary" arm=${name} ...${given} />
        <${Axes} section="tune" arm=${name} ...${given} />
      <//>
    </fieldset>`;
}
