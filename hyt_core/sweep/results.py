"""`load_sweep`: a sweep's results, read from the store. Needs no Ray."""

import dataclasses
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from hyt_core.analysis.comparisons import compare
from hyt_core.analysis.curves import Metric, Selection, Series, curve_label, sweep_series
from hyt_core.analysis.reports.tables import html_report
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.store import Store
from hyt_core.store.records import State
from hyt_core.store.tables import fits_table
from hyt_core.sweep.scheduling.lifecycle import definition_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hyt_core.training.trained import TrainedModel

PlotKind = Literal["tokens", "epochs", "exponents", "differences", "residuals"]

_CAPTIONS: dict[PlotKind, str] = {
    "tokens": "RMSE against tokens",
    "epochs": "RMSE against epochs",
    "exponents": "Exponent against curvature",
    "differences": "Paired differences",
    "residuals": "Residuals of the fits",
}


class Sweep:
    """A snapshot: each table is read once, when it is first used. Load the sweep again to see later trials."""

    def __init__(self, store: Store, sweep_id: str) -> None:
        record = store.record(sweep_id)
        self._store, self._definition, self.status = store, definition_of(record), record.status()
        self.id = sweep_id
        self._series: dict[Selection, list[Series]] = {}

    def __repr__(self) -> str:
        counts = self.status.trials
        return f"<Sweep {self.id} {self.state}, {counts.ok + counts.diverged} of {counts.total} trials>"

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def spec(self) -> dict[str, Any]:
        return self.status.spec

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self._store.read_table(self.id, "trials").to_pandas()

    @cached_property
    def history(self) -> pd.DataFrame:
        return self._store.read_table(self.id, "history").to_pandas()

    @cached_property
    def fits(self) -> pd.DataFrame:
        return self._store.read_table(self.id, "fits").to_pandas()

    def fit(
        self,
        metric: Metric = "test_rmse",
        *,
        epoch: int | None = None,
        min_tokens: float | None = None,
        max_tokens: float | None = None,
    ) -> pd.DataFrame:
        """Like `fits`, for another metric, an earlier epoch or a range of t."""
        series = self.series(Selection(metric=metric, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens))
        return fits_table([one.curve.fit for one in series], list(self.spec["vary"])).to_pandas()

    def compare(self, by: str = "curvature", metric: Metric = "test_rmse") -> pd.DataFrame:
        """Each curve minus the first along the axis `by`, paired by seed."""
        rows = [dataclasses.asdict(found) for found in compare(self.series(Selection(metric=metric)), by)]
        return pd.json_normalize(rows, sep="_").drop(columns=["points", "exponent", "alpha"], errors="ignore")

    def plot(
        self,
        kind: PlotKind | None = None,
        *,
        band: Literal["interval", "sd"] = "interval",
        compare_by: str = "curvature",
        metric: Metric | None = None,
        epoch: int | None = None,
        min_tokens: float | None = None,
        max_tokens: float | None = None,
    ) -> "Figure":
        """By default against tokens; against epochs, at the largest t, if the sweep has just one token count."""
        from hyt_core.analysis.reports import figures

        if kind is None:
            kind = "tokens" if any(len(variant.token_counts) > 1 for variant in self._definition.variants) else "epochs"
        if kind not in _CAPTIONS:
            raise InputError(f"{quoted(kind)} is not known; {suggest(kind, _CAPTIONS)}", "kind")
        metric = metric or ("test_rmse" if kind == "epochs" or epoch else self.headline_metric)
        title = self.status.name
        series = self.series(Selection(metric=metric, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens))
        curves = [one.curve for one in series]
        with figures.drawing:
            if kind == "epochs":
                if metric == "excess_rmse":
                    raise InputError("excess_rmse is measured only at the end of a trial", "metric")
                return figures.epochs_figure(self._histories(max_tokens), metric, title, band)
            if kind == "differences":
                return figures.differences_figure(compare(series, compare_by), title)
            if kind == "tokens":
                return figures.tokens_figure(curves, title, band)
            return (figures.exponents_figure if kind == "exponents" else figures.residuals_figure)(curves, title)

    def report(self, metric: Metric | None = None) -> str:
        """One HTML file with the figures, the tables, the spec and the provenance."""
        from hyt_core.analysis.reports.figures import render

        metric = metric or self.headline_metric
        series, trials = self.series(Selection(metric=metric)), self.trials
        provenance = {
            "Sweep": self.id,
            "State": self.state,
            "Trials": vars(self.status.trials),
            "Metric": metric,
        }
        for column in ("data_fingerprint", "factory_digest", "engine", "device", "numerics_version", "versions"):
            provenance[column] = "; ".join(map(str, trials[column].dropna().unique())) or "none"
        return html_report(
            title=self.status.name or f"Sweep {self.id}",
            warnings=[*filter(None, [self.status.error]), *self.status.warnings],
            curves=[one.curve for one in series],
            comparisons=compare(series),
            figures={
                caption: render(self.plot(kind, metric=None if kind == "epochs" else metric), "svg")
                for kind, caption in _CAPTIONS.items()
            },
            spec=self.spec,
            provenance=provenance | {"Training time": f"{trials.trial_seconds.sum():,.0f} s, summed over trials"},
        )

    def load_model(self, trial_id: str) -> "TrainedModel":
        """The model of a trial that ran with `train.keep_weights`. A custom model's stored source is run."""
        from hyt_core.training.trained import TrainedModel

        rows = self.trials[self.trials.trial_id == trial_id]
        content = self._store.files.read(f"weights/{trial_id}/model.safetensors") if len(rows) else None
        if content is None:
            raise InputError(f"this sweep has no weights for {quoted(trial_id)}; run it with train.keep_weights: true")
        variant = self._definition.variants[rows.variant.iloc[0]]
        source = variant.factory_digest and self._store.files.read(f"inputs/{variant.factory_digest}")
        return TrainedModel(
            content, variant.settings, float(rows.curvature.iloc[0]), source.decode() if source else None
        )

    @property
    def headline_metric(self) -> Metric:
        """The excess error on the tasks that exist to measure it, and otherwise the test error."""
        known_rate = all(variant.settings.task.kind in ("teacher", "holder") for variant in self._definition.variants)
        return "excess_rmse" if known_rate else "test_rmse"

    def series(self, selection: Selection) -> list[Series]:
        """The numbers behind each curve."""
        if selection not in self._series:
            if len(self._series) > 16:
                self._series.clear()
            history, definition = None if selection.epoch is None else self.history, self._definition
            self._series[selection] = sweep_series(
                self.trials, definition.variants, definition.seeds, selection, history
            )
        return self._series[selection]

    def _histories(self, max_tokens: float | None) -> list[tuple[str, pd.DataFrame]]:
        histories = []
        for (number, c), rows in self.history[self.history.tokens <= (max_tokens or 1e99)].groupby(
            ["variant", "curvature"]
        ):
            label = f"{curve_label(c, self._definition.variants[number].vary)}, t = {rows.tokens.max():,}"
            histories.append((label, rows[rows.tokens == rows.tokens.max()]))
        return histories


def load_sweep(sweep_id: str, store: str | os.PathLike[str] | None = None) -> Sweep:
    """The store is by default `$HYT_STORE`, else `~/hyt-results`."""
    return Sweep(Store(store), sweep_id)
