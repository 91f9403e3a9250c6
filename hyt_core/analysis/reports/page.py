"""Render a sweep's report as one HTML page."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from hyt_core.analysis.curves import Series
from hyt_core.analysis.documents import Fits
from hyt_core.analysis.reports import tables
from hyt_core.analysis.reports.latex import latex_table
from hyt_core.analysis.tuning import Choice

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
    series: Sequence[Series],
    document: Fits,
    choices: Sequence[Choice],
    figures: Mapping[str, bytes],
    methods: str,
    spec: Mapping[str, Any],
    provenance: Mapping[str, object],
    more: Sequence[tuple[str, Sequence[str], tables.Rows]] = (),
) -> str:
    """Return the page, with everything embedded. `figures` are SVG, by caption; `more` are further sections."""
    return _TEMPLATES.get_template("report.html.jinja").render(
        title=title,
        answer=document.answer,
        warnings=warnings,
        metric=series[0].metric.label,
        errors=tables.error_tables([one.curve for one in series]),
        fits=tables.fit_rows(document.fits, in_words=True),
        findings=tables.findings(document),
        local_exponents=tables.local_exponent_rows(document.fits),
        multipliers=tables.multiplier_rows(document.comparisons),
        winners=tables.winner_rows(choices),
        figures={caption: base64.b64encode(svg).decode() for caption, svg in figures.items()},
        more=more,
        methods=methods,
        latex=latex_table(series, document.comparisons),
        spec=json.dumps(spec, indent=2, ensure_ascii=False),
        provenance=[f"{name}: {value}" for name, value in provenance.items()],
    )
