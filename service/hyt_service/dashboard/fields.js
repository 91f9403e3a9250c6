// The form's fields: each shows one key of a spec as text, and reads it back. The service does all the checking.

import { h } from "./elements.js";

const LABELS = {
  name: "Name",
  "data.source": "Data",
  "task.kind": "Task",
  curvatures: "Curvatures",
  token_counts: "Token counts",
  seeds: "Seeds",
  "train.epochs": "Epochs",
};

// 20,000 stays in one piece, for the service to refuse, and is not taken for 20 and 0.
const items = (text) => text.split(/,(?!0\d\d)|[;\s]+/).filter(Boolean);
const oneOrMany = (text) => (items(text).length === 1 ? items(text)[0] : items(text));
const joined = (value) => [value].flat().join(", ");

function readCounts(text) {
  const range = text.match(/^(\S+) to (\S+) (step|num) (\S+)$/);
  return range ? { start: range[1], stop: range[2], [range[3]]: range[4] } : oneOrMany(text);
}

const writeCounts = (value) =>
  value.start ? `${value.start} to ${value.stop} ${value.step ? `step ${value.step}` : `num ${value.num}`}` : joined(value);

const readVary = (text) =>
  Object.fromEntries(
    text
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => line.match(/^\s*([^:]*?)\s*(?::(.*))?$/))
      .map(([, key, values = ""]) => [key, items(values).map((item) => (/^(true|false)$/.test(item) ? item === "true" : item))]),
  );

const writeVary = (value) => Object.entries(value).map(([key, values]) => `${key}: ${joined(values)}`).join("\n");

function readJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text; // for the service to refuse
  }
}

const AXES = {
  name: { help: "Optional." },
  curvatures: { help: "The ball has curvature −c; 0 is Euclidean.", read: items, write: joined, placeholder: "0, 0.0001, 1, 10" },
  token_counts: { help: "Such as 20k, 40k; or 20k to 400k step 20k; or all.", read: readCounts, write: writeCounts },
  seeds: { help: "How many, or a list. Intervals need at least 2.", read: oneOrMany, write: joined, placeholder: "5" },
  vary: { help: "Further axes, one a line, such as model.dim: 4, 16", read: readVary, write: writeVary, tag: "textarea" },
  tune: { help: "Chosen on validation in each cell, such as train.lr: 0.003, 0.01", read: readVary, write: writeVary, tag: "textarea" },
};

/** Every field, by its dotted key. The settings come from the API's own schema, so none can be missing. */
export function buildFields(schemas) {
  const fields = new Map(Object.entries(AXES).map(([key, about]) => [key, field(key, about)]));
  const visit = (schema, prefix) => {
    for (const [name, property] of Object.entries(schema.properties)) {
      const key = prefix + name;
      if (property.$ref) visit(schemas[property.$ref.split("/").pop()], `${key}.`);
      else if (!fields.has(key)) fields.set(key, field(key, describe(property)));
    }
  };
  visit(schemas.Spec, "");
  return fields;
}

function describe(property) {
  const about = { help: property.description, placeholder: String(property.default ?? "") };
  const parts = [property, ...(property.anyOf ?? [])];
  if (parts.some((part) => part.type === "boolean")) return { ...about, options: ["true", "false"], read: (text) => text === "true" };
  if (property.type === "object") return { ...about, placeholder: '{"dropout": 0.1}', read: readJson, write: JSON.stringify };
  return { ...about, options: parts.find((part) => part.enum)?.enum };
}

function field(key, { help, options, placeholder = "", tag = "input", read = String, write = String }) {
  const choices = options?.map((value) => h("option", { value }, value));
  const input = options
    ? h("select", {}, h("option", { value: "" }, placeholder ? `default (${placeholder})` : "default"), choices)
    : h(tag, { placeholder, spellcheck: false });
  const error = h("small", { className: "error", id: `${key}-error`, role: "alert" });
  Object.assign(input, { id: key, name: key }).setAttribute("aria-describedby", error.id);
  const label = h("label", { htmlFor: key }, LABELS[key] ?? key);
  return {
    input,
    main: Object.keys(LABELS).indexOf(key),
    element: h("div", { className: "field" }, label, input, error, h("small", {}, help)),
    get: () => (input.value.trim() ? read(input.value.trim()) : undefined),
    set: (value) => (input.value = value == null ? "" : write(value)),
    complain(message) {
      error.textContent = message ?? "";
      input.ariaInvalid = String(Boolean(message));
      if (message) input.closest("details")?.setAttribute("open", "");
    },
  };
}
