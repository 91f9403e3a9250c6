"""Render a sweep's report as one HTML page."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import Curve
from hyt_core.analysis.reports.tables import findings, fit_rows, latex_table, reference_note
from hyt_core.analysis.stats.fit import with_interval

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hyt_core.analysis.reports", "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def html_report(
    *,
    title: str,
    warnings: Sequence[str],
    curves: Sequence[Curve],
    comparisons: Sequence[Comparison],
    figures: Mapping[str, bytes],
    spec: Mapping[str, Any],
    provenance: Mapping[str, object],
) -> str:
    """Return the page, with everything embedded. `figures` are SVG, by caption."""
    fits = [curve.fit for curve in curves]
    points: list[list[object]] = [["Curve", "Tokens", "Seeds", "Mean [95%]", "Diverged", "Missing"]]
    for curve in curves:
        for p in curve.points:
            points.append(
                [curve.label, f"{p.tokens:,}", p.n, with_interval(p.mean, p.low, p.high), p.diverged, p.missing]
            )
    return _TEMPLATES.get_template("report.html.jinja").render(
        title=title,
        warnings=warnings,
        fits=fit_rows(fits),
        findings=[*findings(fits, comparisons), *filter(None, [reference_note(fits)])],
        figures={caption: base64.b64encode(svg).decode() for caption, svg in figures.items()},
        points=points,
        latex=latex_table(fits),
        spec=json.dumps(spec, indent=2, ensure_ascii=False),
        provenance=[f"{name}: {value}" for name, value in provenance.items()],
    )
