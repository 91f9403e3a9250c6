// The list of sweeps.

import { json, keepFresh } from "./api.js";
import { badge, fill, h, progress, row, table, title, troubleSpot } from "./elements.js";

export async function listPage(signal) {
  const chosen = new Set();
  const trouble = troubleSpot();
  const body = h("section");
  const overlay = h("button", { disabled: true, title: "Tick two sweeps first" }, "Overlay");
  overlay.onclick = () => (location.hash = `#/overlay/${[...chosen].join("/")}`);

  function line(sweep) {
    const tick = h("input", { type: "checkbox", checked: chosen.has(sweep.id), ariaLabel: `Choose ${title(sweep)}` });
    tick.onchange = () => {
      chosen[tick.checked ? "add" : "delete"](sweep.id);
      overlay.disabled = chosen.size < 2;
    };
    const { data, task } = sweep.spec;
    const about = [data?.source, task?.kind].flat().filter(Boolean).join(", ");
    const created = new Date(sweep.created * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const link = h("a", { href: `#/sweeps/${sweep.id}` }, title(sweep));
    return [tick, link, about, badge(sweep.state), progress(sweep), sweep.created ? created : ""];
  }

  let shown;
  async function refresh() {
    const { sweeps } = await json("sweeps", { signal });
    if (shown === (shown = JSON.stringify(sweeps))) return;
    overlay.hidden = sweeps.length < 2;
    fill(body, sweeps.length ? table(["", "Sweep", "Data", "State", "Progress", "Created"], sweeps.map(line)) : empty());
  }

  await keepFresh(refresh, signal, trouble.show, 2500);
  const create = h("a", { className: "button primary", href: "#/new" }, "New sweep");
  return [row(h("h1", {}, "Sweeps"), h("span", { className: "push" }), overlay, create), trouble.element, body];
}

const empty = () =>
  h(
    "div",
    { className: "empty" },
    h("h2", {}, "No sweeps yet"),
    h("p", {}, "A sweep trains a model on more and more tokens, and fits how fast its test error falls."),
    h("p", {}, h("a", { href: "#/new" }, "Start with the demo"), ", which needs no data set."),
  );
