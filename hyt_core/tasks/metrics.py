"""Name the numbers that a trial is scored by."""

from dataclasses import dataclass
from typing import Literal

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
    """One column of `trials.parquet` that can be fitted, compared, forecast and plotted. Lower is better."""

    name: str  # the column, such as test_loss
    label: str  # for an axis, with its unit: "Test loss (nats)"
    noun: str  # for a sentence: "loss"
    unit: str = ""
    baseline_column: str | None = None  # the score that a model has to beat
    baseline: str | None = None  # what gets that score: "predicting the training mean"
    highest: float | None = None  # the largest value that it can have
    per_epoch: bool = False  # whether `history.parquet` has it too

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
    baseline: str
    unit: str = ""
    highest: float | None = None

    def column(self, part: Part) -> str:
        return f"{part}_{self.name}"

    def metric(self, part: Part) -> Metric:
        held_out = part == "test"
        return Metric(
            name=self.column(part),
            label=f"{_ADJECTIVES[part]} {self.noun}" + (f" ({self.unit})" if self.unit else ""),
            noun=self.noun,
            unit=self.unit,
            highest=self.highest,
            baseline_column=self.column("baseline") if held_out else None,
            baseline=self.baseline if held_out else None,
            per_epoch=part in ("test", "train", "validation"),
        )


RMSE = Measure(name="rmse", noun="RMSE", baseline="predicting the training mean")
LOSS = Measure(name="loss", noun="loss", unit="nats", baseline="predicting the training frequencies")
ERROR = Measure(name="error", noun="error rate", baseline="predicting the most frequent class", highest=1.0)
