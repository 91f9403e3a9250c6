"""Put a comparison into words. A difference is called clear only once the number of comparisons is allowed for."""

import itertools
from dataclasses import dataclass

from hyt_core.analysis.formatting import as_count, as_factor, listed, with_range
from hyt_core.analysis.stats.crossings import Crossing
from hyt_core.analysis.stats.differences import Difference
from hyt_core.analysis.stats.multiplier import DataSaved, LevelMultiplier
from hyt_core.analysis.stats.sample import Sample
from hyt_core.analysis.units import Unit
from hyt_core.tasks.metrics import Metric

_UNEVEN = 1.25  # ratio between levels from which one multiplier would mislead


@dataclass(frozen=True, kw_only=True)
class Pair:
    ours: str  # such as "c = 1"
    theirs: str  # the reference
    metric: Metric
    samples: tuple[Sample, Sample]  # ours and theirs
    both_follow_laws: bool
    shared: str  # a phrase, where only some seeds or sizes are in both
    unlike_data: list[str]  # the settings by which their data or test sets differ
    doubts: list[str]  # clauses, on their tuning

    @property
    def unit(self) -> Unit:
        return self.samples[0].unit


def multiplier_sentences(saved: DataSaved, pair: Pair) -> list[str]:
    """Say how much data is saved, and then how that depends on the level, if it does."""
    found, ratio, metric = saved.overall, saved.log_ratio, pair.metric
    unlike = ""
    if pair.unlike_data:
        unlike = (
            f"these have different data or test sets ({listed(pair.unlike_data, 3)}), so they are two problems, and "
        )
    if found is None:
        return [f"{unlike}there is no data multiplier, since {saved.why_none}."]
    needs = f"{unlike}{pair.theirs} needs {as_factor(found.estimate, found.low, found.high)} as much data"
    but = f"; but {listed(pair.doubts)}" if pair.doubts else ""
    if ratio is None:
        return [f"{needs} for the same {metric.noun}, which is a bound, since the curves share no level{but}."]
    lowest, highest = sorted(at.level for at in (saved.by_level[0], saved.by_level[-1]))
    levels = f"{lowest:.4g} to {metric.with_unit(f'{highest:.4g}')}"
    if ratio.p_value is None:
        verdict = "with no interval"
    elif pair.unlike_data:
        verdict = "which says nothing of the models"
    elif ratio.sign:
        verdict = f"so {pair.ours} {'saves' if ratio.sign > 0 else 'costs'} data"
    else:
        verdict = f"which is not clearly different{_by_holm(ratio)}"
    return [f"{needs} for the same {metric.noun} (averaged over {levels}), {verdict}{but}.", *_by_level(saved.by_level)]


def difference_sentences(
    by_tokens: dict[float, Difference], averaged: Difference, exponent: Difference | None, pair: Pair
) -> list[str]:
    """Say what holds at the largest t; then on average, where the curves cross, and how their slopes differ."""
    tokens = list(by_tokens)
    noun = pair.metric.noun
    unit = f" {pair.metric.unit}".rstrip()
    last = f"{pair.unit.of(tokens[-1])}, {_finding(f'the {noun} of {pair.ours}', by_tokens[tokens[-1]], unit)}."
    if exponent is None:
        return [f"At t = {last}"]
    span = (
        f"the {len(pair.samples[0].tokens)} {pair.unit.sizes} from {as_count(tokens[0])} to {pair.unit.of(tokens[-1])}"
    )
    slope = "The exponent" if pair.both_follow_laws else "The average slope, which is no exponent here,"
    return [
        f"At the largest t, {last}",
        *_crossing(by_tokens, pair),
        f"Averaged over {span}, {_finding(f'its {noun}', averaged, unit)}.",
        f"{_finding(slope, exponent, '')}.",
    ]


def crossing_sentences(found: list[Crossing], ours: str, theirs: str, unit: Unit) -> list[str]:
    """Say at what size the curves change places."""
    sentences = []
    for one in found:
        winner, loser = (ours, theirs) if one.leads_after else (theirs, ours)
        doubt = "" if one.is_clear else ", though the lead on one side is not clear"
        size = with_range(one.tokens, one.low, one.high, unit.plural)
        sentences.append(f"{winner} overtakes {loser} at about {size}{doubt}.")
    return sentences


def _finding(name: str, difference: Difference, unit: str) -> str:
    if difference.p_adjusted is None:
        return f"{name} differs by {difference.estimate:+.2g}{unit}, with no interval"
    digits = next(
        (count for count in range(2, 7) if f"{difference.low:.{count}g}" != f"{difference.high:.{count}g}"), 2
    )
    size = f"{difference.estimate:+.{digits}g} [{difference.low:+.{digits}g}, {difference.high:+.{digits}g}]{unit}"
    if difference.sign:
        return f"{name} is {'higher' if difference.sign > 0 else 'lower'}, {size}"
    return f"{name} is not clearly different{_by_holm(difference)}, {size}"


def _by_holm(difference: Difference) -> str:
    alone = difference.p_value is not None and difference.p_value < 0.05
    return " once the number of comparisons is allowed for" if alone else ""


def _by_level(levels: list[LevelMultiplier]) -> list[str]:
    least, most = (pick(levels, key=lambda level: level.estimate or 1) for pick in (min, max))
    if not (least.estimate and most.estimate and least.high and most.low and least.high < most.low):
        return []
    if most.estimate < _UNEVEN * least.estimate and not least.high < 1 < most.low:
        return []
    ends = [f"{as_factor(e.estimate, e.low, e.high)} at {e.level:.4g}" for e in sorted((least, most), key=levels.index)]
    return [f"That depends on the level: {' and '.join(ends)}."]


def _crossing(by_tokens: dict[float, Difference], pair: Pair) -> list[str]:
    """Describe the crossing, if the difference is clearly positive at one t and clearly negative at another."""
    clear = [(tokens, difference.sign) for tokens, difference in by_tokens.items() if difference.sign]
    runs = [(sign, [tokens for tokens, _ in run]) for sign, run in itertools.groupby(clear, lambda item: item[1])]
    if len(runs) < 2:
        return []
    places = [f"t = {as_count(a[-1])} and {pair.unit.of(b[0])}" for (_, a), (_, b) in itertools.pairwise(runs)]
    sides = [f"{'higher' if sign > 0 else 'lower'} at {_some_of(tokens, pair.unit)}" for sign, tokens in runs]
    return [
        f"The curves cross between {', and between '.join(places)}: {pair.ours} is clearly {'; then '.join(sides)}."
    ]


def _some_of(tokens: list[float], unit: Unit) -> str:
    counts = [*map(as_count, tokens[:-1]), unit.of(tokens[-1])]
    return listed(counts) if len(counts) < 4 else f"{len(counts)} {unit.sizes} from {counts[0]} to {counts[-1]}"
