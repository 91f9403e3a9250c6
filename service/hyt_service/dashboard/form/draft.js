// The draft of a spec. The spec is the one truth; `typed` and `yaml` keep the user's own spelling, and unfinished text.

import { useState } from "../vendor/htm-preact.js";

const KEY = "draft";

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
export const draftOf = (spec, origin) => ({ spec, origin, typed: {}, faults: {}, yaml: null });

/** It survives a reload, and a closed tab. */
export function useDraft(firstSpec) {
  const [draft, setDraft] = useState(() => stored() ?? draftOf(firstSpec, firstSpec.name));
  const change = (update) =>
    setDraft((before) => {
      const after = update(before);
      localStorage.setItem(KEY, JSON.stringify(after));
      return after;
    });

  /** `read` turns the text into a value, or throws. */
  const type = (key, text, read) =>
    change((before) => {
      const typing = { ...before, typed: { ...before.typed, [key]: text }, yaml: null };
      const faults = without(before.faults, "yaml");
      try {
        return { ...typing, spec: withValue(before.spec, key, read(text.trim())), faults: without(faults, key) };
      } catch (fault) {
        return { ...typing, faults: { ...faults, [key]: fault.message } };
      }
    });
  const set = (key, value) =>
    change(({ spec, typed, faults, origin }) => ({
      ...draftOf(withValue(spec, key, value), origin),
      typed: without(typed, key),
      faults: without(without(faults, "yaml"), key),
    }));
  return { ...draft, change, type, set };
}

export const forgetDraft = () => localStorage.removeItem(KEY);

function stored() {
  try {
    const draft = JSON.parse(localStorage.getItem(KEY));
    return draft?.spec && draft.typed && draft.faults ? draft : null;
  } catch {
    return null;
  }
}
