"""Draw a sweep's figures, and put them together as its HTML report."""

import dataclasses
from typing import get_args

from matplotlib.figure import Figure

from hyt_core.analysis.curves import Selection
from hyt_core.analysis.laws.widths import width_trends
from hyt_core.analysis.reports.canvas import Band, Look, Width, drawing, render
from hyt_core.analysis.reports.figures import curves_figure, epochs_figure
from hyt_core.analysis.reports.law_figures import law_figure, widths_figure
from hyt_core.analysis.reports.page import html_report
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.sweep.snapshot import PlotKind, Snapshot

_CAPTIONS: dict[PlotKind, str] = {
    "tokens": "{} against tokens",
    "epochs": "{} against epochs",
    "exponents": "Exponent against curvature",
    "differences": "Paired differences",
    "residuals": "Residuals of the fits",
    "widths": "Exponent against width",
}


def plot(
    sweep: Snapshot,
    selection: Selection,
    kind: PlotKind | None = None,
    *,
    band: Band = "interval",
    compare_by: str = "curvature",
    trial_id: str | None = None,
    width: Width = "page",
) -> Figure:
    """Draw a figure: by default against tokens, or against epochs if the sweep has just one token count."""
    if trial_id is not None and (kind := kind or "embeddings") != "embeddings":
        raise InputError("is used only by the figure of embeddings", "trial_id")
    kind = kind or sweep.default_plot(selection.metric)
    for name, value, known in (
        ("kind", kind, get_args(PlotKind)),
        ("band", band, get_args(Band)),
        ("width", width, get_args(Width)),
    ):
        if value not in known:
            raise InputError(f"{quoted(value)} is not known; {suggest(value, known)}", name)
    look = Look(title=sweep.status.name, band=band, width=width)
    if kind == "embeddings":
        return sweep.models.figure(trial_id, look)
    by_epoch = kind == "epochs" or selection.epoch is not None
    plotted = sweep.metrics.named(selection.metric or (sweep.metrics.default if by_epoch else sweep.metrics.headline))
    selection = dataclasses.replace(selection, metric=plotted.name)
    series = sweep.series(selection)
    if kind == "epochs" and not plotted.per_epoch:
        raise InputError(f"{plotted.name} is measured only at the end of a trial", "metric")
    with drawing:
        if kind == "epochs":
            return epochs_figure(sweep.histories(selection, plotted.name), plotted, look)
        if kind == "widths":
            return widths_figure(series, look)
        if kind in ("law", "isoflop", "law_residuals"):
            return law_figure(kind, sweep.law_runs(selection), look)
        return curves_figure(kind, series, look, compare_by)


def report(
    sweep: Snapshot,
    selection: Selection,
    *,
    band: Band = "interval",
    compare_by: str = "curvature",
) -> str:
    """Return one HTML page with the answer, the figures, the tables, the methods, the spec and the provenance."""
    chosen = sweep.metrics.named(selection.metric or (sweep.metrics.headline if selection.epoch is None else None))
    selection = dataclasses.replace(selection, metric=chosen.name)
    figures = {}
    for kind, caption in _CAPTIONS.items():
        if kind == "widths" and not width_trends(sweep.series(selection)):
            continue
        shown = sweep.metrics.named(None) if kind == "epochs" and not chosen.per_epoch else chosen
        figure = plot(sweep, dataclasses.replace(selection, metric=shown.name), kind, band=band, compare_by=compare_by)
        figures[caption.format(shown.label)] = render(figure, "svg")
    return html_report(
        title=sweep.status.name or f"Sweep {sweep.id}",
        warnings=[*filter(None, [sweep.status.error]), *sweep.status.warnings],
        series=sweep.series(selection),
        document=sweep.document(selection, compare_by),
        choices=sweep.choices(),
        figures=figures,
        methods=sweep.methods(chosen.name),
        spec=sweep.spec,
        provenance=sweep.provenance() | {name: value for name, value in vars(selection).items() if value},
    )
