// The editors of `vary` and `tune`: a list of values for each setting that has been added.

import { Choice } from "../shared/parts.js";
import { html, useEffect, useRef } from "../vendor/htm-preact.js";
import { Field } from "./fields.js";
import { readItems, writeItems } from "./lists.js";

const ABOUT = {
  vary: ["Vary", "Each value gets curves of its own."],
  tune: ["Tune", "Every cell tries each value, and keeps the best on validation."],
};
const OPTIONS = "model.options";

export function Axes({ section, fields, draft, checks, children }) {
  const [title, meaning] = ABOUT[section];
  const given = draft.spec[section];
  const names = given && typeof given === "object" ? Object.keys(given) : [];
  const settings = [...fields.keys()].filter((key) => /^(data|task|model|train)\./.test(key) && !names.includes(key));
  const [picker, added] = [useRef(null), useRef(null)];
  useEffect(() => {
    document.getElementById(added.current)?.focus();
    added.current = null;
  });

  function add() {
    const chosen = picker.current.querySelector("select").value;
    const keyword = chosen === OPTIONS && prompt("Which keyword of the model?");
    if (!chosen || (chosen === OPTIONS && !keyword)) return;
    added.current = `${section}.${chosen}${keyword ? `.${keyword}` : ""}`;
    draft.set(added.current, []);
  }
  function axis(name) {
    const key = `${section}.${name}`;
    const about = {
      help: fields.get(name)?.options?.join(", ") ?? fields.get(name)?.help,
      read: readItems,
      write: writeItems,
    };
    return html`
      <${Field} key=${key} name=${key} label="${title} ${name}" about=${about} draft=${draft} checks=${checks} ifEmpty=${[]}>
        <button type="button" class="plain push" aria-label="Remove ${name} from ${section}" onClick=${() => draft.set(key, undefined)}>Remove</button>
      <//>`;
  }
  return html`
    <fieldset class="axes">
      <legend>${title}</legend>
      <div class="row" ref=${picker}>
        <${Choice} key=${names.length} label="Setting to ${section}" options=${[["", "choose one"], ...settings.map((key) => [key, key])]} onChoose=${() => {}} />
        <button type="button" aria-label="Add to ${section}" onClick=${add}>Add</button>
        <small>${meaning}</small>
      </div>
      ${checks.faults[section] && html`<small class="error" role="alert">${checks.faults[section]}</small>`}
      <div class="fields">${names.map(axis)}${children}</div>
    </fieldset>`;
}
