// The form for a new sweep. Each change makes a dry run, which gives either the cost or the field at fault.

import { json } from "./api.js";
import { count, duration, fill, h, notice, row } from "./elements.js";
import { buildFields } from "./fields.js";

export async function formPage(signal) {
  const [presets, api] = await Promise.all([json("static/presets.json"), json("openapi.json"), json("theory")]);
  const fields = buildFields(api.components.schemas);
  const estimate = h("span", { id: "estimate", role: "status" });
  const notices = h("div", { className: "stack" });
  const start = h("button", { className: "primary" }, "Start the sweep");
  let checking;

  function spec() {
    const built = {};
    for (const [key, field] of fields) {
      if (field.get() === undefined) continue;
      const names = key.split(".");
      names.slice(0, -1).reduce((place, name) => (place[name] ??= {}), built)[names.at(-1)] = field.get();
    }
    return built;
  }

  function complain(problem) {
    const key = [...fields.keys()].find((name) => `${problem?.field}.`.startsWith(`${name}.`));
    for (const [name, field] of fields) field.complain(name === key ? problem.message.replace(`${key}: `, "") : null);
    fill(notices, problem && !key && notice(problem.message, "error"));
    if (problem) estimate.textContent = key ? "Correct the marked field to see an estimate." : "";
    return fields.get(key);
  }

  async function check() {
    checking?.abort();
    const { signal: latest } = (checking = new AbortController());
    estimate.textContent = "Checking…";
    try {
      const plan = await json("sweeps?dry_run=true", { method: "POST", body: spec(), signal: latest });
      complain(null);
      const reused = plan.reused ? `, ${plan.reused} of them already in the store` : "";
      const time = plan.to_run ? `About ${duration(plan.estimated_seconds)} on ${plan.workers} workers.` : "Nothing to train.";
      estimate.textContent = `${plan.cells} trials${reused}. ${plan.steps ? `${count(plan.steps)} steps. ` : ""}${time}`;
      fill(notices, plan.warnings.map((warning) => notice(warning)));
    } catch (problem) {
      if (!latest.aborted) complain(problem);
    }
  }

  async function onsubmit(event) {
    event.preventDefault();
    start.disabled = true;
    try {
      location.hash = `#/sweeps/${(await json("sweeps", { method: "POST", body: spec(), signal })).id}`;
    } catch (problem) {
      complain(problem)?.input.focus();
    }
    start.disabled = false;
  }

  const preset = h("select", { id: "preset" }, Object.keys(presets).map((name) => h("option", {}, name)));
  preset.onchange = () => {
    for (const [key, field] of fields) field.set(key.split(".").reduce((place, name) => place?.[name], presets[preset.value]));
    check();
  };
  preset.onchange();

  const all = [...fields.entries()];
  const main = all.filter(([, field]) => field.main >= 0).sort(([, a], [, b]) => a.main - b.main);
  const grid = (entries, ...more) => h("div", { className: "fields" }, entries.map(([, field]) => field.element), more);
  const rest = Map.groupBy(all.filter(([, field]) => field.main < 0), ([key]) => key.split(".")[0]);
  const form = h(
    "form",
    { onsubmit, onchange: (event) => event.target.name && check() },
    grid(main, uploadField(fields.get("data.source"), check)),
    [...rest].map(([name, entries]) => h("details", {}, h("summary", {}, `More: ${name}`), grid(entries))),
    h("p", {}, row(start, estimate)),
    notices,
  );
  const choose = h("label", { className: "push", htmlFor: "preset" }, "Start from");
  return [row(h("h1", {}, "New sweep"), choose, preset), h("section", {}, form)];
}

function uploadField(source, check) {
  const said = h("small", { role: "status" }, "CSV, TSV, JSON, JSON Lines, Excel, Parquet or text, compressed or not.");
  const input = h("input", { type: "file", id: "upload" });
  input.onchange = async () => {
    const [file] = input.files;
    if (!file) return;
    Object.assign(said, { className: "", textContent: "Reading…" });
    try {
      const stored = await json(`datasets?filename=${encodeURIComponent(file.name)}`, { method: "POST", body: file });
      const read = stored.inspection;
      said.textContent = read
        ? `${read.rows} rows, ${read.skipped} skipped. Token counts may go from ${read.min_tokens} to ${read.max_tokens}.`
        : "Uploaded. It needs a setting before it can be read.";
      source.set(stored.source);
      check();
    } catch (problem) {
      Object.assign(said, { className: "error", textContent: problem.message });
    }
  };
  return h("div", { className: "field" }, h("label", { htmlFor: "upload" }, "Or upload your data"), input, said);
}
