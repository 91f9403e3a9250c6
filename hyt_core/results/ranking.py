"""Say which of several methods does best: which needs the least data for a target, and which leads at what size."""

import math
from collections.abc import Mapping, Sequence

from hyt_core.analysis.caveats import tuning_doubts
from hyt_core.analysis.comparisons import Comparison, compare
from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import as_amount, as_factor, listed, with_range
from hyt_core.analysis.sentences import crossing_sentences
from hyt_core.analysis.stats.tokens_needed import TokensNeeded
from hyt_core.results.answer import MOST_NAMED, learned, metric_name, named


def least_data(needed: Mapping[Series, TokensNeeded], target: float) -> list[str]:
    """Name the curve that reaches the target with the least data, and say in brief what the next few need."""
    if not needed:
        return []
    best, *others = sorted(needed, key=lambda one: needed[one].tokens or math.inf)
    least = needed[best]
    goal = f"{metric_name(best.metric)} {best.metric.with_unit(f'{target:g}')}"
    if best.score_name:
        goal = f"{best.score_name} = {100 * (1 - target):.4g}%"
    if not others:
        return [f"To reach {goal}: {_continuing(least.summary)}"]
    if least.tokens is None:
        each = [_need(one, found) for one, found in needed.items()] if len(others) <= MOST_NAMED else []
        return [f"No curve has reached {goal}, and none has an estimate of the data that it would take.", *each]

    amount = f"fewest {best.unit.plural}" if best.unit.is_ours else "least data"
    is_tied = needed[others[0]].tokens == least.tokens
    needs = "no more than any other" if is_tied else f"the {amount}"
    sentences = [f"To reach {goal}, {_name(best)} needs {needs}: {_continuing(least.summary)}"]
    if len(others) <= MOST_NAMED:
        sentences += [_need(one, needed[one]) for one in others]
    close = [_name(one) for one in others if _may_need_as_little(needed[one], least)]
    if close and not is_tied:
        sentences.append(f"The intervals do not rule out that {named(close)} could need as little.")
    return sentences


def _need(one: Series, found: TokensNeeded) -> str:
    if found.tokens is None:
        if found.outcome == "never":
            return f"{_name(one)} is forecast never to reach it."
        bound = f", but would need at least {as_amount(found.low, 2)} {one.unit.plural}" if found.low else ""
        return f"{_name(one)} has not reached it. It has no estimate{bound}."
    if found.outcome == "forecast":
        amount = with_range(found.tokens, found.low, found.high, one.unit.plural, digits=2)
        return f"{_name(one)} needs about {amount}, by forecast."
    if found.tokens == found.reached_at and found.low is None:
        return f"{_name(one)} has reached it at t = {one.unit.of(found.tokens)}."
    return f"{_name(one)} needs about {with_range(found.tokens, found.low, found.high, one.unit.plural)}."


def standings(series: Sequence[Series]) -> list[str]:
    """Say which curve ends best and how much data it saves, what curvature changes, and where methods cross."""
    measured = [one for one in series if one.last_point]
    if not measured:
        return []
    worst_first = sorted(measured, key=_last_error, reverse=True)
    best = worst_first[-1]
    sentences = [learned(measured, _name)]
    crossed = []
    for place, worse in enumerate(worst_first):
        rest = worst_first[place:]
        for better, found in _against(worse, rest):
            if better is best or better.vary == worse.vary:
                sentences += _saving(better, worse, found)
            if better.vary != worse.vary:
                crossed += crossing_sentences(found.crossings, _name(better), _name(worse), better.unit)
    return sentences + crossed


def _against(reference: Series, series: Sequence[Series]) -> list[tuple[Series, Comparison]]:
    by_place = {(repr(one.vary), one.curvature): one for one in series}
    return [(by_place[repr(one.vary), one.curvature], one) for one in compare(series, reference=reference.label)]


def _saving(better: Series, worse: Series, found: Comparison) -> list[str]:
    saved = found.data_multiplier
    if saved is None:
        return []
    factor = as_factor(saved.estimate, saved.low, saved.high)
    is_unclear = found.log_data_multiplier and not found.log_data_multiplier.sign
    doubt = ", which is no clear difference" if is_unclear else ""
    if better.vary == worse.vary and better.tuned:
        doubt += f", with only {listed(list(better.tuned))} tuned"
    doubts = tuning_doubts([better, worse])
    if doubts:
        doubt += f"; but {listed(doubts)}"
    return [f"{_name(worse)} needs {factor} as much data as {_name(better)} for the same {better.metric.noun}{doubt}."]


def _last_error(one: Series) -> float:
    assert one.last_point and one.last_point.mean is not None
    return float(one.metric.flipped(one.last_point.mean))


def _may_need_as_little(found: TokensNeeded, least: TokensNeeded) -> bool:
    can_reach_it = found.tokens is not None or found.low is not None
    return can_reach_it and (found.low or 0) < (least.high or least.tokens or 0)


def _name(one: Series) -> str:
    """Name a curve as the subject of a sentence: "hyt (c = 1)"."""
    first, _, rest = one.label.rpartition(", c = ")
    return f"{first} (c = {rest})" if first and one.has_curvature else one.label


def _continuing(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
