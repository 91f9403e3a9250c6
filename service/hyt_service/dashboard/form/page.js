// The form for a new sweep. Each change makes a dry run, which gives either the cost or the field at fault.

import { changeView } from "../shared/address.js";
import { json } from "../shared/api.js";
import { useAction, useLoaded, useSettled, useTitle } from "../shared/hooks.js";
import { isTuned, Trouble } from "../shared/parts.js";
import { worded } from "../shared/wording.js";
import { compact, counted, duration, titleOf, whole } from "../shared/words.js";
import { html, useEffect, useMemo } from "../vendor/htm-preact.js";
import { Arms, armKeys } from "./arms.js";
import { Axes } from "./axes.js";
import { useDraft, valueAt } from "./draft.js";
import { describeFields, Field, MAIN } from "./fields.js";
import { howToRead, isUpload, Upload } from "./upload.js";
import { Yaml } from "./yaml.js";

const OF_TUNING = ["tune_seeds", "tune_by"];
const loadAll = (paths, options) => Promise.all(paths.split(" ").map((path) => json(path, options)));
const posted = (path) => (body, options) => json(path, { ...options, body });

export function FormPage({ view }) {
  useTitle("New sweep");
  const { data, error } = useLoaded("static/presets.json openapi.json sweeps", null, loadAll);
  if (!data) return html`<${Trouble} error=${error} />`;
  const [presets, api, { sweeps }] = data;
  return html`<${Form} presets=${presets} schemas=${api.components.schemas} sweeps=${sweeps} from=${view.get("from")} />`;
}

function Form({ presets, schemas, sweeps, from }) {
  const fields = useMemo(() => describeFields(schemas), []);
  const draft = useDraft(Object.values(presets)[0]);
  const text = JSON.stringify(draft.spec);
  const settled = useSettled(text, 300);
  const read = useLoaded(text, null, posted("page/draft"));
  const plan = useLoaded(settled, null, posted("sweeps?dry_run=true"));
  const starting = useAction();

  const problem = settled === text ? plan.error : null;
  const axes = ["vary", "tune"].flatMap((name) => [
    ...Object.keys(draft.spec[name] ?? {}).map((key) => `${name}.${key}`),
    name,
  ]);
  const keys = [...axes, ...armKeys(draft.spec, fields), "arms", ...fields.keys()];
  const keyOf = (field) => keys.find((key) => `${field}.`.startsWith(`${key}.`));
  const culprit = keyOf(problem?.field);
  const wrong = Object.entries(read.current?.faults ?? {}).filter(([field]) => keyOf(field));
  const faults = Object.fromEntries(
    wrong.map(([field, reason]) => [keyOf(field), keyOf(field) === field ? reason : `${field}: ${reason}`]),
  );
  if (culprit) faults[culprit] = problem.message.replace(`${culprit}: `, "");
  const checks = {
    lists: read.current?.lists ?? {},
    defaults: read.data?.defaults ?? {},
    unread: read.data?.unread ?? [],
    faults,
  };
  const unread = Object.entries(draft.faults);

  function submit(event) {
    event.preventDefault();
    const faulty = document.getElementById(unread[0]?.[0] ?? culprit);
    if (faulty || unread.length) return faulty?.focus();
    starting.run(async () => {
      const { id } = await json("sweeps", { body: draft.spec });
      draft.forget();
      location.hash = `#/sweeps/${id}`;
    });
  }
  const given = { fields, draft, checks };
  const field = (key) => html`<${Field} key=${key} name=${key} about=${fields.get(key)} ...${given} />`;
  const rest = [...fields.keys()].filter((key) => !Object.hasOwn(MAIN, key) && !OF_TUNING.includes(key));
  const more = ([name, keys]) => {
    const set = keys.filter((key) => valueAt(draft.spec, key) !== undefined).length;
    const reveal = (element) =>
      keys.some((key) => faults[key] || draft.faults[key]) && element?.setAttribute("open", "");
    return html`
      <details key=${name} ref=${reveal}>
        <summary>More: ${name}${set > 0 && html` <small>${set} set</small>`}</summary>
        <div class="fields">${keys.map(field)}</div>
      </details>`;
  };
  const others = Object.keys({ ...faults, ...draft.faults }).length - 1;
  const warnings = (settled === text && plan.current?.warnings) || [];
  const fault = unread.find(([, message]) => message);
  return html`
    <div class="row"><h1>New sweep</h1><${StartFrom} presets=${presets} sweeps=${sweeps} from=${from} draft=${draft} /></div>
    <form class="draft" onSubmit=${submit}>
      <section>
        <div class="fields">${Object.keys(MAIN).map(field)}</div>
        <${Upload} draft=${draft} />
        <${Arms} ...${given} />
        <${Axes} section="vary" ...${given} />
        <${Axes} section="tune" ...${given}>${OF_TUNING.filter((key) => isTuned(draft.spec) || key in draft.spec).map(field)}<//>
        ${[...globalThis.d3.group(rest, (key) => key.split(".")[0])].map(more)}
      </section>
      <section><${Yaml} draft=${draft} read=${read} /></section>
      <section class="start">
        <div class="row">
          <button class="primary">Start the sweep</button>
          <span id="estimate" role="status">
            ${
              fault || problem
                ? html`<span class="error">${worded(fault ? fault.join(": ") : problem.message)}${others > 0 && ` (and ${others} more, each at its field)`}</span>`
                : settled === text && plan.current && !unread.length
                  ? estimate(plan.current)
                  : "Checking…"
            }
          </span>
        </div>
        ${starting.error?.message !== problem?.message && html`<${Trouble} error=${starting.error} />`}
        ${
          warnings.length > 0 &&
          html`
          <details class="notice" open>
            <summary>${counted(warnings.length, "warning")}</summary>
            <ul tabindex="0">${warnings.map((warning) => html`<li>${worded(warning)}</li>`)}</ul>
          </details>`
        }
      </section>
    </form>`;
}

function estimate(plan) {
  const reused = plan.reused ? `, ${whole(plan.reused)} of them already in the store` : "";
  const time =
    plan.estimated_seconds === null
      ? "The time is unknown until the function has run."
      : `About ${duration(plan.estimated_seconds)} on ${counted(plan.workers, "worker")}.`;
  const steps = plan.steps ? `${compact(plan.steps)} steps. ` : "";
  const task = plan.spec.task.kind ? ` of the ${plan.spec.task.kind} task` : "";
  return `${counted(plan.cells, "trial")}${task}${reused}. ${plan.to_run ? steps + time : "Nothing to train."}`;
}

/** A preset keeps an uploaded file as its data. An earlier sweep brings its own. */
function StartFrom({ presets, sweeps, from, draft }) {
  const { run, error } = useAction();
  const copy = (id) =>
    run(async () => {
      const spec = await json(`page/sweeps/${encodeURIComponent(id)}/draft`);
      draft.replace(spec, id);
    });
  useEffect(() => {
    if (!from) return;
    copy(from);
    changeView({ from: "" }, { replace: true });
  }, [from]);

  function onChange({ target: { value } }) {
    if (!Object.hasOwn(presets, value)) return copy(value);
    const { source, test_source, columns, ...others } = presets[value].data ?? {};
    const keepsTheUpload = source && isUpload(valueAt(draft.spec, "data.source"));
    const spec = keepsTheUpload ? { ...presets[value], data: { ...others, ...howToRead(draft.spec) } } : presets[value];
    draft.replace(spec, value);
  }
  const option = (value, label) =>
    html`<option key=${value} value=${value} selected=${value === draft.origin}>${label}</option>`;
  const earlier = sweeps.filter((sweep) => sweep.spec.seeds);
  return html`
    <label class="choice push">
      <span>Start from</span>
      <select aria-label="Start from" onChange=${onChange}>
        <optgroup label="Presets">${Object.keys(presets).map((name) => option(name, name))}</optgroup>
        <optgroup label="Earlier sweeps">${earlier.map((sweep) => option(sweep.id, `${titleOf(sweep)} (${sweep.id.slice(0, 6)})`))}</optgroup>
      </select>
    </label>
    <button onClick=${() => draft.replace(Object.values(presets)[0], Object.keys(presets)[0])}>Start again</button>
    ${draft.earlier.length > 0 && html`<button onClick=${draft.undo}>Back to my earlier draft</button>`}
    <${Trouble} error=${error} />`;
}
