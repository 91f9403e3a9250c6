"""Make any kind of chart or figure from a view."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, get_args

from matplotlib.figure import Figure

from hyt_core.models.registry import model_kind
from hyt_core.results.charts import exponents
from hyt_core.results.charts.chart import Band, Chart, Look, Width
from hyt_core.results.charts.curves import CurveCharts
from hyt_core.results.charts.drawing import draw_chart, drawing
from hyt_core.results.charts.embeddings import embeddings_figure
from hyt_core.results.charts.fonts import with_fonts, without_glyph_warnings
from hyt_core.results.charts.laws import LawKind, law_chart
from hyt_core.results.view import View
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest

FigureKind = Literal[
    "tokens", "epochs", "local", "exponents", "differences", "residuals", "embeddings", "widths", LawKind
]


def chart(view: View, kind: FigureKind, look: Look) -> Chart:
    if kind in ("law", "isoflop", "law_residuals"):
        return law_chart(view, kind).framed()
    if kind == "epochs":
        view = replace(view, is_for_reading=False)  # the headline metric may have no history
    curves = CurveCharts(view, look)
    makers: dict[str, Callable[[], Chart]] = {
        "tokens": curves.against_tokens,
        "epochs": curves.against_epochs,
        "local": curves.local_exponents,
        "differences": curves.differences,
        "residuals": curves.residuals,
        "exponents": lambda: exponents.against_curvature(view),
        "widths": lambda: exponents.against_width(view),
    }
    return makers[kind]().framed()


def figure(view: View, kind: FigureKind | None, look: Look, trial_id: str | None = None) -> Figure:
    """Draw a chart, or a trial's embeddings."""
    kind = kind or default_kind(view, trial_id)
    for name, value, known in (("kind", kind, FigureKind), ("band", look.band, Band), ("width", look.width, Width)):
        if value not in get_args(known):
            raise InputError(f"{quoted(value)} is not known; {suggest(value, get_args(known))}", name)
    title = view.title if len(view.sweeps) > 1 or any(sweep.status.name for sweep in view.sweeps) else None
    if kind == "embeddings":
        embeddings = view.sweeps[0].models.embeddings(trial_id)
        with drawing, without_glyph_warnings():
            return with_fonts(embeddings_figure(*embeddings, title, look.width))
    if trial_id is not None:
        raise InputError("is used only by the figure of embeddings", "trial_id")
    framed = chart(view, kind, look)
    with drawing, without_glyph_warnings():
        return with_fonts(draw_chart(framed, title, look.width))


def default_kind(view: View, trial_id: str | None = None) -> FigureKind:
    """Plot against tokens, unless there is one token count and the metric has a history."""
    if trial_id is not None:
        return "embeddings"
    if view.table:
        return "law" if view.has_laws else "tokens"
    has_one_t = all(len(variant.token_counts) == 1 for sweep in view.sweeps for variant in sweep.variants)
    return "epochs" if has_one_t and has_epochs(replace(view, is_for_reading=False)) else "tokens"


def has_epochs(view: View) -> bool:
    """Tell whether the metric has a history that is worth drawing."""
    return view.metric.per_epoch and any(one.settings and model_kind(one.settings).has_epochs for one in view.series)
