"""The sections under the chart. The server writes every number, so the page only lays them out."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hyt_core.analysis.comparisons import Comparison
from hyt_core.analysis.curves import reference_note
from hyt_core.analysis.formatting import as_count, as_factor, with_interval
from hyt_core.analysis.laws.documents import LawQuestions, laws_document
from hyt_core.analysis.laws.widths import width_trends
from hyt_core.analysis.reports import law_tables, tables
from hyt_core.analysis.reports.law_figures import MOST_LAWS_DRAWN
from hyt_core.analysis.reports.tables import Rows
from hyt_core.analysis.stats.differences import Difference
from hyt_core.sweep.view import sweep_names
from hyt_service.api.page.query import Asked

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
    figures: list[str] = field(default_factory=list)  # kinds that the page is to fetch
    is_folded: bool = False


def _answer(asked: Asked) -> list[Block]:
    return [Block(sentences=asked.document.answer)]


def _exponents(asked: Asked) -> list[Block]:
    series = asked.view.series
    fits = [one.curve.fit for one in series]
    rows = tables.fit_rows(fits, in_words=True)
    rows[0][1] = f"Exponent of {asked.view.metric.label} [95%]"
    said = [
        " ".join(filter(None, [f"{one.label}:", fit.summary, fit.advice, *fit.notes]))
        for one, fit in zip(series, fits, strict=True)
        if len(one.tokens)  # one that has no result yet needs no advice
    ]
    blocks = [
        Block(rows=rows, doubted=[fit.verdict not in _TRUSTED for fit in fits], curves=True),
        Block(sentences=[_TWO_RATES, *filter(None, [reference_note(fits)])]),
        Block(heading="What each fit means", sentences=said, is_folded=len(said) > 4),
        Block(heading="Local exponents", rows=tables.local_exponent_rows(fits), is_folded=True),
    ]
    if trends := width_trends(series):
        sentences, rows = [f"{trend.label}: {trend.summary}" for trend in trends], law_tables.width_rows(trends)
        blocks.append(
            Block(
                heading="The exponent against the width d",
                sentences=sentences,
                rows=rows,
                figures=["widths"],
                is_folded=True,
            )
        )
    return blocks


def _comparisons(asked: Asked) -> list[Block]:
    found = asked.document.comparisons
    header = ["Comparison", "The reference needs this much data [95%]", "Difference at the largest t [95%]"]
    has_bends = any(one.curve.fit.verdict == "poor_fit" for one in asked.view.series)
    slope = "average slope" if has_bends else "exponent"
    rows = [[*header, f"Difference in {slope} [95%]", "Paired seeds"], *map(_compared, found)]
    said = [" ".join([one.summary, *one.notes]) for one in found]
    return [
        Block(rows=tables.without_empty_columns(rows, keep=2), sentences=asked.document.comparison_notes),
        Block(heading="What each comparison means", sentences=said, is_folded=len(said) > 4),
        Block(heading="Data multipliers by level", rows=tables.multiplier_rows(found), is_folded=True),
    ]


def _compared(one: Comparison) -> list[str]:
    def interval(gap: Difference | None) -> str:
        return with_interval(gap.estimate, gap.low, gap.high) if gap else "–"

    saved = one.data_multiplier
    multiplier = as_factor(saved.estimate, saved.low, saved.high) if saved else "–"
    return [one.label, multiplier, interval(one.points[-1].rmse), interval(one.exponent), str(one.n_seeds)]


def _forecast(asked: Asked) -> list[Block]:
    metric, found = asked.view.metric, asked.forecasts
    rows = [["Curve", "Tokens", f"Forecast of {metric.label} [95%]"]]
    for one in found if asked.at else ():
        rows += [[one.label, as_count(p.tokens), with_interval(p.value, p.low, p.high)] for p in one.points]
    needed = [f"{one.label}: {one.tokens_needed.summary}" for one in found if one.tokens_needed]
    doubts = [f"{one.label}: {doubt}" for one in found for doubt in (*filter(None, [one.note]), *one.warnings)]
    target = metric.with_unit(f"{asked.target or 0:g}")
    return [
        Block(rows=rows),
        Block(heading=f"To reach {target}", sentences=needed),
        Block(heading="Take care", sentences=doubts),
    ]


def _tuning(asked: Asked) -> list[Block]:
    found = asked.view.choices()
    how = "Each winner is chosen on validation, and no test score takes part." if found else "No cell has a winner yet."
    return [Block(sentences=[how], rows=tables.winner_rows(found))]


def _law(asked: Asked) -> list[Block]:
    laws = laws_document(asked.view.law_runs(), LawQuestions()).laws
    if not laws:
        return [Block(sentences=["The curves that are shown have no finished trials of several sizes."])]
    blocks = []
    for law in laws:
        blocks.append(Block(heading=law.label, sentences=[law.summary, *law_tables.law_sentences(law)]))
        blocks += [Block(heading=name, rows=rows, is_folded=True) for name, rows in law_tables.law_tables(law).items()]
    if len(laws) > MOST_LAWS_DRAWN:
        return [Block(sentences=[f"Show at most {MOST_LAWS_DRAWN} of these laws to see their figures."]), *blocks]
    more = ["isoflop"] * any(law.allocations for law in laws)
    more += ["law_residuals"] * any(law.rms_residual for law in laws)
    return [*blocks, Block(figures=["law", *more])]


def _about(asked: Asked) -> list[Block]:
    view = asked.view
    return [
        Block(
            heading=f"Methods of {name}",
            sentences=[sweep.methods(view.metric.name), f"Its Parquet: {sweep.status.results}"],
        )
        for sweep, name in zip(view.sweeps, sweep_names(view.sweeps), strict=True)
    ]


_SECTIONS: dict[str, Callable[[Asked], list[Block]]] = {
    "answer": _answer,
    "exponents": _exponents,
    "comparisons": _comparisons,
    "forecast": _forecast,
    "tuning": _tuning,
    "law": _law,
    "about": _about,
}


def section(name: str, asked: Asked) -> list[Block]:
    asked.check_not_empty()
    return [block for block in _SECTIONS[name](asked) if block.sentences or block.figures or len(block.rows) > 1]
