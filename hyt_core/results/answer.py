"""The answer in a few sentences: how well the task was learned, how fast error falls, and what curvature changed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter

from hyt_core.analysis.caveats import tuning_doubts
from hyt_core.analysis.comparisons import WHOLE_CURVES, Comparison, Saving
from hyt_core.analysis.curves import Series
from hyt_core.analysis.diagnostics import CLEAR_GAIN, better_by, clearly_beats_baseline, gain_over_baseline
from hyt_core.analysis.formatting import as_factor, counted, listed, with_interval
from hyt_core.analysis.stats.multiplier import Multiplier
from hyt_core.analysis.stats.verdicts import FLAT, local_span
from hyt_core.tasks.metrics import Metric

MOST_NAMED = 4  # curves or comparisons that the answer gives one by one

_FALLING = ("identified", "not_identifiable", "exponent_only")
_OTHERWISE = {
    "rising": "grows with more data",
    "flat": "barely changes with more data",
    "no_decay_detected": "shows no clear fall",
    "insufficient_data": "needs more seeds that differ before its rate can be judged",
}
_CLEAR = ("saves_data", "costs_data")
_COUNTED: dict[Saving, tuple[str, str]] = {
    "saves_data": ("clearly saves data", "clearly save data"),
    "costs_data": ("clearly costs data", "clearly cost data"),
    "unclear": ("is unclear", "are unclear"),
    "no_multiplier": ("has no data multiplier", "have no data multiplier"),
    "different_data": ("is across different data or test sets", "are across different data or test sets"),
}


def answer(series: Sequence[Series], comparisons: Sequence[Comparison], with_baseline: Sequence[Series]) -> list[str]:
    """Return the sentences. `with_baseline` are the same curves on a metric that has a baseline, if there is one."""
    diverged = [one.label for one in series if one.diverged_throughout]
    empty = [one.label for one in series if one.is_blank]
    measured = [one for one in series if one.last_point]
    lost = []
    if diverged:
        lost.append(f"Every run of {named(diverged)} diverged.")
    if empty:
        lost.append(f"There is no finite value for {named(empty)}.")
    if not measured:
        return lost or ["No cell has a result yet."]
    rates = _rates(measured, whole=len(measured) == len(series))
    return [
        *_higher_may_be_better(measured),
        learned(with_baseline or series),
        *lost,
        *rates,
        *_changes(comparisons, series),
    ]


def _higher_may_be_better(series: Sequence[Series]) -> list[str]:
    all_rise = all(one.tuned is None and (one.curve.fit.exponent or 0) < -FLAT for one in series)
    if not all_rise or series[0].metric.name.startswith("1 − "):
        return []
    return [
        f"{series[0].metric.name} rises with data, and all that follows takes lower to be better. If it is a score "
        "such as an accuracy, fit its complement (--complement)."
    ]


def metric_name(metric: Metric) -> str:
    """Return the metric as a sentence names it: "test loss"."""
    name = metric.label.replace(f" ({metric.unit})", "")
    return name if metric.label == metric.name else name[0].lower() + name[1:]


def learned(series: Sequence[Series], name: Callable[[Series], str] = attrgetter("label")) -> str:
    """Say which curve ends best, and how that compares with its baseline."""
    metric = series[0].metric
    lasts = [(one, one.last_point) for one in series if one.last_point]
    ranked = [(one, point) for one, point in lasts if not point.diverged] or lasts  # survivors would flatter a curve
    baselines = [metric.flipped(point.baseline) or 1 for _, point in ranked]
    errors = [metric.flipped(point.mean) / baseline for (_, point), baseline in zip(ranked, baselines, strict=True)]
    best, point = ranked[errors.index(min(errors))]
    rank = "the best" if max(baselines) < 1.002 * min(baselines) else "against its own baseline the best"
    among = f"{len(ranked)} curves"
    if len(ranked) < len(lasts):
        among += " that end without divergence"
    who = f"{name(best)}, {rank} of {among}," if len(ranked) > 1 else name(best) if len(series) > 1 else "The curve"
    value = metric.with_unit(f"{point.mean:.4g}")
    reached = f"{who} ends with {metric_name(metric)} {value} at t = {best.unit.of(point.tokens)}"
    if point.n < len(best.seeds):
        reached += f", from {point.n} of {len(best.seeds)} seeds"
    gain = gain_over_baseline(metric, point)
    if gain is None:
        return f"{reached}."
    baseline = f"{metric.baseline} ({point.baseline:.4g})"
    if gain <= 0:
        return f"{reached}. That is no better than {baseline}, so the task was not learned."
    doubt = ", so the task was barely learned" if gain < CLEAR_GAIN else ", which is within the noise between seeds"
    doubt = "" if clearly_beats_baseline(best) else doubt
    return f"{reached}. That is {better_by(metric, gain)} {baseline}{doubt}."


def _rates(series: Sequence[Series], *, whole: bool) -> list[str]:
    """Give one sentence for each kind of curve. `whole` says that `series` are all the curves."""
    by_kind: dict[str, list[Series]] = defaultdict(list)
    for one in (one for one in series if len(one.tokens) > 1):
        verdict = one.curve.fit.verdict
        by_kind["falls" if verdict in _FALLING else verdict].append(one)
    sentences = []
    for kind, curves in by_kind.items():
        are_many = len(series) > MOST_NAMED and len(curves) > 1
        whose = f" of {len(curves)} curves" if are_many else f" of {named([one.label for one in curves])}"
        if whole and len(curves) == len(series):
            whose = " of every curve" if len(series) > 1 else ""
        subject = f"The {metric_name(curves[0].metric.as_error)}{whose}"
        fits = [one.curve.fit for one in curves]
        if kind == "poor_fit":
            sentences.append(f"{subject} departs from a power law: its local exponents run from {local_span(fits)}.")
        elif kind != "falls":
            sentences.append(f"{subject} {_OTHERWISE[kind]}.")
        elif are_many:
            exponents = [fit.exponent or 0 for fit in fits]
            sentences.append(f"{subject} falls, with exponents from {min(exponents):.3g} to {max(exponents):.3g}.")
        else:
            each = [with_interval(fit.exponent, fit.exponent_low, fit.exponent_high) for fit in fits]
            placed = [f"{text} at {one.label}" for text, one in zip(each, curves, strict=True)]
            sentences.append(f"{subject} falls, with exponent {listed(placed if len(each) > 1 else each)}.")
    return sentences


def _changes(comparisons: Sequence[Comparison], series: Sequence[Series]) -> list[str]:
    """Give a few comparisons one by one, and count more by their verdicts."""
    if len(comparisons) <= 1 or (len(series) <= MOST_NAMED and len(comparisons) < MOST_NAMED):
        return [comparison.short_summary for comparison in comparisons]
    untuned = "untuned " if all(comparison.tuned is False for comparison in comparisons) else ""
    first = comparisons[0]
    how = f"with {first.reference_label}" if first.axis == WHOLE_CURVES else f"along {first.axis}"
    counts = []
    for verdict, (one, several) in _COUNTED.items():
        alike = [comparison for comparison in comparisons if comparison.verdict == verdict]
        span = f" (the reference needs {_span(alike)} as much)" if alike and verdict in _CLEAR else ""
        if alike:
            counts.append(counted(len(alike), one, several) + span)
    doubts = tuning_doubts(series) if any(one.data_multiplier for one in comparisons) else []
    but = f"; but {listed(doubts)}" if doubts else ""
    sentences = [f"Of {len(comparisons)} {untuned}comparisons {how}, {listed(counts)}{but}."]
    if len({len(one.sample.seeds) for one in series if one.sample.values.size}) > 1:
        sentences.append("The curves have different seeds, and each comparison counts only those that both have.")
    return sentences


def _span(comparisons: Sequence[Comparison]) -> str:
    """Write the smallest and the largest multiplier. A bound lies beyond an estimate of its own size."""
    found = [comparison.data_multiplier for comparison in comparisons if comparison.data_multiplier]

    def size(one: Multiplier) -> tuple[float, int]:
        return (one.estimate, 0) if one.estimate else (one.low, 1) if one.low else (one.high or 0, -1)

    ends = (min(found, key=size), max(found, key=size))
    written = [f"{one.estimate:.3g}×" if one.estimate else as_factor(None, one.low, one.high) for one in ends]
    return " to ".join(dict.fromkeys(written))


def named(labels: list[str]) -> str:
    if len(labels) > MOST_NAMED:
        return f"{len(labels)} curves"
    return listed([f"({label})" if "," in label and len(labels) > 1 else label for label in labels])
