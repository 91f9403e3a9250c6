"""A view as blocks of sentences and tables. The dashboard, the report and the terminal only lay them out."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import reference_note
from hyt_core.analysis.formatting import as_count, as_factor, with_interval
from hyt_core.analysis.laws.widths import width_trends
from hyt_core.analysis.stats.differences import Difference
from hyt_core.results.charts.laws import MOST_LAWS_DRAWN
from hyt_core.results.text import law_tables, tables
from hyt_core.results.text.methods import methods_paragraph
from hyt_core.results.text.tables import Rows
from hyt_core.results.view import View
from hyt_core.settings import InputError

_TWO_RATES = (
    "The exponent is minus the slope of log error on log t. α is the rate of a power law above a floor, and is given "
    "only where the data pin it down."
)
_TRUSTED = ("identified", "not_identifiable", "exponent_only")


@dataclass(frozen=True, kw_only=True)
class Block:
    heading: str = ""
    sentences: list[str] = field(default_factory=list)
    rows: Rows = field(default_factory=list)  # the first is the header
    doubted: list[bool] = field(default_factory=list)  # for each row under the header
    curves: bool = False  # whether each row begins with a curve's label
    figures: list[str] = field(default_factory=list)  # their kinds
    is_folded: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.sentences or self.figures or len(self.rows) > 1)


def _answer(view: View) -> list[Block]:
    return [Block(sentences=[*view.target_answer, *view.answer])]


def errors(view: View) -> list[Block]:
    heading = f"{view.metric.label}: means over seeds [95%]"
    return [Block(heading=heading, rows=rows) for rows in tables.error_tables([one.curve for one in view.series])]


def _exponents(view: View) -> list[Block]:
    series = view.series
    fits = [one.curve.fit for one in series]
    rows = tables.fit_rows(fits, view.metric, in_words=True)
    rows[0][1] = f"Exponent of {view.metric.as_error.label} [95%]"
    said = [
        " ".join(filter(None, [f"{one.label}:", fit.summary, fit.advice, *fit.notes]))
        for one, fit in zip(series, fits, strict=True)
        if len(one.tokens)  # one that has no result yet needs no advice
    ]
    return [
        Block(rows=rows, doubted=[fit.verdict not in _TRUSTED for fit in fits], curves=True),
        Block(sentences=[_TWO_RATES, *filter(None, [reference_note(fits)])]),
        Block(heading="What each fit means", sentences=said, is_folded=len(said) > 4),
        Block(heading="Local exponents", rows=tables.local_exponent_rows(fits), is_folded=True),
        widths(view),
    ]


def widths(view: View) -> Block:
    trends = width_trends(view.series)
    return Block(
        heading="The exponent against the width d",
        sentences=[f"{trend.label}: {trend.summary}" for trend in trends],
        rows=law_tables.width_rows(trends),
        figures=["widths"] if trends else [],
        is_folded=True,
    )


def _comparisons(view: View) -> list[Block]:
    found = view.document.comparisons
    header = ["Comparison", "The reference needs this much data [95%]", "Verdict", "Difference at the largest t [95%]"]
    has_bends = any(one.curve.fit.verdict == "poor_fit" for one in view.series)
    slope = "average slope" if has_bends else "exponent"
    rows = [[*header, f"Difference in {slope} [95%]", "Paired seeds"], *map(_compared, found)]
    said = [" ".join([one.summary, *one.notes]) for one in found]
    return [
        Block(rows=tables.without_empty_columns(rows, keep=2), sentences=view.document.comparison_notes),
        costs(view),
        Block(heading="What each comparison means", sentences=said, is_folded=len(said) > 4),
        Block(heading="Data multipliers by level", rows=tables.multiplier_rows(found), is_folded=True),
    ]


def costs(view: View) -> Block:
    def written(number: float | None, form: str) -> str:
        return "–" if number is None else format(number, form)

    rows = [["Curve", view.unit.heading, "Parameters", "Outside the embeddings", "Training FLOPs", "Seconds"]]
    for one in view.document.costs:
        sizes = [written(count, ",.0f") for count in (one.parameters, one.parameters_non_embedding)]
        work = [written(one.train_flops, ".2e"), written(one.train_seconds, ",.1f")]
        rows.append([one.label, as_count(one.tokens), *sizes, *work])
    return Block(heading="What one trial took", rows=rows)


def _compared(one: Comparison) -> list[str]:
    def interval(gap: Difference | None) -> str:
        return with_interval(gap.estimate, gap.low, gap.high) if gap else "–"

    saved = one.data_multiplier
    multiplier = as_factor(saved.estimate, saved.low, saved.high) if saved else "–"
    gaps = [interval(one.points[-1].rmse), interval(one.exponent)]
    return [one.label, multiplier, one.verdict.replace("_", " "), *gaps, str(one.n_seeds)]


def forecast(view: View) -> list[Block]:
    metric, found = view.metric, view.forecasts
    rows = [["Curve", view.unit.heading, f"Forecast of {metric.label} [95%]"]]
    for one in found:
        rows += [[one.label, as_count(p.tokens), with_interval(p.value, p.low, p.high)] for p in one.points]
    needed = [f"{one.label}: {one.tokens_needed.summary}" for one in found if one.tokens_needed]
    doubts = [f"{one.label}: {doubt}" for one in found for doubt in (*filter(None, [one.note]), *one.warnings)]
    target = metric.with_unit(f"{view.target or 0:g}")
    return [
        Block(rows=rows),
        Block(heading=f"To reach {target}", sentences=needed),
        Block(heading="Take care", sentences=doubts),
    ]


def _tuning(view: View) -> list[Block]:
    found = view.choices()
    how = "Each winner is chosen on validation, and no test score takes part." if found else "No cell has a winner yet."
    return [Block(sentences=[how], rows=tables.winner_rows(found))]


def laws(view: View) -> list[Block]:
    blocks = []
    for law in view.laws.laws:
        blocks.append(Block(heading=law.label, sentences=[law.summary, *law_tables.law_sentences(law)]))
        blocks += [Block(heading=name, rows=rows, is_folded=True) for name, rows in law_tables.law_tables(law).items()]
    return blocks


def _laws_with_figures(view: View) -> list[Block]:
    try:
        found = view.laws.laws
    except InputError as error:
        return [Block(sentences=[f"There is no joint law: {error.reason}."])]
    if not found:
        return [Block(sentences=["The curves that are shown have no finished trials of several sizes."])]
    if len(found) > MOST_LAWS_DRAWN:
        return [Block(sentences=[f"Show at most {MOST_LAWS_DRAWN} of these laws to see their figures."]), *laws(view)]
    can_be_drawn = {
        "law": True,
        "isoflop": any(law.allocations for law in found),
        "law_residuals": any(law.rms_residual for law in found),
    }
    return [*laws(view), Block(figures=[kind for kind, is_drawn in can_be_drawn.items() if is_drawn])]


def _about(view: View) -> list[Block]:
    return [
        Block(
            heading=f"Methods of {view.name(sweep)}",
            sentences=[methods_paragraph(sweep, view.metric.name), f"Its Parquet: {sweep.status.results}"],
        )
        for sweep in view.sweeps
    ]


_SECTIONS: dict[str, Callable[[View], list[Block]]] = {
    "answer": _answer,
    "exponents": _exponents,
    "comparisons": _comparisons,
    "forecast": forecast,
    "tuning": _tuning,
    "law": _laws_with_figures,
    "about": _about,
}


def section(name: str, view: View) -> list[Block]:
    return [block for block in _SECTIONS[name](view) if not block.is_empty]


def optional_sections(view: View) -> list[str]:
    """List the sections that apply to some views, and do to this one."""
    applies = {
        "comparisons": bool(view.varying_axes),
        "forecast": view.most_sizes > 2 and not (view.table and view.has_laws),
        "tuning": any(one.tuned for one in view.series),
        "law": view.has_laws,
    }
    return [name for name, does_apply in applies.items() if does_apply]
