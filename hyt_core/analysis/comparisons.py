"""Paired comparisons of curves along one axis. Seeds pair the runs, which roughly halves the intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyt_core.analysis.curves import Series, left_out_runs
from hyt_core.analysis.formatting import axis_label, listed
from hyt_core.analysis.sentences import Pair, difference_sentences, multiplier_sentences
from hyt_core.analysis.stats.differences import Difference, adjust, jackknife, paired
from hyt_core.analysis.stats.multiplier import DataSaved, LevelMultiplier, Multiplier, data_multiplier
from hyt_core.analysis.stats.power_law import PowerLaw
from hyt_core.analysis.stats.sample import Floats, Sample, checked_arrays, complete_sample
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.tasks.metrics import Metric

UNTUNED = (
    "This comparison is untuned: each curve was trained at one setting, so a difference may be that setting's. "
    "Put the learning rate, the decay and the initial scale under tune."
)


@dataclass(frozen=True, kw_only=True)
class PairedPoint:
    tokens: float
    rmse: Difference


@dataclass(kw_only=True)
class Comparison:
    axis: str
    value: Any
    reference: Any  # the axis' smallest value, or for text its first
    curvature: float | None
    vary: dict[str, Any]
    metric: str
    label: str
    n_seeds: int
    data_multiplier: Multiplier | None  # how many times more data the reference needs for the same error
    data_multiplier_by_level: list[LevelMultiplier]
    log_data_multiplier: Difference | None  # its natural logarithm, with the test of whether it differs from 1
    rmse: Difference  # of the metric, whichever it is, averaged over the token counts
    exponent: Difference | None  # of the average slopes
    alpha: Difference | None  # only where both curves follow a law, with bounded intervals for α
    points: list[PairedPoint]
    tuned: bool | None  # None if that is not known
    short_summary: str = ""  # the multiplier and the difference at the largest t
    summary: str = ""  # that, and all the rest
    notes: list[str] = field(default_factory=list)


def compare_curves(tokens: ArrayLike, reference: ArrayLike, other: ArrayLike) -> Comparison:
    """Compare two learning curves, each [seeds, len(tokens)] and paired by row, with NaN for a missing run.

    `data_multiplier` is how many times more data `reference` needs to reach the error of `other`.
    """
    metric = Metric(name="error", label="Error", noun="error")
    series = []
    for name, given in (("reference", reference), ("other", other)):
        t, values = checked_arrays(tokens, given, name)
        seeds = list(range(len(values)))
        series.append(Series(curvature=None, vary={"curve": name}, metric=metric, tokens=t, seeds=seeds, values=values))
    rows = len(series[0].seeds)
    if rows != len(series[1].seeds):
        raise InputError(f"must have a row for each of the reference's {rows} seeds, since rows are pairs", "other")
    found = compare(series, "curve")
    if not found:
        raise InputError("no seed has a value in both curves at any t")
    return found[0]


def compare(series: Sequence[Series], axis: str = "curvature") -> list[Comparison]:
    """Compare each series with the first value of `axis`, among those that agree on every other axis."""
    found = list(filter(None, (_compared(*pair, axis) for pair in _pairs(series, axis))))
    comparisons = [comparison for comparison, _, _ in found]
    adjust([saved.log_ratio for _, saved, _ in found])
    adjust([comparison.rmse for comparison in comparisons])
    adjust([comparison.exponent for comparison in comparisons])
    adjust([comparison.alpha for comparison in comparisons])
    adjust([point.rmse for comparison in comparisons for point in comparison.points])
    for comparison, saved, pair in found:
        by_tokens = {point.tokens: point.rmse for point in comparison.points}
        multiplier, *by_level = multiplier_sentences(saved, pair)
        at_the_end, *others = difference_sentences(by_tokens, comparison.rmse, comparison.exponent, pair)
        lead = f"{comparison.label}{', untuned' if comparison.tuned is False else ''}:"
        comparison.short_summary = " ".join([lead, multiplier, *by_level, at_the_end])
        comparison.summary = " ".join([comparison.short_summary, *others])
    return comparisons


def left_out(series: Sequence[Series], axis: str = "curvature") -> list[str]:
    """Name each curve with results that `compare` cannot use, and say why."""
    varying = [name for name in _place(series[0]) if len({repr(_place(one)[name]) for one in series}) > 1]
    if axis not in varying:
        hint = f"Nothing is compared along {axis}. The curves differ in {listed(varying)}: use --compare-by."
        return [hint] if varying else []
    notes = [f"{one.label} is not compared: every run diverged." for one in series if one.diverged_throughout]
    notes += [f"{one.label} is not compared: it has no finite value." for one in series if one.is_blank]
    pairs = _pairs(series, axis)
    for one, reference in pairs:
        if one.sample.values.size and _paired_samples(one, reference) is None:
            notes.append(f"{one.label} is not compared: it shares no seed and t with {reference.label}.")
    partnered = {one for pair in pairs for one in pair}
    alone = (one for one in series if one not in partnered and not (one.diverged_throughout or one.is_blank))
    return notes + [f"{one.label} is not compared: no usable curve differs from it in {axis} alone." for one in alone]


def _pairs(series: Sequence[Series], axis: str) -> list[tuple[Series, Series]]:
    axes = ["curvature", *(series[0].vary if series else ())]
    if axis not in axes:
        raise InputError(f"{quoted(axis)} is not an axis of these curves; {suggest(axis, axes)}", "compare_by")
    usable = [one for one in series if not (one.diverged_throughout or one.is_blank)]
    rest = {one: repr([value for name, value in _place(one).items() if name != axis]) for one in usable}
    is_numeric = all(isinstance(_place(one)[axis], int | float) for one in usable)
    references: dict[str, Series] = {}
    for one in sorted(usable, key=lambda one: _place(one)[axis]) if is_numeric else usable:
        references.setdefault(rest[one], one)
    return [(one, references[rest[one]]) for one in usable if references[rest[one]] is not one]


def _place(one: Series) -> dict[str, Any]:
    return {"curvature": one.curvature, **one.vary}


def _name(one: Series, axis: str) -> str:
    return axis_label(axis, _place(one)[axis])


def _paired_samples(one: Series, reference: Series) -> tuple[Sample, Sample] | None:
    """Return both curves on the largest grid of seeds and token counts that they share."""
    tokens = np.intersect1d(one.tokens, reference.tokens)
    seeds = [seed for seed in one.seeds if seed in reference.seeds]

    def shared(which: Series, tokens: Floats, seeds: list[Any]) -> Floats:
        return which.values[[which.seeds.index(seed) for seed in seeds]][:, np.searchsorted(which.tokens, tokens)]

    if not (len(tokens) and seeds):
        return None
    present = (shared(one, tokens, seeds) > 0) & (shared(reference, tokens, seeds) > 0)
    grid = complete_sample(tokens, np.where(present, 1.0, np.nan), seeds)
    ours, theirs = (
        Sample(grid.tokens, shared(s, grid.tokens, grid.seeds), grid.seeds, grid.notes) for s in (one, reference)
    )
    return (ours, theirs) if grid.values.size else None


@np.errstate(all="ignore")
def _compared(one: Series, reference: Series, axis: str) -> tuple[Comparison, DataSaved, Pair] | None:
    samples = _paired_samples(one, reference)
    if samples is None:
        return None
    ours, theirs = samples
    gaps = ours.values - theirs.values
    fits = (one.curve.fit, reference.curve.fit)
    saved = data_multiplier(theirs, ours)
    laws = all(fit.verdict != "poor_fit" for fit in fits)
    has_alpha = laws and all(fit.alpha_bounded for fit in fits) and len(ours.tokens) > 3 and len(gaps) > 1
    pair = Pair(ours=_name(one, axis), theirs=_name(reference, axis), metric=one.metric, both_follow_laws=laws)
    tuned = None if one.tuned is None or reference.tuned is None else bool(one.tuned or reference.tuned)
    by_tokens = zip(ours.tokens, gaps.T, theirs.values.mean(0), strict=True)
    diverged = one.n_diverged + reference.n_diverged
    comparison = Comparison(
        axis=axis,
        value=_place(one)[axis],
        reference=_place(reference)[axis],
        curvature=one.curvature,
        vary=one.vary,
        metric=one.metric.name,
        label=f"{one.label} against {pair.theirs}",
        n_seeds=len(gaps),
        data_multiplier=saved.overall,
        data_multiplier_by_level=saved.by_level,
        log_data_multiplier=saved.log_ratio,
        rmse=paired(gaps.mean(1), float(theirs.values.mean())),
        exponent=paired(ours.slopes() - theirs.slopes()) if len(ours.tokens) > 1 else None,
        alpha=_alpha_gap(ours, theirs) if has_alpha else None,
        points=[PairedPoint(tokens=float(t), rmse=paired(gap, level)) for t, gap, level in by_tokens],
        tuned=tuned,
        notes=[*ours.notes, f"{left_out_runs(diverged)}."] if diverged else list(ours.notes),
    )
    return comparison, saved, pair


def _alpha_gap(ours: Sample, theirs: Sample) -> Difference:
    def gap(without: Any) -> Floats:
        first, second = (PowerLaw(s.x, np.delete(s.values, without, 0)).alpha for s in (ours, theirs))
        return np.array([first - second])

    return jackknife(gap, len(ours.values))[0]
