// Several sweeps on one chart.

import { json, keepFresh } from "./api.js";
import { curveChart, fitsTable } from "./curves.js";
import { fill, h, row, title, troubleSpot } from "./elements.js";

export async function overlayPage(signal, ...ids) {
  const sweeps = await Promise.all(ids.map((id) => json(`sweeps/${id}`, { signal })));
  const alike = new Set(sweeps.map(title)).size < sweeps.length;
  const name = (sweep) => (alike ? `${title(sweep)} (${sweep.id.slice(0, 6)})` : title(sweep));
  const trouble = troubleSpot();
  const fits = h("section");
  const offers = await Promise.all(ids.map((id) => json(`sweeps/${id}/metrics`, { signal })));
  const chart = curveChart(offers, signal, () => refresh().catch(trouble.show));

  let shown;
  async function refresh() {
    const each = await Promise.all(ids.map((id) => json(`sweeps/${id}/curves?metric=${chart.metric()}`, { signal })));
    if (shown === (shown = JSON.stringify(each))) return;
    const curves = each.flatMap((found, i) =>
      found.curves.map((curve) => ({ ...curve, label: `${name(sweeps[i])}, ${curve.label}`, vary: [i, curve.vary] })),
    );
    chart.show({ curves, reference: each.flatMap((found) => found.reference) });
    fill(fits, fitsTable(curves));
  }

  await keepFresh(refresh, signal, trouble.show, 5000);
  const links = sweeps.map((sweep) => h("a", { href: `#/sweeps/${sweep.id}` }, name(sweep)));
  return [row(h("h1", {}, "Overlay"), links), trouble.element, h("section", {}, chart.controls, chart.element), fits];
}
