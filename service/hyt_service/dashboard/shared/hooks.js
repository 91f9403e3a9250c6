import { useEffect, useRef, useState } from "../vendor/htm-preact.js";
import { json } from "./api.js";

/**
 * Loads what `key` names, and again when `version` changes. With a null key it loads nothing.
 *
 * `data` is the last answer that came, and `dataKey` the key that it answers: while another key is loading, or has
 * failed, the two still belong together. A new key abandons the request in hand, and a new version waits for it.
 * What failed while the service was out of reach is loaded again when it is back.
 */
export function useLoaded(key, version = null, load = json) {
  const [state, setState] = useState({});
  const reload = useRef(null);
  useEffect(() => {
    if (key === null) return;
    const leaving = new AbortController();
    let [isBusy, isDue] = [false, false];
    reload.current = async () => {
      isDue = isBusy;
      if (isBusy) return;
      isBusy = true;
      const news = await load(key, { signal: leaving.signal }).then(
        (data) => ({ data, dataKey: key, error: null }),
        (error) => ({ error, errorKey: key }),
      );
      if (leaving.signal.aborted) return;
      setState((before) => ({ ...before, ...news }));
      isBusy = false;
      if (isDue) reload.current();
    };
    return () => leaving.abort();
  }, [key]);
  useEffect(() => void (key !== null && reload.current()), [key, version]);

  const error = state.errorKey === key ? state.error : null;
  useEffect(() => {
    if (error?.status !== 0) return;
    const retry = () => reload.current();
    addEventListener("reconnected", retry);
    return () => removeEventListener("reconnected", retry);
  }, [error]);
  const isCurrent = key !== null && state.dataKey === key;
  const current = isCurrent ? state.data : undefined;
  return {
    ...state,
    error,
    current,
    isLoading: key !== null && !isCurrent && !error,
    reload: () => reload.current?.(),
  };
}

/** A number that rises at intervals while the tab is in view. */
export function useTicks(milliseconds) {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setTicks((before) => before + 1), milliseconds);
    return () => clearInterval(timer);
  }, [milliseconds]);
  return ticks;
}

/** The value, once it has stood still for a moment. */
export function useSettled(value, milliseconds) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** Runs what a button does, and keeps its failure so that it can be shown beside that button. */
export function useAction() {
  const [state, setState] = useState({});
  async function run(action) {
    if (state.isBusy) return;
    setState({ isBusy: true });
    setState(
      await action().then(
        () => ({}),
        (error) => ({ error }),
      ),
    );
  }
  return { ...state, run };
}

export function useWidth(ref) {
  const [width, setWidth] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry.contentRect.width)));
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return width;
}

/** The sides of a scrolling frame beyond which there is more. */
export function useOverflow(ref) {
  const [sides, setSides] = useState("");
  useEffect(() => {
    const frame = ref.current;
    function measure() {
      const more = {
        "to the left": frame.scrollLeft,
        "to the right": frame.scrollWidth - frame.clientWidth - frame.scrollLeft,
        above: frame.scrollTop,
        below: frame.scrollHeight - frame.clientHeight - frame.scrollTop,
      };
      setSides(
        Object.keys(more)
          .filter((side) => more[side] > 2)
          .join(" and "),
      );
    }
    const observer = new ResizeObserver(measure);
    for (const element of [frame, frame.firstElementChild]) observer.observe(element);
    frame.addEventListener("scroll", measure);
    return () => observer.disconnect();
  }, []);
  return sides;
}

export function useTitle(title) {
  useEffect(() => {
    document.title = `${title} · HyT Sweeps`;
  }, [title]);
}
