"""Name the numbers that a trial is scored by."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

Part = Literal["test", "train", "validation", "excess", "baseline"]

_ADJECTIVES = {
    "test": "Test",
    "train": "Training",
    "validation": "Validation",
    "excess": "Excess",
    "baseline": "Baseline",
}


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One column of `trials.parquet` that can be fitted, compared, forecast and plotted."""

    name: str  # the column, such as test_loss
    label: str  # for an axis, with its unit: "Test loss (nats)"
    noun: str  # for a sentence: "loss"
    unit: str = ""
    baseline_column: str | None = None  # the score that a model has to beat
    baseline: str | None = None  # what gets that score: "predicting the training mean"
    lowest: float = 0  # the smallest value that it can have
    highest: float | None = None  # the largest value that it can have
    per_epoch: bool = False  # whether `history.parquet` has it too
    ceiling: float | None = None  # of a score for which higher is better. What is fitted is the ceiling minus the score

    @property
    def rises(self) -> bool:
        return self.ceiling is not None

    def flipped(self, value: Any) -> Any:
        """Turn a score into an error, or an error back into a score. Where lower is better they are the same."""
        return value if self.ceiling is None or value is None else self.ceiling - value

    def flipped_interval(self, low: Any, high: Any) -> tuple[Any, Any]:
        return (self.flipped(high), self.flipped(low)) if self.rises else (low, high)

    @property
    def as_error(self) -> "Metric":
        """The metric that is fitted: this one, or for a score its distance from the ceiling."""
        if self.ceiling is None:
            return self
        lead = f"{self.ceiling:g} − "
        label = f"Error ({lead}{self.label[0].lower()}{self.label[1:]})"
        return replace(self, name=lead + self.name, label=label, noun=f"error ({lead}{self.noun})", ceiling=None)

    @property
    def is_excess(self) -> bool:
        """Whether it is measured against the targets without their noise. Such a metric has no baseline."""
        return self.name.startswith("excess_")

    def with_unit(self, number: str) -> str:
        return f"{number} {self.unit}".rstrip()


@dataclass(frozen=True, kw_only=True)
class Measure:
    """A way of scoring predictions, such as RMSE. Taking it on one part of the data gives a `Metric`."""

    name: str  # the end of its columns' names: rmse gives test_rmse, baseline_rmse and so on
    noun: str
    baseline: str | None
    unit: str = ""
    lowest: float = 0
    highest: float | None = None
    ceiling: float | None = None

    def column(self, part: Part) -> str:
        return f"{part}_{self.name}"

    def metric(self, part: Part) -> Metric:
        has_a_baseline = part == "test" and self.baseline is not None
        return Metric(
            name=self.column(part),
            label=f"{_ADJECTIVES[part]} {self.noun}" + (f" ({self.unit})" if self.unit else ""),
            noun=self.noun,
            unit=self.unit,
            lowest=self.lowest,
            highest=self.highest,
            ceiling=self.ceiling,
            baseline_column=self.column("baseline") if has_a_baseline else None,
            baseline=self.baseline if has_a_baseline else None,
            per_epoch=part in ("test", "train", "validation"),
        )


RMSE = Measure(name="rmse", noun="RMSE", baseline="predicting the training mean")
LOSS = Measure(name="loss", noun="loss", unit="nats", baseline="predicting the training frequencies")
ERROR = Measure(name="error", noun="error rate", baseline="predicting the most frequent class", highest=1.0)
ACCURACY = replace(ERROR, name="accuracy", noun="accuracy", ceiling=1.0)  # the tables derive it from the error rate
MACRO_F1 = replace(ACCURACY, name="macro_f1", noun="macro-F1")
ACCURACY_PARTS: tuple[Part, ...] = ("test", "baseline", "validation")

_RISING = re.compile(r"accuracy|f1|auc|auroc|auprc|mrr|ndcg|precision|recall|(?<![a-z])(acc|map)(?![a-z])", re.I)
_FALLING = re.compile(r"error|loss|(?<![a-z])(err|gap|r?mse|mae)(?![a-z])", re.I)
_SPELLINGS = {"f1": "F1", "r2": "R²"} | {word: word.upper() for word in ("rmse", "mse", "mae", "auc", "map", "mrr")}


def own_metric(column: str, maximize: Collection[str], largest: float) -> Metric:
    """Describe a score that a user's function has named, such as test_macro_f1. `largest` is its largest value.

    One that rises is a share, or if it passes 1 a percentage. Past 100 it has no known ceiling, and so no error.
    """
    part, _, name = column.partition("_")
    is_a_share = bool(_RISING.search(name)) and not _FALLING.search(name)
    ceiling = None
    if is_a_share or not {name, *(f"{other}_{name}" for other in _ADJECTIVES)}.isdisjoint(maximize):
        ceiling = 1.0 if largest <= 1 + 1e-6 else 100.0 if largest <= 100 else 0.0
    noun = " ".join(_SPELLINGS.get(word, word) for word in name.split("_"))
    measure = Measure(name=name, noun=noun, baseline=None, highest=(is_a_share and ceiling) or None, ceiling=ceiling)
    return measure.metric(cast(Part, part))
