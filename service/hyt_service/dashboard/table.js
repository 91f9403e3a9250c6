// The page for one's own table of results: which column plays which part, and then the same view as a sweep has.

import { changeView } from "./shared/address.js";
import { json } from "./shared/api.js";
import { useAction, useLoaded, useTitle } from "./shared/hooks.js";
import { Choice, FirstRows, Folded, Trouble } from "./shared/parts.js";
import { PARTS, setFileName, Worded } from "./shared/wording.js";
import { html } from "./vendor/htm-preact.js";
import { Study } from "./view/page.js";
import { OF_A_TABLE, queryOf } from "./view/query.js";

const OF_SEVERAL_COLUMNS = ["seed", "group", "best_over", "pool"];
const FOUND = { ...PARTS, curvature: "curvature", spread: "spread", runs: "runs", state: "state" };
const FIELDS = { where: "Keep only", runs: "Runs behind each mean", separator: "Separator", encoding: "Encoding" };
const OF_THE_OLD_CURVES = { hide: [], colour: "", line: "", reference: "", min_tokens: "", max_tokens: "" };

export function TablePage({ ids: [id], view }) {
  const { run, error, isBusy } = useAction();
  const sources = [["table", id]];
  const loaded = useLoaded(id ? `page/table?${queryOf(sources, view, ["table", ...OF_A_TABLE])}` : null);
  const table = loaded.data;
  useTitle(table?.name ?? "Fit a table");
  setFileName(table?.name);

  const upload = (file) =>
    run(async () => {
      const stored = await json(`page/tables?${new URLSearchParams({ filename: file.name })}`, { body: file });
      location.hash = `#/table/${stored.id}`;
    });
  function onDrop(event) {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    upload(event.dataTransfer.files[0]);
  }
  return html`
    <div class="stack" onDragOver=${(event) => event.preventDefault()} onDrop=${onDrop}>
      <h1>${table?.name ?? "Fit a table"}</h1>
      <section class=${id ? "" : "empty"} aria-label="The table">
        ${!id && html`<p>Drop a table of results here: errors by amount of data, long or wide, as CSV, Excel, Parquet or JSON.</p>`}
        <label class="choice">
          <span>${id ? "Another table" : "Table of results"}</span>
          <input type="file" onChange=${({ target }) => target.files.length > 0 && upload(target.files[0])} />
        </label>
        <span class="quiet" role="status"> ${(isBusy || loaded.isLoading) && "Reading…"}</span>
        <${Trouble} error=${error ?? loaded.error} />
        ${table && html`<${Reading} table=${table} view=${view} />`}
      </section>
      ${table && !table.problem && html`<${Study} sources=${sources} name=${table.name.replace(/\.\w+$/, "")} view=${view} />`}
    </div>`;
}

function Reading({ table, view }) {
  const played = (part) => [table.parts[part] ?? []].flat().filter((column) => table.columns.includes(column));

  /** The other columns of a part keep it, also where they were found and not chosen. */
  function assign(column, part) {
    const changes = Object.fromEntries(
      Object.keys(PARTS).map((one) => [one, view.getAll(one).filter((other) => other !== column)]),
    );
    const others = OF_SEVERAL_COLUMNS.includes(part) ? [...changes[part], ...played(part)] : [];
    if (part) changes[part] = [...new Set([...others, column])];
    changeView({ ...changes, ...OF_THE_OLD_CURVES });
  }
  function picker(column) {
    const chosen = Object.keys(PARTS).find((part) => view.getAll(part).includes(column)) ?? "";
    const found = !chosen && Object.keys(FOUND).find((part) => played(part).includes(column));
    const options = [["", found ? `found: ${FOUND[found]}` : "–"], ...Object.entries(PARTS)];
    return html`
      <div>${column}</div>
      <select aria-label="Part of ${column}" onChange=${({ target }) => assign(column, target.value)}>
        ${options.map(([part, name]) => html`<option value=${part} selected=${part === chosen}>${name}</option>`)}
      </select>`;
  }
  const isUnread = table.problem && (Object.hasOwn(FIELDS, table.field) || table.field === "decimal");
  return html`
    <div id="preview">
      ${table.columns.length > 0 && html`<${FirstRows} preview=${table} picker=${picker} />`}
      <${Trouble} error=${table.problem && [FIELDS[table.field], table.problem].filter(Boolean).join(": ")} />
      <div id="reading">${table.reading.map((sentence) => html`<p class="quiet"><${Worded} text=${sentence} /></p>`)}</div>
      <div class="row">
        <label>
          <input type="checkbox" checked=${view.has("complement")}
            onChange=${({ target }) => changeView({ complement: target.checked ? "true" : "", target: "" })} /> Higher is better
        </label>
        ${view.size > 0 && html`<a href=${location.hash.split("?")[0]}>Undo every choice</a>`}
      </div>
      <${Folded} key=${isUnread} summary="More ways to read it" startsOpen=${isUnread || Object.keys(FIELDS).some((name) => view.has(name))}>
        <${Options} view=${view} />
      <//>
    </div>`;
}

function Options({ view }) {
  const text = (name, placeholder) => html`
    <label class="choice">
      <span>${FIELDS[name]}</span>
      <input key=${view.getAll(name).join()} defaultValue=${view.getAll(name).join(" & ")} placeholder=${placeholder}
        onChange=${({ target }) => changeView({ [name]: target.value.split(" & "), ...OF_THE_OLD_CURVES })} />
    </label>`;
  const choice = (name, label, options) => html`
    <${Choice} label=${label} value=${view.get(name) ?? ""} options=${[["", "detect"], ...Object.entries(options)]}
      onChoose=${(value) => changeView({ [name]: value })} />`;
  return html`
    <div class="row">
      ${text("where", "lr=0.01 & model=a")} ${text("runs", "5")}
      ${choice("header", "Header", { true: "yes", false: "no" })}
      ${choice("decimal", "Decimal mark", { ".": "point", ",": "comma" })}
      ${text("separator", "detect")} ${text("encoding", "detect")}
    </div>`;
}
