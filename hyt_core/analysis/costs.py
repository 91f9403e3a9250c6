"""What each method of a comparison spent: its parameters and its training FLOPs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from hyt_core.analysis.curves import Series, finite
from hyt_core.analysis.formatting import listed
from hyt_core.settings.variant import ARM

UNEQUAL = 1.25  # a ratio from which two methods are no longer of one size

_NAMES = {
    "parameters": "parameters",
    "parameters_non_embedding": "parameters outside the embeddings",
    "train_flops": "training FLOPs",
}
COLUMNS = [*_NAMES, "train_seconds"]


@dataclass(frozen=True, kw_only=True)
class Cost:
    """One trial of a curve at its largest t: the mean over its seeds. None where a model does not count it."""

    label: str
    tokens: float
    parameters: float | None
    parameters_non_embedding: float | None
    train_flops: float | None
    train_seconds: float | None


def spent_at_the_largest_size(trials: pd.DataFrame) -> dict[str, float]:
    """Average the costs of one curve's finished trials, at the largest t that has any."""
    finished = trials[trials.status == "ok"]
    means = finished.loc[finished.tokens == finished.tokens.max(), ["tokens", *COLUMNS]].astype(float).mean()
    return means.to_dict() if len(finished) else {}


def costs(series: Sequence[Series]) -> list[Cost]:
    """List each curve's cost, if the curves are of several methods."""
    if len(set(map(_method, series))) < 2:
        return []
    return [
        Cost(label=one.label, tokens=one.spent["tokens"], **{name: finite(one.spent[name]) for name in COLUMNS})
        for one in series
        if one.spent
    ]


def unequal_costs(series: Sequence[Series]) -> str | None:
    """Warn of the widest gaps between methods that train by gradient steps. Other models' sizes are not comparable."""
    stepped = [one for one in series if one.spent and finite(one.spent["train_flops"])]
    pairs = [(one, other) for one, other in itertools.permutations(stepped, 2) if _are_rivals(one, other)]
    gaps = []
    for name, noun in _NAMES.items():
        ratios = {(one, other): one.spent[name] / other.spent[name] for one, other in pairs if other.spent[name]}
        widest = max(ratios, key=ratios.__getitem__, default=None)
        if widest and ratios[widest] >= UNEQUAL:
            gaps.append(f"{_method(widest[0])} has {ratios[widest]:,.3g}× the {noun} of {_method(widest[1])}")
    if not gaps:
        return None
    return f"The methods are not of one size, which may explain a difference between them: {listed(gaps)}."


def _method(one: Series) -> str | None:
    return one.vary.get(ARM, one.settings.model.kind) if one.settings else None


def _are_rivals(one: Series, other: Series) -> bool:
    """Tell whether two curves are of different methods, at one t and at one place on the axes that both have."""
    shared = (one.vary.keys() & other.vary.keys()) - {ARM, "model.kind"}
    is_one_place = all(one.vary[name] == other.vary[name] for name in shared)
    return _method(one) != _method(other) and is_one_place and one.spent["tokens"] == other.spent["tokens"]
