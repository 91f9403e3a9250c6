// Uploading a file, and a look at its first rows. All that is shown follows from the spec's own `data.source`.

import { json } from "../shared/api.js";
import { useAction, useLoaded, useSettled } from "../shared/hooks.js";
import { Table, Trouble } from "../shared/parts.js";
import { html } from "../vendor/htm-preact.js";
import { valueAt } from "./draft.js";
import { Rivals } from "./rivals.js";

const PARTS = ["text", "label", "target", "question", "passage", "answer", "group", "from_node", "to_node", "weight"];
const OF_A_FILE = ["columns", "test_source", "header", "separator", "encoding", "decimal", "answers"];
const BUILT_IN_GRAPHS = ["synthetic:tree", "synthetic:plane"];

export const isUpload = (source) => typeof source === "string" && source.startsWith("dataset:");

/** The keys of `data` that say which file to read, and how. */
export const howToRead = ({ data }) =>
  Object.fromEntries(Object.entries(data).filter(([key]) => ["source", "tokenizer", ...OF_A_FILE].includes(key)));

export function Upload({ draft }) {
  const { run, error, isBusy } = useAction();
  const uploads = useLoaded("datasets");
  const source = valueAt(draft.spec, "data.source");

  function onChange({ target }) {
    const [file] = target.files;
    const query = new URLSearchParams({
      filename: file?.name,
      tokenizer: valueAt(draft.spec, "data.tokenizer") ?? "bytes",
    });
    if (file) {
      run(async () => {
        const stored = await json(`datasets?${query}`, { body: file });
        for (const key of OF_A_FILE) draft.set(`data.${key}`, undefined);
        // Almost any table can be read as edges, so a built-in graph must not pass its task on to a file.
        if (BUILT_IN_GRAPHS.includes(source)) draft.set("task", undefined);
        draft.set("data.source", stored.source);
        uploads.reload();
      });
    }
    target.value = "";
  }
  const known = uploads.data?.datasets ?? [];
  return html`
    <div class="field">
      <label for="upload">Upload your data</label>
      <input type="file" id="upload" onChange=${onChange} />
      <small role="status">${isBusy ? "Reading…" : "CSV, TSV, JSON, JSON Lines, Excel, Parquet or text, compressed or not."}</small>
      <datalist id="data.source-list">${known.map((one) => html`<option value=${one.source}>${one.name}</option>`)}</datalist>
    </div>
    <${Trouble} error=${error} />
    ${isUpload(source) && html`<${Preview} key=${source} draft=${draft} name=${known.find((one) => one.source === source)?.name ?? source} />`}`;
}

function Preview({ draft, name }) {
  const asked = JSON.stringify({ data: draft.spec.data, task: draft.spec.task });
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
      ${data && html`<${Table} label="First rows" header=${data.columns.map(picker)} rows=${data.rows} />`}
      <${Trouble} error=${error ?? read?.problem} />
      <p class="quiet" role="status">${error ? "" : read ? read.summary : "Reading…"}</p>
      <${Rivals} data=${howToRead(draft.spec)} task=${draft.spec.task} name=${name} />
    </div>`;
}
