"""Checked measurements of one curve, and Student's interval for a mean over seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from hyt_core.analysis.units import TOKENS, Unit
from hyt_core.settings import InputError
from hyt_core.tasks.metrics import Metric

Floats = NDArray[np.float64]

SMALLEST = 1e-30
MOST_LISTED = 20_000  # points of a table's curves that are given one by one. Every point is fitted
_LARGEST = 1e30
_AT_ONCE = 2**20  # numbers in a scan's arrays


@dataclass(frozen=True)
class Sample:
    """A complete grid: every seed has a value at every token count."""

    tokens: Floats  # [T], rising
    values: Floats  # [S, T]
    seeds: list[object]
    notes: list[str]  # what was dropped to make it complete
    unit: Unit = TOKENS

    @property
    def x(self) -> Floats:
        return np.asarray(np.log(self.tokens / self.tokens[0]))

    def columns(self, chosen: slice | NDArray[np.intp]) -> "Sample":
        return Sample(self.tokens[chosen], self.values[:, chosen], self.seeds, [], self.unit)

    def in_blocks(self, most: int) -> "Sample":
        """Shorten a log of every step to `most` points, by geometric means over blocks of neighbours."""
        if len(self.tokens) <= most or not self.values.all():
            return self
        edges = np.linspace(0, len(self.tokens), most + 1).round().astype(int)
        sums = (np.add.reduceat(np.log(numbers), edges[:-1], axis=-1) for numbers in (self.tokens, self.values))
        tokens, values = (np.exp(total / np.diff(edges)) for total in sums)
        return replace(self, tokens=tokens, values=values)

    def slopes(self) -> Floats:
        """Return each seed's exponent: minus the least-squares slope of ln y on ln t."""
        centred = self.x - self.x.mean()
        return np.asarray(-np.log(self.values) @ centred / (centred @ centred))


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is known about a curve beyond its numbers."""

    noun: str = "error"  # of the metric, for sentences
    unit: str = ""
    score: Metric | None = None  # if the values are the errors of a score that rises
    lowest: float = 0.0  # no model can score below this: the noise of the task's targets
    highest: float = math.inf
    token_range: Sequence[float] | None = None  # the smallest and the largest t that the data allow
    most_listed: int = MOST_LISTED
    least_half_width: float = 0.0  # of the exponent's interval, where seeds were added until it was this narrow

    def as_shown(self, error: float) -> str:
        """Write one of the curve's values as the user knows it."""
        return f"{self.score.flipped(error) if self.score else error:.4g} {self.unit}".rstrip()


NO_CONTEXT = Context()


def listed_columns(tokens: Floats, most: int) -> NDArray[np.intp]:
    """Return every column, or of a longer curve at most `most`, evenly spaced in ln t and with both ends."""
    if len(tokens) <= most:
        return np.arange(len(tokens))
    return np.unique(np.searchsorted(tokens, np.geomspace(tokens[0], tokens[-1], most)))


def in_pieces(scan: Floats, points: int) -> list[Floats]:
    """Split the values of a scan, so that a long curve's [values, points] arrays stay small."""
    return np.array_split(scan, min(len(scan), 1 + len(scan) * points // _AT_ONCE))


def quantile(seeds: int) -> float:
    """Return Student's factor for a 95% interval of a mean."""
    return float(special.stdtrit(seeds - 1, 0.975))


def mean_interval(values: Floats) -> tuple[float, float | None, float | None]:
    """Return the mean and, given two values or more, its 95% interval."""
    mean = float(values.mean())
    if len(values) < 2:
        return mean, None, None
    half = quantile(len(values)) * float(values.std(ddof=1)) / math.sqrt(len(values))
    return mean, mean - half, mean + half


def on_a_log_scale(values: Floats) -> NDArray[np.bool_]:
    """Mark the values that can be fitted."""
    return (values >= SMALLEST) & (values <= _LARGEST)


def complete_sample(
    tokens: ArrayLike,
    values: ArrayLike,
    seeds: Sequence[object] | None = None,
    unit: Unit = TOKENS,
    *,
    allows_zero: bool = False,
) -> Sample:
    """Drop seeds or token counts until no run is missing (NaN), those with the largest share missing first."""
    t, y = checked_arrays(tokens, values, allows_zero=allows_zero)
    names = list(range(len(y)) if seeds is None else seeds)
    rows, columns, missing = np.ones(len(y), bool), np.ones(len(t), bool), np.isnan(y)
    by_seed, by_tokens = missing.sum(1), missing.sum(0)
    while rows.any() and columns.any() and by_seed[rows].any():
        seed, column = np.where(rows, by_seed, -1).argmax(), np.where(columns, by_tokens, -1).argmax()
        if by_seed[seed] / columns.sum() >= by_tokens[column] / rows.sum():
            rows[seed], by_tokens = False, by_tokens - missing[seed]
        else:
            columns[column], by_seed = False, by_seed - missing[:, column]
    notes = []
    if not rows.all():
        notes.append(f"Left out for missing runs: seed {_some([names[i] for i in np.flatnonzero(~rows)])}.")
    if not columns.all():
        dropped = _some([f"{value:.10g}" for value in t[~columns]])
        notes.append(f"Left out for missing runs: t = {dropped}{'' if unit == TOKENS else f' {unit.plural}'}.")
    return Sample(t[columns], y[rows][:, columns], [names[i] for i in np.flatnonzero(rows)], notes, unit)


def checked_arrays(
    tokens: ArrayLike, values: ArrayLike, name: str = "rmse", *, sizes_name: str = "tokens", allows_zero: bool = False
) -> tuple[Floats, Floats]:
    """Check the arrays, sort them by t, and merge exact repeats of a column. Errors call them by the two names."""
    try:
        t, y = as_floats(tokens), np.atleast_2d(as_floats(values))
    except (TypeError, ValueError) as error:
        raise InputError(f"{sizes_name} and {name} must be rectangular arrays of numbers ({error})") from error
    if t.ndim != 1 or y.ndim != 2 or y.shape[1] != len(t):
        raise InputError(f"must have shape [seeds, {t.size}], one column for each t; got {y.shape}", name)
    usable = f"must be positive, between {SMALLEST} and {_LARGEST}"
    for column in np.flatnonzero(~on_a_log_scale(t)):
        raise InputError(f"{usable}, but entry {column} is {t[column]:g}", sizes_name)
    is_too_small = y < (0 if allows_zero else SMALLEST)
    for row, column in np.argwhere(is_too_small | (np.isfinite(y) & (y > _LARGEST))):
        raise InputError(f"{usable}, but row {row} has {y[row, column]:g} at t = {t[column]:.10g}", name)
    y = np.where(np.isfinite(y), y, np.nan)
    distinct, first, group = np.unique(t, return_index=True, return_inverse=True)
    for row, column in np.argwhere((y != y[:, first][:, group]) & ~(np.isnan(y) & np.isnan(y[:, first][:, group]))):
        raise InputError(f"row {row} has two different values at t = {t[column]:.10g}", name)
    return distinct, y[:, first]


def as_floats(values: ArrayLike) -> Floats:
    """Convert to floats. A masked entry, None and pandas' NA all become NaN."""
    array: np.ma.MaskedArray = np.ma.asarray(values)
    return np.where(np.ma.getmaskarray(array) | pd.isna(array.data), np.nan, array.data).astype(np.float64)


def _some(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:8])) + (f" and {len(items) - 8} more" if len(items) > 8 else "")
