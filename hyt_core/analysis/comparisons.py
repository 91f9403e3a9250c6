"""Paired comparisons of curves. Seeds pair the runs, which roughly halves the intervals.

- Along an axis, each curve is compared with the first of those that agree with it on every other axis.
- Along `arm`, it is compared with the first curve that has the same data and task.
- Where no two curves of a table differ in the axis alone, each is compared with the nearest, with a note.
- With a `reference`, every curve is compared with that one.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hyt_core.analysis.caveats import on_shared_runs, tuning_doubts, unless_trivial, unlike_data
from hyt_core.analysis.curves import Series, left_out_runs
from hyt_core.analysis.diagnostics import is_barely_learned
from hyt_core.analysis.formatting import axis_label, listed
from hyt_core.analysis.sentences import Pair, crossing_sentences, difference_sentences, multiplier_sentences
from hyt_core.analysis.stats.crossings import Crossing, crossings
from hyt_core.analysis.stats.differences import Difference, adjust, jackknife, paired
from hyt_core.analysis.stats.multiplier import DataSaved, LevelMultiplier, Multiplier, data_multiplier
from hyt_core.analysis.stats.power_law import PowerLaw
from hyt_core.analysis.stats.sample import (
    Floats,
    Sample,
    checked_arrays,
    complete_sample,
    listed_columns,
    on_a_log_scale,
)
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.variant import ARM, SHARED_BY_ARMS, SWEEP_AXIS
from hyt_core.tasks.metrics import Metric

Saving = Literal["saves_data", "costs_data", "unclear", "no_multiplier", "different_data"]

WHOLE_CURVES = "curve"  # the axis of comparisons with a named reference
UNTUNED = (
    "untuned: each curve was trained at one setting, so a difference may be that setting's. "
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
    reference_label: str  # of the curve that it is compared with
    unit: str  # what t counts
    n_seeds: int
    data_multiplier: Multiplier | None  # how many times more data the reference needs for the same error
    data_multiplier_by_level: list[LevelMultiplier]
    log_data_multiplier: Difference | None  # its natural logarithm and its test, even where a caveat withholds it
    rmse: Difference  # of the metric, whichever it is, averaged over the token counts
    exponent: Difference | None  # of the average slopes
    alpha: Difference | None  # only where both curves follow a law, with bounded intervals for α
    points: list[PairedPoint]
    crossings: list[Crossing] = field(default_factory=list)
    tuned: bool | None  # whether either curve was; None if that is not known
    verdict: Saving = "no_multiplier"  # by the data multiplier, once the number of comparisons is allowed for
    short_summary: str = ""  # the multiplier, the difference at the largest t, and where the curves cross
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
    found = compare(series, WHOLE_CURVES)
    if not found:
        raise InputError("no seed has a value in both curves at any t")
    return found[0]


def default_axis(series: Sequence[Series]) -> str:
    return ARM if any(ARM in one.vary for one in series) else "curvature"


def compare(
    series: Sequence[Series],
    axis: str = "curvature",
    reference: str | None = None,
    with_baseline: Sequence[Series] = (),
) -> list[Comparison]:
    """Compare curves along an axis, or with the `reference`, which is a curve's label or an arm's name.

    `with_baseline` are the same curves on a metric that has a baseline, if this one has none.
    """
    pairs = _pairs(series, axis, reference)
    scored = zip(series, with_baseline or series, strict=True) if pairs else ()
    barely_learned = {one for one, twin in scored if is_barely_learned(twin)}
    found = list(filter(None, (_compared(*pair, None if reference else axis, barely_learned) for pair in pairs)))
    comparisons = [comparison for comparison, _, _ in found]
    adjust([saved.log_ratio for _, saved, _ in found])
    adjust([comparison.rmse for comparison in comparisons])
    adjust([comparison.exponent for comparison in comparisons])
    adjust([comparison.alpha for comparison in comparisons])
    adjust([point.rmse for comparison in comparisons for point in comparison.points])
    for comparison, saved, pair in found:
        by_tokens = {point.tokens: point.rmse for point in comparison.points}
        worse = [-gap.sign if pair.metric.rises else gap.sign for gap in by_tokens.values()]
        ours, theirs = (sample.columns(np.searchsorted(sample.tokens, list(by_tokens))) for sample in pair.samples)
        comparison.crossings = crossings(ours, theirs, worse)
        multiplier, *by_level = multiplier_sentences(saved, pair)
        at_the_end, *others = difference_sentences(by_tokens, comparison.rmse, comparison.exponent, pair)
        crossed = crossing_sentences(comparison.crossings, pair.ours, pair.theirs, pair.unit)
        comparison.verdict = "different_data" if pair.unlike_data else _verdict(saved)
        lead = ", ".join(filter(None, [comparison.label, "untuned" if comparison.tuned is False else "", pair.shared]))
        lead += ":"
        comparison.short_summary = " ".join([lead, multiplier, *by_level, at_the_end, *crossed])
        comparison.summary = " ".join([comparison.short_summary, *others])
    return comparisons


def _verdict(saved: DataSaved) -> Saving:
    if saved.overall is None:
        return "no_multiplier"
    if saved.log_ratio is None:  # a bound
        return "saves_data" if saved.overall.low else "costs_data"
    return "saves_data" if saved.log_ratio.sign > 0 else "costs_data" if saved.log_ratio.sign < 0 else "unclear"


def left_out(series: Sequence[Series], axis: str = "curvature", reference: str | None = None) -> list[str]:
    """Name each curve with results that `compare` cannot use, and say why."""
    varying = varying_axes(series)
    if not varying:
        return []
    if axis not in (*varying, ARM) and not reference:
        return [f"Nothing is compared along {axis}. The curves differ in {listed(varying)}: use --compare-by."]
    notes = [f"{one.label} is not compared: every run diverged." for one in series if one.diverged_throughout]
    notes += [f"{one.label} is not compared: it has no finite value." for one in series if one.is_blank]
    pairs = _pairs(series, axis, reference)
    for one, other in pairs:
        if one.sample.values.size and _paired_samples(one, other) is None:
            notes.append(f"{one.label} is not compared: it shares no seed and t with {other.label}.")
    partnered = {one for pair in pairs for one in pair}
    alone = (one for one in _usable(series) if one not in partnered)
    why = "no other curve can be" if reference or axis == ARM else f"no usable curve differs from it in {axis} alone"
    return notes + [f"{one.label} is not compared: {why}." for one in alone]


def varying_axes(series: Sequence[Series]) -> list[str]:
    """List the axes in which some curves differ."""
    places = [one.place for one in series]
    return [name for name in (places[0] if places else ()) if len({place[name] for place in places}) > 1]


def _pairs(series: Sequence[Series], axis: str, reference: str | None) -> list[tuple[Series, Series]]:
    """Pair each curve with its reference."""
    if reference:
        named = _named(series, reference)
        return [(one, named) for one in _usable(series) if one is not named]
    axes = list(series[0].place) if series else ["curvature"]
    if axis not in axes:
        raise InputError(f"{quoted(axis)} is not an axis of these curves; {suggest(axis, axes)}", "compare_by")
    usable = [one for one in _usable(series) if axis in _place(one)]
    rest = {one: _held_equal(one, axis) for one in usable}
    is_numeric = axis != ARM and all(isinstance(_place(one)[axis], int | float) for one in usable)
    references: dict[str, Series] = {}
    for one in sorted(usable, key=lambda one: _place(one)[axis]) if is_numeric else usable:
        references.setdefault(rest[one], one)
    pairs = [(one, references[rest[one]]) for one in usable if references[rest[one]] is not one]
    is_a_table = not any(one.settings for one in series)
    return pairs or (_nearest_pairs(list(references.values()), axis) if is_a_table and axis != "curvature" else [])


def _nearest_pairs(series: Sequence[Series], axis: str) -> list[tuple[Series, Series]]:
    """Pair each curve with the one most like it, of those that have the axis' first value."""
    first = [one for one in series if _place(one)[axis] == _place(series[0])[axis]]
    others = (one for one in series if one not in first)
    return [(one, min(first, key=lambda near: len(_other_differences(one, near, axis)))) for one in others]


def _other_differences(one: Series, reference: Series, axis: str | None) -> list[str]:
    """List the axes in which two curves differ, beside the one along which they are compared."""
    if axis in (None, ARM):
        return []
    return [name for name, value in one.place.items() if name != axis and reference.place.get(name) != value]


def _usable(series: Sequence[Series]) -> list[Series]:
    return [one for one in series if not (one.diverged_throughout or one.is_blank)]


def _named(series: Sequence[Series], name: str) -> Series:
    """Find a curve by its label, or else the first curve of an arm."""
    found = [one for one in series if one.label == name] or [one for one in series if one.vary.get(ARM) == name]
    if not found:
        labels = [one.label for one in series]
        raise InputError(f"{quoted(name)} is no curve's label; {suggest(name, labels)}", "reference")
    return found[0]


def _held_equal(one: Series, axis: str) -> str:
    """Return a curve's place on the axes that it must share with its reference."""
    names = [name for name in _place(one) if name != axis]
    if axis == ARM:
        names = [name for name in names if name == SWEEP_AXIS or name.replace("_", ".").startswith(SHARED_BY_ARMS)]
    return repr([(name, _place(one)[name]) for name in sorted(names)])


def _place(one: Series) -> dict[str, Any]:
    return {"curvature": one.curvature, **one.vary}


def _name(one: Series, axis: str | None) -> str:
    """Name a curve by what sets it apart in a comparison."""
    return one.label if axis is None or axis == ARM else axis_label(axis, _place(one)[axis])


def _paired_samples(one: Series, reference: Series) -> tuple[Sample, Sample] | None:
    """Return both curves on the largest grid of seeds and token counts that they share."""
    tokens = np.intersect1d(one.tokens, reference.tokens)
    seeds = [seed for seed in one.seeds if seed in reference.seeds]

    def shared(which: Series, tokens: Floats, seeds: list[Any]) -> Floats:
        return which.values[[which.seeds.index(seed) for seed in seeds]][:, np.searchsorted(which.tokens, tokens)]

    if not (len(tokens) and seeds):
        return None
    present = on_a_log_scale(shared(one, tokens, seeds)) & on_a_log_scale(shared(reference, tokens, seeds))
    grid = complete_sample(tokens, np.where(present, 1.0, np.nan), seeds, one.unit)
    ours, theirs = (replace(grid, values=shared(which, grid.tokens, grid.seeds)) for which in (one, reference))
    return (ours, theirs) if grid.values.size else None


@np.errstate(all="ignore")
def _compared(
    one: Series, reference: Series, axis: str | None, barely_learned: Collection[Series]
) -> tuple[Comparison, DataSaved, Pair] | None:
    samples = _paired_samples(one, reference)
    if samples is None:
        return None
    ours, theirs = samples
    metric = one.metric
    gaps = theirs.values - ours.values if metric.rises else ours.values - theirs.values
    fits = (one.curve.fit, reference.curve.fit)
    saved = unless_trivial(data_multiplier(theirs, ours), {one: ours, reference: theirs}, barely_learned)
    saved = replace(saved, by_level=[replace(at, level=metric.flipped(at.level)) for at in saved.by_level])
    laws = all(fit.verdict != "poor_fit" for fit in fits)
    has_alpha = laws and all(fit.alpha_bounded for fit in fits) and len(ours.tokens) > 3 and len(gaps) > 1
    also = _other_differences(one, reference, axis)
    ours_name, their_name = (which.label if also else _name(which, axis) for which in (one, reference))
    pair = Pair(
        ours=ours_name,
        theirs=their_name,
        metric=metric,
        samples=samples,
        both_follow_laws=laws,
        shared=on_shared_runs(one, reference, ours),
        unlike_data=unlike_data(one, reference),
        doubts=tuning_doubts([one, reference]),
    )
    tuned = None if one.tuned is None or reference.tuned is None else bool(one.tuned or reference.tuned)
    shown = listed_columns(ours.tokens, one.most_listed)
    by_tokens = zip(ours.tokens[shown], gaps.T[shown], theirs.values.mean(0)[shown], strict=True)
    comparison = Comparison(
        axis=axis or WHOLE_CURVES,
        value=_place(one)[axis] if axis else one.label,
        reference=_place(reference)[axis] if axis else reference.label,
        curvature=one.curvature,
        vary=one.vary,
        metric=one.metric.name,
        label=f"{one.label} against {pair.theirs}",
        reference_label=reference.label,
        unit=one.unit.name,
        n_seeds=len(gaps),
        data_multiplier=saved.overall,
        data_multiplier_by_level=saved.by_level,
        log_data_multiplier=saved.log_ratio,
        rmse=paired(gaps.mean(1), float(theirs.values.mean())),
        exponent=paired(ours.slopes() - theirs.slopes()) if len(ours.tokens) > 1 else None,
        alpha=_alpha_gap(ours, theirs) if has_alpha else None,
        points=[PairedPoint(tokens=float(t), rmse=paired(gap, level)) for t, gap, level in by_tokens],
        tuned=tuned,
        notes=[*ours.notes, *_doubts(one, reference)],
    )
    if also:
        comparison.notes.append(f"They also differ in {listed(also)}, so a difference need not be due to {axis}.")
    return comparison, saved, pair


def _doubts(one: Series, reference: Series) -> list[str]:
    doubts = []
    diverged = one.n_diverged + reference.n_diverged
    if diverged:
        doubts.append(f"{left_out_runs(diverged)}.")
    if one.tuned is not None and bool(one.tuned) != bool(reference.tuned):
        doubts.append(f"Only {(one if one.tuned else reference).label} was tuned, which favours it.")
    return doubts


def _alpha_gap(ours: Sample, theirs: Sample) -> Difference:
    def gap(without: Any) -> Floats:
        first, second = (PowerLaw(s.x, np.delete(s.values, without, 0)).alpha for s in (ours, theirs))
        return np.array([first - second])

    return jackknife(gap, len(ours.values))[0]
