"""What the first screen of a view holds: the answer, the warnings, the chart and what can be chosen."""

import re
from dataclasses import dataclass

from hyt_core.results.answer import answer
from hyt_core.results.charts.chart import Chart
from hyt_core.results.charts.encoding import Axis, Encoding
from hyt_core.results.charts.figures import chart
from hyt_core.results.text.sections import optional_sections
from hyt_core.results.view import View
from hyt_core.tasks.metrics import Metric
from hyt_service.api.page.query import Asked, ChartKind

_KINDS_OF_WARNING = {
    "Not learned": "is no better than",
    "Barely learned": "never clearly beats",
    "Curvature switches the model off": "switches the residual branches off",
    "Winners at the end of a range": "end of a tuned range",
    "Less precise than asked": r"precision\.max_seeds",
    "Settings without effect": "has no effect|will be the same",
    "Scores": "rises with data|is below 0|does not return|on two scales|different targets",
    "The function": "^The function ",
    "Hardware": r"\bGPU|kernel|cohort",
    "How the data was read": "",
}


@dataclass(frozen=True, kw_only=True)
class Overview:
    metric: Metric
    metrics: list[Metric]
    token_counts: list[float]  # of all the curves
    axes: list[Axis]
    unit: str  # what they count, in words
    compare_by: str | None
    reference: str | None
    comparable: list[str]
    kind: ChartKind
    kinds: list[ChartKind]
    chart: Chart | None  # None while every curve is hidden
    curves: list[dict[str, object]]  # where each shown curve's trials are
    labels: list[str]  # of those curves
    answer: list[str]  # without the comparisons, which take longer
    warnings: dict[str, list[str]]
    sections: list[str]
    score: str | None  # the column of a table, if 1 minus it is fitted. A target is then a value of the column
    has_values: bool
    has_diverged: bool


def overview(asked: Asked) -> Overview:
    view = asked.view
    first_tab = "law" if view.table else None
    of_sweeps = ["trials", "about"] if view.sweeps else []
    return Overview(
        metric=view.metric,
        metrics=view.metrics.metrics,
        token_counts=asked.sizes,
        axes=Encoding(view.all_series, asked.colour, asked.line).axes(),
        unit=view.unit.plural,
        compare_by=view.compare_by,
        reference=view.reference,
        comparable=view.varying_axes,
        kind=asked.kind,
        kinds=asked.kinds,
        chart=chart(view, asked.kind, asked.look) if view.series else None,
        curves=[
            {"sweep": one.sweep.id, "variant": one.variant, "curvature": one.series.curvature} for one in view.shown
        ],
        labels=[one.label for one in view.series],
        answer=_first_answer(view),
        warnings=_grouped_warnings(view),
        sections=[*sorted(["exponents", *optional_sections(view)], key=lambda name: name != first_tab), *of_sweeps],
        score=view.all_series[0].score_name,
        has_values=any(point.n for one in view.series for point in one.curve.points),
        has_diverged=any(one.n_diverged for one in view.series),
    )


def _first_answer(view: View) -> list[str]:
    if not view.series:
        return []
    return view.answer if view.table and view.has_laws else answer(view.series, [], view.with_baseline)


def _grouped_warnings(view: View) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {kind: [] for kind in _KINDS_OF_WARNING}
    for sweep in view.sweeps:
        for warning in view.warnings(sweep):
            kind = next(kind for kind, pattern in _KINDS_OF_WARNING.items() if re.search(pattern, warning))
            groups[kind].append(view.about(sweep, warning))
    return {kind: warnings for kind, warnings in groups.items() if warnings}
