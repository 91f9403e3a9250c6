// The spec as YAML. The service reads and writes it, so it means here just what it would in a file.

import { json } from "../shared/api.js";
import { useLoaded, useSettled } from "../shared/hooks.js";
import { html, useEffect } from "../vendor/htm-preact.js";
import { withYamlRead } from "./draft.js";

/** `read` is the form's spec, as the service wrote it. While the user's own text is here, it leads and the form follows. */
export function Yaml({ draft, read }) {
  const isUnread = "yaml" in draft.faults;
  const typed = useSettled(isUnread ? draft.yaml : null, 200);
  const { current, error } = useLoaded(typed, null, (body, options) => json("page/draft", { ...options, body }));
  useEffect(() => {
    if (!current && !error) return;
    draft.change((before) => {
      if (before.yaml !== typed || !("yaml" in before.faults)) return before;
      return error
        ? { ...before, faults: { ...before.faults, yaml: error.message } }
        : withYamlRead(before, current.spec);
    });
  }, [current, error, draft.yaml]);

  const hasComments = !draft.isYamlLeading && draft.yaml?.includes("#");
  const asked = hasComments ? JSON.stringify({ spec: draft.spec, earlier: draft.yaml }) : null;
  const commented = useLoaded(asked, null, (body, options) =>
    json("page/yaml", { ...options, body: JSON.parse(body) }),
  );
  const written = hasComments ? commented : read;
  const text = draft.isYamlLeading ? draft.yaml : (written.data?.yaml ?? draft.yaml ?? "");
  const isStale = !draft.isYamlLeading && Boolean(written.error); // an edit of it would undo the form's changes

  const onInput = ({ target: { value } }) =>
    draft.change((before) => ({
      ...before,
      yaml: value,
      isYamlLeading: true,
      isEdited: true,
      faults: { ...before.faults, yaml: "" },
    }));
  const fault = isStale ? `This is out of date. ${written.error.message}` : draft.faults.yaml;
  return html`
    <div class="field">
      <label for="yaml">As YAML</label>
      <textarea id="yaml" spellcheck=${false} wrap="off" value=${text} onInput=${onInput} readOnly=${isStale}
        aria-invalid=${String(Boolean(fault))} aria-describedby="yaml-said" />
      <small id="yaml-said" class="error" role="alert">${fault}</small>
      ${
        draft.faults.yaml &&
        html`
        <small>
          Changes in the form are added to this text once it is mended.${" "}
          <button type="button" class="plain" onClick=${draft.discardYaml}>Discard this text</button>
        </small>`
      }
      <small>Edit either side. This file works with hyt run too.</small>
    </div>`;
}
