// The spec as YAML. The service reads and writes it, so it means here just what it would in a file.

import { json } from "../shared/api.js";
import { useLoaded, useSettled } from "../shared/hooks.js";
import { html, useEffect } from "../vendor/htm-preact.js";
import { draftOf } from "./draft.js";

/** `written` is the YAML of the form's spec. While the user's own text is here, it leads and the form follows. */
export function Yaml({ draft, written }) {
  const typed = useSettled(draft.yaml, 200);
  const { current, error } = useLoaded(typed, null, (body, options) => json("page/draft", { ...options, body }));
  useEffect(() => {
    if (!current && !error) return;
    draft.change((before) => {
      if (before.yaml !== typed) return before;
      return error
        ? { ...before, faults: { ...before.faults, yaml: error.message } }
        : { ...draftOf(current.spec, before.origin), yaml: typed };
    });
  }, [current, error, draft.yaml]);

  const onInput = ({ target: { value } }) =>
    draft.change((before) => ({ ...before, yaml: value, faults: { ...before.faults, yaml: "" } }));
  const fault = draft.yaml !== null && draft.faults.yaml;
  return html`
    <div class="field">
      <label for="yaml">As YAML</label>
      <textarea id="yaml" spellcheck=${false} wrap="off" value=${draft.yaml ?? written ?? ""} onInput=${onInput}
        aria-invalid=${String(Boolean(fault))} aria-describedby="yaml-said" />
      <small id="yaml-said" class="error" role="alert">${fault}</small>
      <small>Edit either side. This file works with hyt run too.</small>
    </div>`;
}
