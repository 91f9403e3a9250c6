// The editors of `vary` and `tune`: a list of values for each setting that has been added.

import { Choice } from "../shared/parts.js";
import { html, useEffect, useRef } from "../vendor/htm-preact.js";
import { valueAt } from "./draft.js";
import { Field } from "./fields.js";
import { readItems, writeItems } from "./lists.js";

const ABOUT = {
  vary: ["Vary", "Each value gets curves of its own."],
  tune: ["Tune", "Every cell tries each value, and keeps the best on validation."],
};
const OPTIONS = "model.options";

/** With an `arm`, it edits that arm's own. */
export function Axes({ section, arm, fields, draft, checks, children }) {
  const [title, meaning] = ABOUT[section];
  const path = arm ? `arms.${arm}.${section}` : section;
  const whose = arm ? ` of ${arm}` : "";
  const given = valueAt(draft.spec, path);
  const names = given && typeof given === "object" ? Object.keys(given) : [];
  const sections = arm ? /^(model|train)\./ : /^(data|task|model|train)\./;
  const settings = [...fields.keys()].filter((key) => sections.test(key) && !names.includes(key));
  const [picker, added] = [useRef(null), useRef(null)];
  useEffect(() => {
    document.getElementById(added.current)?.focus();
    added.current = null;
  });

  function add() {
    const chosen = picker.current.querySelector("select").value;
    const keyword = chosen === OPTIONS && prompt("Which keyword of the model?");
    if (!chosen || (chosen === OPTIONS && !keyword)) return;
    added.current = `${path}.${chosen}${keyword ? `.${keyword}` : ""}`;
    draft.set(added.current, []);
  }
  function axis(name) {
    const key = `${path}.${name}`;
    const about = {
      help: fields.get(name)?.options?.join(", ") ?? fields.get(name)?.help,
      read: readItems,
      write: writeItems,
    };
    return html`
      <${Field} key=${key} name=${key} label="${title} ${name}${whose}" about=${about} draft=${draft} checks=${checks} ifEmpty=${[]}>
        <button type="button" class="plain push" aria-label="Remove ${name} from ${section}${whose}" onClick=${() => draft.set(key, undefined)}>Remove</button>
      <//>`;
  }
  return html`
    <fieldset class="axes">
      <legend>${title}</legend>
      <div class="row" ref=${picker}>
        <${Choice} key=${names.length} label="Setting to ${section}${whose}" options=${[["", "choose one"], ...settings.map((key) => [key, key])]} onChoose=${() => {}} />
        <button type="button" aria-label="Add to ${section}${whose}" onClick=${add}>Add</button>
        <small>${meaning}</small>
      </div>
      ${checks.faults[path] && html`<small class="error" role="alert">${checks.faults[path]}</small>`}
      <div class="fields">${names.map(axis)}${children}</div>
    </fieldset>`;
}
