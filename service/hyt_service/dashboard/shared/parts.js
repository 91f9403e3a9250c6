// Small components that several pages use. Strings always become text nodes, so users' text is never markup.

import { html, useEffect, useRef, useState } from "../vendor/htm-preact.js";
import { blob } from "./api.js";
import { useLoaded, useOverflow } from "./hooks.js";
import { Worded } from "./wording.js";
import { counted, duration, whole } from "./words.js";

export const Trouble = ({ error, children }) =>
  error
    ? html`<p class="notice error" role="alert"><${Worded} text=${error.message ?? error} /> ${children}</p>`
    : null;

/** A spec and its arms, each of which may have settings of its own. */
export const partsOf = (spec) => [spec, ...Object.values(spec.arms ?? {})].filter(Boolean);
export const isTuned = (spec) => partsOf(spec).some((part) => Object.keys(part.tune ?? {}).length > 0);

/** A sweep whose trials all ran has `succeeded`, even if they diverged. That is no good news, so it is not green. */
export function State({ sweep: { state, trials, spec } }) {
  if (state !== "succeeded" || !trials.diverged) return html`<span class="state ${state}">${state}</span>`;
  const diverged = isTuned(spec)
    ? `${counted(trials.diverged, "candidate")} diverged`
    : `${whole(trials.diverged)} diverged`;
  return trials.ok
    ? html`<span class="state interrupted">finished, ${diverged}</span>`
    : html`<span class="state failed">every trial diverged</span>`;
}

export function Progress({ sweep: { trials, seconds_left, waiting_for, activity, state } }) {
  const done = trials.ok + trials.diverged;
  const kinds = [state !== "succeeded" && "diverged", "failed", "reused"].filter((kind) => trials[kind]);
  const parts = [
    `${whole(done)} of ${counted(trials.total, "trial")}`,
    ...kinds.map((k) => `${whole(trials[k])} ${k}`),
  ];
  if (waiting_for) parts.push(`waiting for ${waiting_for}`);
  else if (activity) parts.push(activity.what);
  else if (seconds_left != null) parts.push(`about ${duration(seconds_left)} left`);
  const bar = html`<progress max=${trials.total} value=${done} aria-label="Trials finished" />`;
  const inner =
    activity?.total > 0 && html`<progress max=${activity.total} value=${activity.done} aria-label=${activity.what} />`;
  return html`<span class="progress">${done < trials.total && bar} ${parts.join(", ")} ${inner}</span>`;
}

/** `options` are [value, label] pairs. */
export const Choice = ({ label, value, options, onChoose }) => html`
  <label class="choice">
    <span>${label}</span>
    <select aria-label=${label} onChange=${(event) => onChoose(event.target.value)}>
      ${options.map(([one, name]) => html`<option key=${one} value=${one} selected=${String(one) === String(value)}>${name}</option>`)}
    </select>
  </label>`;

/** Its frame can take the focus, so that a wide table scrolls by keyboard too. It says when there is more to see. */
export function Table({ header, rows, label, rowClass = () => "" }) {
  const frame = useRef(null);
  const sides = useOverflow(frame);
  return html`
    <div class="table">
      <div ref=${frame} class="scrolls" tabindex="0" role="group" aria-label=${label}>
        <table>
          <thead><tr>${header.map((cell) => html`<th scope="col">${cell}</th>`)}</tr></thead>
          <tbody>
            ${rows.map((cells, i) => html`<tr class=${rowClass(i)}>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}
          </tbody>
        </table>
      </div>
      ${sides && html`<small class="more">Scroll for more ${sides}.</small>`}
    </div>`;
}

/** The start of a file, with a picker over each column. */
export const FirstRows = ({ preview: { columns, rows, more_columns }, picker }) => html`
  <${Table} label="First rows" header=${columns.map(picker)} rows=${rows} />
  ${more_columns > 0 && html`<small>${counted(more_columns, "more column")} of the file cannot be shown.</small>`}`;

/** Its content is made only once it is opened. */
export function Folded({ summary, children, startsOpen = false }) {
  const [isOpen, setOpen] = useState(startsOpen);
  return html`
    <details open=${isOpen} onToggle=${(event) => setOpen(event.target.open)}>
      <summary>${summary}</summary>
      ${isOpen && children}
    </details>`;
}

/** An image from the service, which an img could not ask for with the token. */
export function Picture({ path, version, alt }) {
  const { current, error } = useLoaded(path, version, blob);
  const [source, setSource] = useState(null);
  useEffect(() => {
    const url = current ? URL.createObjectURL(current) : null;
    setSource(url);
    return () => url && URL.revokeObjectURL(url);
  }, [current]);
  if (error) return html`<${Trouble} error=${error} />`;
  return source ? html`<img src=${source} alt=${alt} />` : html`<p class="quiet">Drawing…</p>`;
}
