"""What the first screen of a view holds: the answer, the warnings, the chart and what can be chosen."""

import re
from dataclasses import dataclass

from hyt_core.analysis.answer import answer
from hyt_core.analysis.charts.chart import Chart
from hyt_core.analysis.charts.encoding import Axis
from hyt_core.analysis.charts.kinds import ChartKind
from hyt_core.sweep.view import View, sweep_names
from hyt_core.tasks.metrics import Metric
from hyt_service.api.page.query import Asked

_KINDS_OF_WARNING = {
    "Not learned": "is no better than",
    "Barely learned": "never clearly beats",
    "Curvature switches the model off": "switches the residual branches off",
    "Winners at the end of a range": "end of a tuned range",
    "Less precise than asked": r"precision\.max_seeds",
    "Hardware": r"\bGPU|kernel|cohort",
    "How the data was read": "",
}


@dataclass(frozen=True, kw_only=True)
class Overview:
    metric: Metric
    metrics: list[Metric]
    token_counts: list[int]  # of all the sweeps
    axes: list[Axis]
    compare_by: str
    comparable: list[str]
    kind: ChartKind
    kinds: list[ChartKind]
    chart: Chart | None  # None while every curve is hidden
    curves: list[dict[str, object]]  # where each shown curve's trials are
    answer: list[str]  # without the comparisons, which take longer
    warnings: dict[str, list[str]]
    sections: list[str]
    has_values: bool
    has_diverged: bool


def overview(asked: Asked) -> Overview:
    view = asked.view
    optional = {
        "comparisons": bool(view.varying_axes),
        "forecast": "residuals" in asked.kinds,
        "tuning": any(one.tuned for one in view.series),
        "law": any(sweep.varies_the_size for sweep in view.sweeps),
    }
    return Overview(
        metric=view.metric,
        metrics=view.metrics,
        token_counts=sorted({tokens for member in view.every for tokens in member.token_counts}),
        axes=asked.encoding.axes(),
        compare_by=asked.compared_axis,
        comparable=view.varying_axes,
        kind=asked.kind,
        kinds=asked.kinds,
        chart=asked.drawn() if view.shown else None,
        curves=[
            {"sweep": one.sweep.id, "variant": one.variant, "curvature": one.series.curvature} for one in view.shown
        ],
        answer=answer(view.series, [], view.with_baseline) if view.shown else [],
        warnings=grouped_warnings(view),
        sections=["exponents", *(name for name, is_offered in optional.items() if is_offered), "trials", "about"],
        has_values=any(point.n for one in view.series for point in one.curve.points),
        has_diverged=any(one.n_diverged for one in view.series),
    )


def grouped_warnings(view: View) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {kind: [] for kind in _KINDS_OF_WARNING}
    for sweep, name in zip(view.sweeps, sweep_names(view.sweeps), strict=True):
        for warning in view.warnings(sweep):
            kind = next(kind for kind, pattern in _KINDS_OF_WARNING.items() if re.search(pattern, warning))
            groups[kind].append(f"{name}: {warning}" if len(view.sweeps) > 1 else warning)
    return {kind: warnings for kind, warnings in groups.items() if warnings}
