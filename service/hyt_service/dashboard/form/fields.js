// The form's fields. Each shows one key of the spec. The settings come from the API's own schema, so none is missing.

import { worded } from "../shared/wording.js";
import { html, useRef } from "../vendor/htm-preact.js";
import { valueAt } from "./draft.js";
import {
  readCounts,
  readItems,
  readJson,
  readNumber,
  readSeeds,
  writeCounts,
  writeItems,
  writeSeeds,
} from "./lists.js";

export const MAIN = {
  name: "Name",
  "data.source": "Data",
  "task.kind": "Task",
  "model.kind": "Model",
  curvatures: "Curvatures",
  token_counts: "Token counts",
  train_sizes: "Or training sizes",
  seeds: "Seeds",
  "model.dim": "Width",
  "train.epochs": "Epochs",
  "train.lr": "Learning rate",
};

const OWN = {
  name: { help: "Optional." },
  curvatures: {
    help: "The ball has curvature −c; 0 is Euclidean.",
    read: readItems,
    write: writeItems,
    hint: "0, 0.0001, 1, 10",
  },
  token_counts: { help: "Such as 20k, 40k; or 2k to 64k num 6; or all.", read: readCounts, write: writeCounts },
  train_sizes: {
    help: "In place of token counts: examples, or what data.unit says.",
    read: readCounts,
    write: writeCounts,
  },
  seeds: { help: "How many, or a list. Intervals need at least 2.", read: readSeeds, write: writeSeeds, hint: "5" },
  tune_seeds: { help: "Choose on this many pilot seeds, and then train only the winners.", read: readNumber },
  tune_by: { help: "The score that chooses, such as validation_accuracy. By default, the task's loss.", read: String },
};

/** Every field, by its dotted key. `vary`, `tune` and `arms` have editors of their own. */
export function describeFields(schemas) {
  const fields = new Map();
  function visit(schema, prefix) {
    for (const [name, property] of Object.entries(schema.properties)) {
      const key = prefix + name;
      const section = [property, ...(property.anyOf ?? [])].find((part) => part.$ref)?.$ref;
      if (Object.hasOwn(OWN, key)) fields.set(key, OWN[key]);
      else if (section) visit(schemas[section.split("/").at(-1)], `${key}.`);
      else if (!["vary", "tune", "arms"].includes(key)) fields.set(key, described(property));
    }
  }
  visit(schemas.Spec, "");
  return fields;
}

function described(property) {
  const about = { help: property.description, hint: String(property.default ?? "") };
  const parts = [property, ...(property.anyOf ?? [])];
  const is = (...types) => parts.some((part) => types.includes(part.type));
  if (is("boolean")) return { ...about, options: ["true", "false"], read: (text) => text === "true" };
  if (is("object")) return { ...about, hint: '{"dropout": 0.1}', read: readJson };
  if (is("array")) return { ...about, read: (text) => (text.startsWith("[") ? readJson(text) : text) };
  return {
    ...about,
    options: parts.find((part) => part.enum)?.enum,
    read: is("integer", "number") ? readNumber : String,
  };
}

const asText = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));

/** Why the value of a key would change nothing, if something else takes its place. */
function overruledBy(spec, name) {
  const sets = (part, key) => [key, `vary.${key}`, `tune.${key}`].some((one) => valueAt(part, one) != null);
  const arms = Object.values(spec.arms ?? {});
  const allArmsSet = (key) => arms.length > 0 && arms.every((arm) => sets(arm, key));
  const axis = ["vary", "tune"].find((section) => valueAt(spec, `${section}.${name}`) !== undefined);
  if (axis) return `${axis} sets this`;
  if (allArmsSet(name)) return "every arm sets this";
  const hasSteps = sets(spec, "train.steps") || allArmsSet("train.steps");
  return ["train.epochs", "train.min_steps"].includes(name) && hasSteps
    ? "train.steps is set, under More: train"
    : null;
}

/** `checks` is the service's word on each key: `faults`, how `lists` were read, and the model's `defaults` and `unread`. */
export function Field({ name, about, draft, checks, label = MAIN[name] ?? name, ifEmpty, children }) {
  const { help, options, read = String, write = asText } = about;
  const hint = Object.hasOwn(checks.defaults, name) ? asText(checks.defaults[name]) : about.hint;
  const value = valueAt(draft.spec, name);
  const text = draft.typed[name] ?? (value == null ? "" : write(value));
  const fault = draft.faults[name] ?? checks.faults[name];
  const cause = overruledBy(draft.spec, name);
  const remark = checks.unread.includes(name) ? "Not used by this model." : checks.lists[name];
  const said = fault ?? (cause ? `Not used: ${cause}.` : remark);
  const onEntry = useRef(value); // its value when typing began
  const onFocus = () => {
    onEntry.current = value;
  };
  const onInput = (event) =>
    draft.type(name, event.target.value, (typed) => (typed ? read(typed) : ifEmpty), onEntry.current);
  const common = {
    id: name,
    onInput,
    onFocus,
    "aria-invalid": String(Boolean(fault)),
    "aria-describedby": `${name}-said`,
  };
  const choices = options && [...new Set(["", ...options, text])];
  const option = (one) =>
    html`<option value=${one} selected=${one === text}>${one || `default${hint && ` (${hint})`}`}</option>`;
  return html`
    <div class="field">
      <div class="row"><label for=${name}>${label}</label>${children}</div>
      ${
        options
          ? html`<select ...${common}>${choices.map(option)}</select>`
          : html`<input ...${common} value=${text} placeholder=${hint} list="${name}-list" spellcheck=${false} autocomplete="off" />`
      }
      <small id="${name}-said" class=${fault ? "error" : "read"} role=${fault ? "alert" : null}>${said && worded(said)}</small>
      <small>${help}</small>
    </div>`;
}
