"""Turn the study's tables into curves and comparisons, and adjust their tests for how many there are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyt_core.analysis import Comparison, Difference, Fit, compare_curves, fit_decay
from study.tables import column_of, metric_of, read_reported, read_spec, read_trials

MAIN = ("tree", "plane", "wordnet", "next_token", "masked", "banking77", "tweetqa")
CONTROLS = ("tree_stronger", "wordnet_stronger", "masked_longer", "banking77_norm", "banking77_wide")


@dataclass(frozen=True)
class Curve:
    sweep: str
    dim: int
    curvature: float
    metric: str

    @cached_property
    def rows(self) -> pd.DataFrame:
        trials = read_reported(self.sweep)
        return trials[(trials.model_dim == self.dim) & (trials.curvature == self.curvature)]

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """A row for each seed, and a column for each t. A run that diverged is NaN."""
        return self.rows.pivot(index="seed", columns="tokens", values=self.metric)

    @property
    def tokens(self) -> NDArray[np.int64]:
        return np.asarray(self.by_seed.columns)

    @property
    def means(self) -> NDArray[np.float64]:
        return np.asarray(self.by_seed.mean())

    @property
    def baseline(self) -> float:
        """The baseline's score at the largest t."""
        largest = self.rows[self.rows.tokens == self.tokens[-1]]
        return float(largest[f"baseline_{self.metric.partition('_')[2]}"].mean())

    @cached_property
    def fit(self) -> Fit:
        return fit_decay(self.tokens, self.by_seed)


@dataclass(frozen=True)
class Contrast:
    """A curved model against the flat one of the same width."""

    flat: Curve
    curved: Curve

    @cached_property
    def comparison(self) -> Comparison:
        return compare_curves(self.flat.tokens, self.flat.by_seed, self.curved.by_seed)

    @property
    def stands(self) -> bool:
        """Whether it is published. The others lack a control that trial runs showed to matter."""
        is_narrow_hierarchy = self.curved.sweep in ("tree", "wordnet") and self.curved.dim < 32
        return not (is_narrow_hierarchy or self.curved.sweep.startswith("banking77"))

    @property
    def tests(self) -> list[Difference | None]:
        """The tests that count: of the data multiplier, of the error at the largest t, and of the slope."""
        of_the_multiplier = self.comparison.log_data_multiplier if self.comparison.data_multiplier else None
        return [of_the_multiplier, self.comparison.points[-1].rmse, self.comparison.exponent]


def curves_of(sweep: str, metric: str | None = None) -> list[Curve]:
    places = read_reported(sweep).groupby(["model_dim", "curvature"]).groups
    return [Curve(sweep, int(dim), float(curvature), metric or metric_of(sweep)) for dim, curvature in places]


def contrasts_of(sweeps: Sequence[str], metric: str | None = None) -> list[Contrast]:
    """Compare each curved model with its flat one. All the tests together are one family for Holm's method."""
    curved = [curve for sweep in sweeps for curve in curves_of(sweep, metric) if curve.curvature]
    contrasts = [Contrast(replace(curve, curvature=0.0), curve) for curve in curved]
    tests = [test for contrast in contrasts for test in contrast.tests if test and test.p_value is not None]
    withheld = [1.0 for contrast in contrasts if contrast.comparison.data_multiplier is None]  # which still count
    for test, adjusted in zip(tests, holm([test.p_value or 0.0 for test in tests] + withheld), strict=False):
        test.p_adjusted = adjusted
    return contrasts


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return list(map(float, adjusted[np.argsort(order)]))


def open_ends(sweep: str) -> list[str]:
    """Name the curves whose winners, overall or at the largest t, mostly sit at an end of a tuned range."""
    found, curves = [], curves_of(sweep)
    for setting in read_spec(sweep).get("tune", ()):
        tried = read_trials(sweep)[column_of(setting)]
        for end in filter(None, (tried.min(), tried.max())):  # no decay is lower than 0
            stuck = [curve for curve in curves if _mostly_chose(curve, setting, end)]
            names = ", ".join(f"(d = {curve.dim}, c = {curve.curvature:g})" for curve in stuck)
            if stuck:
                found.append(f"`{setting}` {end:g} for {'every curve' if stuck == curves else names}")
    return found


def _mostly_chose(curve: Curve, setting: str, value: float) -> bool:
    chose = curve.rows[column_of(setting)] == value
    return bool(max(chose.mean(), chose[curve.rows.tokens == curve.tokens[-1]].mean()) > 0.5)
