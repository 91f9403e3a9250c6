// The address holds the page and all of its view, as in #/sweeps/ID?metric=test_rmse&hide=curvature%3D10.

import { useEffect, useState } from "../vendor/htm-preact.js";

export function current() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const [page = "", ...ids] = path.split("/").filter(Boolean).map(encodeURIComponent);
  return { path: path || "/", page, ids, view: new URLSearchParams(query.join("?")) };
}

export function useAddress() {
  const [address, setAddress] = useState(current);
  useEffect(() => {
    const changed = () => setAddress(current());
    addEventListener("hashchange", changed);
    changed();
    return () => removeEventListener("hashchange", changed);
  }, []);
  return address;
}

/** Sets some of the view's parameters. A list gives several values, and an empty value removes the parameter. */
export function changeView(changes, { replace = false } = {}) {
  const { path, view } = current();
  for (const [name, given] of Object.entries(changes)) {
    view.delete(name);
    for (const value of [given].flat()) if (value !== "" && value != null) view.append(name, value);
  }
  const hash = `#${path}${view.size ? `?${view}` : ""}`;
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  dispatchEvent(new Event("hashchange"));
}

export const toggled = (values, value) =>
  values.includes(value) ? values.filter((other) => other !== value) : [...values, value];
