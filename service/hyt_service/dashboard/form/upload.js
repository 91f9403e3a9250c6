// Uploading a file, and a look at its first rows. All that is shown follows from the spec's own `data.source`.

import { json } from "../shared/api.js";
import { useAction, useLoaded, useSettled } from "../shared/hooks.js";
import { FirstRows, isTuned, partsOf, Trouble } from "../shared/parts.js";
import { setFileName } from "../shared/wording.js";
import { html, useState } from "../vendor/htm-preact.js";
import { valueAt } from "./draft.js";
import { Rivals } from "./rivals.js";

const PARTS = ["text", "label", "target", "question", "passage", "answer", "group", "from_node", "to_node", "weight"];
const OF_A_FILE = ["columns", "test_source", "header", "separator", "encoding", "decimal", "answers"];
const BUILT_IN_GRAPHS = ["synthetic:tree", "synthetic:plane"];

export const isUpload = (source) => typeof source === "string" && source.startsWith("dataset:");

/** The keys of `data` that say which file to read, and how. */
export const howToRead = ({ data }) =>
  Object.fromEntries(Object.entries(data).filter(([key]) => ["source", "tokenizer", ...OF_A_FILE].includes(key)));

/** Whether the task is the one that came with the draft's graph, and not one that the user chose. */
const isInherited = (draft) => valueAt(draft.spec, "task.kind") === "distance" && !("task.kind" in draft.typed);

export function Upload({ draft }) {
  const { run, error, isBusy } = useAction();
  const uploads = useLoaded("datasets");
  const source = valueAt(draft.spec, "data.source");
  const [cleared, setCleared] = useState([]);
  function restore() {
    for (const [key, value] of cleared) draft.set(key, value);
    setCleared([]);
  }

  function onChange({ target }) {
    const [file] = target.files;
    const query = new URLSearchParams({
      filename: file?.name,
      tokenizer: valueAt(draft.spec, "data.tokenizer") ?? "bytes",
    });
    if (file) {
      run(async () => {
        const stored = await json(`datasets?${query}`, { body: file });
        const stale = OF_A_FILE.map((key) => `data.${key}`);
        // Almost any table can be read as edges, so a built-in graph must not pass its task on to a file, unasked.
        if (BUILT_IN_GRAPHS.includes(source) && isInherited(draft)) stale.push("task.kind");
        const set = stale.filter((key) => valueAt(draft.spec, key) != null);
        setCleared(set.map((key) => [key, valueAt(draft.spec, key)]));
        for (const key of stale) draft.set(key, undefined);
        draft.set("data.source", stored.source);
        uploads.reload();
      });
    }
    target.value = "";
  }
  const known = uploads.data?.datasets ?? [];
  const name = known.find((one) => one.source === source)?.name;
  setFileName(name);
  return html`
    <div class="field">
      <label for="upload">Upload your data</label>
      <input type="file" id="upload" onChange=${onChange} />
      <small role="status">${isBusy ? "Reading…" : "CSV, TSV, JSON, JSON Lines, Excel, Parquet or text, compressed or not."}</small>
      <datalist id="data.source-list">${known.map((one) => html`<option value=${one.source}>${one.name}</option>`)}</datalist>
    </div>
    <${Trouble} error=${error} />
    ${
      cleared.length > 0 &&
      html`
      <p class="notice" role="status">
        These were for the earlier data, and are now unset: ${cleared.map(([key, value]) => `${key} ${JSON.stringify(value)}`).join(", ")}.${" "}
        <button type="button" class="plain" onClick=${restore}>Put them back</button>
      </p>`
    }
    ${isUpload(source) && html`<${Preview} key=${source} draft=${draft} name=${name ?? source} />`}`;
}

/** The settings that take a validation set out of the training pool. */
function heldOut(spec) {
  const stops = (part) => part.train?.validate || part.train?.patience || part.vary?.["train.patience"];
  const shares = partsOf(spec).map((part) => part.train?.validation_fraction);
  return { validate: isTuned(spec) || partsOf(spec).some(stops), validation_fraction: shares.findLast(Boolean) };
}

function Preview({ draft, name }) {
  const asked = JSON.stringify({ data: draft.spec.data, task: draft.spec.task, train: heldOut(draft.spec) });
  const settled = useSettled(asked, 250);
  const { data, current, error } = useLoaded(settled, null, (body, options) =>
    json("page/preview", { ...options, body }),
  );
  const read = settled === asked ? current : undefined;
  const chosen = draft.spec.data.columns ?? {};

  function picker(column) {
    const part = PARTS.find((one) => String(chosen[one]) === column) ?? "";
    const found = PARTS.filter((one) => read?.parts[one] === column && !(one in chosen)).join(", ");
    function onChange({ target: { value } }) {
      if (part) draft.set(`data.columns.${part}`, undefined);
      if (value) draft.set(`data.columns.${value}`, column);
    }
    return html`
      <div>${column}</div>
      <select aria-label="Part of ${column}" onChange=${onChange}>
        ${["", ...PARTS].map((one) => html`<option value=${one} selected=${one === part}>${one || (found ? `found: ${found}` : "–")}</option>`)}
      </select>`;
  }
  return html`
    <div id="preview">
      <h3>${name}</h3>
      ${data && html`<${FirstRows} preview=${data} picker=${picker} />`}
      <${Trouble} error=${error ?? read?.problem} />
      <p class="quiet" role="status">${error ? "" : read ? read.summary : "Reading…"}</p>
      ${
        read?.offered_task &&
        html`
        <p class="notice">
          The file has labels, which that task does not use.${" "}
          <button type="button" onClick=${() => draft.set("task.kind", read.offered_task)}>Set the task to ${read.offered_task}</button>
        </p>`
      }
      <${Rivals} data=${howToRead(draft.spec)} task=${draft.spec.task} name=${name} />
    </div>`;
}
