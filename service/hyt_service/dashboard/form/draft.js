// The draft of a spec. The spec is the one truth; `typed` and `yaml` keep the user's own spelling, and unfinished text.

import { useState } from "../vendor/htm-preact.js";

const KEY = "draft";
const MOST_KEPT = 5;

/** `vary.model.dim` is the key `model.dim` under `vary`. The name of an arm may have dots too. */
function pathOf(key) {
  const [, arm, ofTheArm] =
    key.match(/^arms\.(.+?)(?:\.((?:model|train|resources|curvatures|vary|tune)(?:\..*)?))?$/) ?? [];
  if (arm) return ["arms", arm, ...(ofTheArm ? pathOf(ofTheArm) : [])];
  return key.match(/^(vary|tune)\.(.*)$/)?.slice(1) ?? key.split(".");
}

export const valueAt = (spec, key) =>
  pathOf(key).reduce((place, name) => (place && Object.hasOwn(place, name) ? place[name] : undefined), spec);

export function withValue(spec, key, value) {
  function put(place, [name, ...rest]) {
    const copy = typeof place === "object" && !Array.isArray(place) ? { ...place } : {};
    copy[name] = rest.length ? put(copy[name], rest) : value;
    const isAnArm = place && place === spec.arms; // which may change nothing
    if (copy[name] === undefined || (rest.length && !isAnArm && !Object.keys(copy[name]).length)) delete copy[name];
    return copy;
  }
  return put(spec, pathOf(key));
}

/** Without a key, and those under it. */
const without = (object, key) =>
  Object.fromEntries(Object.entries(object).filter(([name]) => !`${name}.`.startsWith(`${key}.`)));

const draftOf = (spec, origin) => ({
  spec,
  origin,
  typed: {}, // the text of each field
  faults: {}, // why a field's text, or that of `yaml`, is not in the spec
  yaml: null, // the last that the user typed
  isYamlLeading: false, // if not, the YAML on the page is written from the spec
  waiting: [], // changes in fields, made while the YAML could not be read
  isEdited: false,
  earlier: [], // the drafts that this one has replaced, the latest first
});

/** The draft with one value changed. Text in the YAML that is not in the spec yet stays, and the change waits for it. */
function edited(draft, key, value) {
  const isUnread = "yaml" in draft.faults;
  const waiting = isUnread ? [...draft.waiting.filter((one) => one.key !== key), { key, value }] : [];
  return { ...draft, spec: withValue(draft.spec, key, value), isYamlLeading: isUnread, waiting, isEdited: true };
}

/** The draft once its YAML has been read. A field keeps its text unless the YAML has changed that value. */
export function withYamlRead(draft, read) {
  const spec = draft.waiting.reduce((sofar, { key, value }) => withValue(sofar, key, value), read);
  const isUnchanged = ([key]) => JSON.stringify(valueAt(spec, key)) === JSON.stringify(valueAt(draft.spec, key));
  const kept = (object) => Object.fromEntries(Object.entries(without(object, "yaml")).filter(isUnchanged));
  const isYamlLeading = draft.waiting.length === 0;
  return { ...draft, spec, typed: kept(draft.typed), faults: kept(draft.faults), isYamlLeading, waiting: [] };
}

/** Each tab has its own draft, which survives a reload. A new tab starts from the latest. */
export function useDraft(firstSpec) {
  const [draft, setDraft] = useState(() => ({ ...draftOf(firstSpec, firstSpec.name), ...stored() }));
  const change = (update) =>
    setDraft((before) => {
      const after = update(before);
      for (const storage of [sessionStorage, localStorage]) storage.setItem(KEY, JSON.stringify(after));
      return after;
    });

  /** `read` turns the text into a value, or throws. Then the spec gets `fallback`, and not a half-typed value. */
  const type = (key, text, read, fallback) =>
    change((before) => {
      const typed = { ...before.typed, [key]: text };
      try {
        return { ...edited(before, key, read(text.trim())), typed, faults: without(before.faults, key) };
      } catch (fault) {
        return { ...edited(before, key, fallback), typed, faults: { ...before.faults, [key]: fault.message } };
      }
    });
  const set = (key, value) =>
    change((before) => ({
      ...edited(before, key, value),
      typed: without(before.typed, key),
      faults: without(before.faults, key),
    }));

  const kept = ({ earlier, ...own }) => (own.isEdited ? [own, ...earlier].slice(0, MOST_KEPT) : earlier);
  const replace = (spec, origin) => change((before) => ({ ...draftOf(spec, origin), earlier: kept(before) }));
  /** Goes back to the draft before. This one takes its place in the list, if it has been edited. */
  const undo = () =>
    change(({ earlier: [latest, ...rest], ...own }) => ({ ...latest, earlier: own.isEdited ? [...rest, own] : rest }));
  const discardYaml = () =>
    change((before) => ({
      ...before,
      yaml: null,
      isYamlLeading: false,
      waiting: [],
      faults: without(before.faults, "yaml"),
    }));

  /** Once its sweep has started, a draft gives way to the one that it replaced. */
  function forget() {
    const [latest, ...rest] = draft.earlier;
    sessionStorage.removeItem(KEY);
    if (latest) localStorage.setItem(KEY, JSON.stringify({ ...latest, earlier: rest }));
    else localStorage.removeItem(KEY);
  }
  return { ...draft, change, type, set, replace, undo, discardYaml, forget };
}

function stored() {
  try {
    const draft = JSON.parse(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY));
    return draft?.spec && draft.typed && draft.faults
      ? { isYamlLeading: draft.yaml != null, isEdited: true, ...draft }
      : null;
  } catch {
    return null;
  }
}
