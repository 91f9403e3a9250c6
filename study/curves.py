"""Turn the study's tables into curves, and choose the best of several on validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyt_core.analysis import Fit, fit_decay
from study.tables import column_of, metric_of, read_arm, read_reported

_RISING = ("test_map", "test_accuracy")


@dataclass(frozen=True, eq=False)
class Curve:
    sweep: str
    rows: pd.DataFrame  # a reported trial for each seed and t

    @property
    def metric(self) -> str:
        return metric_of(self.sweep)

    @property
    def arm(self) -> str:
        """Its arm at the largest t. That of a best curve may change with t, and so may the next two."""
        return str(self._last.arm.iloc[0])

    @property
    def width(self) -> int:
        return int(self._last.width.iloc[0])

    @property
    def curvature(self) -> float:
        return float(self._last.curvature.iloc[0])

    @property
    def parameters(self) -> int:
        return int(self._last.parameters.max())

    def is_at(self, place: dict[str, object]) -> bool:
        return all(getattr(self, name) == value for name, value in place.items())

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """A row for each seed, and a column for each t. A run that diverged is NaN."""
        return self.rows.pivot(index="seed", columns="tokens", values=self.metric)

    @property
    def errors(self) -> pd.DataFrame:
        """The same, with a score that rises as 1 − score."""
        return self._as_error(self.by_seed)

    @property
    def validation_errors(self) -> pd.Series:
        """The mean over seeds at each t."""
        return self._as_error(self.rows.groupby("tokens")[self.metric.replace("test", "validation")].mean())

    @property
    def tokens(self) -> NDArray[np.int64]:
        return np.asarray(self.by_seed.columns)

    @property
    def means(self) -> NDArray[np.float64]:
        return np.asarray(self.by_seed.mean())

    @property
    def baseline(self) -> float:
        """The score at the largest t of a predictor that ignores its input."""
        return float(self._last[f"baseline_{self.metric.partition('_')[2]}"].mean())

    @cached_property
    def fit(self) -> Fit:
        return fit_decay(self.tokens, self.errors)

    @property
    def open_ends(self) -> list[tuple[str, float]]:
        """List the ends of tuned ranges at which a winner sits. Nothing lies beyond 0, or a share of 1."""
        found = []
        for (spec, arm), rows in self.rows.groupby(["spec", "arm"]):
            for setting, values in read_arm(spec, arm).get("tune", {}).items():
                numbers = [value for value in values if type(value) in (int, float)]
                limits = {0, 1} if setting.endswith("share") else {0}
                ends = {min(numbers), max(numbers)} - limits if len(numbers) > 1 else set()
                found += [(setting, end) for end in sorted(ends) if (rows[column_of(setting)] == end).any()]
        return list(dict.fromkeys(found))

    @property
    def _last(self) -> pd.DataFrame:
        return self.rows[self.rows.tokens == self.rows.tokens.max()]

    def _as_error(self, scores: pd.DataFrame) -> pd.DataFrame:
        return 1 - scores if self.metric in _RISING else scores


@cache
def curves_of(sweep: str) -> list[Curve]:
    return [Curve(sweep, rows) for _, rows in read_reported(sweep).groupby(["variant", "curvature"])]


def curve(sweep: str, **place: object) -> Curve:
    """Return the one curve that has this `arm`, `width` and `curvature`, as far as they are given."""
    (found,) = (one for one in curves_of(sweep) if one.is_at(place))
    return found


def best_of(curves: Sequence[Curve]) -> Curve:
    """Join, from each t, the curve that is best there on validation."""
    winners = pd.DataFrame([one.validation_errors for one in curves], index=range(len(curves))).idxmin()
    rows = [curves[number].rows.query("tokens == @tokens") for tokens, number in winners.items()]
    return Curve(curves[0].sweep, pd.concat(rows))
