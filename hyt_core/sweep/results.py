"""`load_sweep`: a sweep's results, read from the store. Needs no Ray."""

import dataclasses
import os
import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import pandas as pd
from cachetools import LRUCache

from hyt_core.analysis.comparisons import compare
from hyt_core.analysis.curves import Selection, Series, curve_label
from hyt_core.analysis.reports.page import html_report
from hyt_core.analysis.sweep_series import sweep_metrics, sweep_series
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.store import Store
from hyt_core.store.records import State
from hyt_core.store.tables import fits_table
from hyt_core.sweep.models import KeptModels
from hyt_core.sweep.scheduling.lifecycle import definition_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hyt_core.training.trained import TrainedModel

PlotKind = Literal["tokens", "epochs", "exponents", "differences", "residuals", "embeddings"]

_CAPTIONS: dict[PlotKind, str] = {
    "tokens": "{} against tokens",
    "epochs": "{} against epochs",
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
        self._metrics = sweep_metrics(self._definition.variants)
        self._series: LRUCache[Selection, list[Series]] = LRUCache(16)
        self._series_lock = threading.Lock()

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
        metric: str | None = None,
        *,
        epoch: int | None = None,
        min_tokens: float | None = None,
        max_tokens: float | None = None,
    ) -> pd.DataFrame:
        """Fit every curve, as in `fits`, for any metric, epoch or range of t. The default metric is the task's own."""
        series = self.series(Selection(metric=metric, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens))
        return fits_table([one.curve.fit for one in series], list(self.spec["vary"])).to_pandas()

    def compare(self, by: str = "curvature", metric: str | None = None) -> pd.DataFrame:
        """Return each curve minus the first along the axis `by`, paired by seed."""
        rows = [dataclasses.asdict(found) for found in compare(self.series(Selection(metric=metric)), by)]
        return pd.json_normalize(rows, sep="_").drop(columns=["points", "exponent", "alpha"], errors="ignore")

    def plot(
        self,
        kind: PlotKind | None = None,
        *,
        band: Literal["interval", "sd"] = "interval",
        compare_by: str = "curvature",
        metric: str | None = None,
        epoch: int | None = None,
        min_tokens: float | None = None,
        max_tokens: float | None = None,
        trial_id: str | None = None,
    ) -> "Figure":
        """Draw a figure: by default against tokens, or against epochs if the sweep has just one token count."""
        from hyt_core.analysis.reports import figures

        if trial_id is not None and (kind := kind or "embeddings") != "embeddings":
            raise InputError("is used only by the figure of embeddings", "trial_id")
        if kind is None:
            kind = "tokens" if any(len(variant.token_counts) > 1 for variant in self._definition.variants) else "epochs"
        if kind not in get_args(PlotKind):
            raise InputError(f"{quoted(kind)} is not known; {suggest(kind, get_args(PlotKind))}", "kind")
        if kind == "embeddings":
            return self._models.figure(trial_id, self.status.name)
        by_epoch = kind == "epochs" or epoch is not None
        plotted = self._metrics.named(metric or (self._metrics.default if by_epoch else self.headline_metric))
        title = self.status.name
        series = self.series(Selection(metric=plotted.name, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens))
        curves = [one.curve for one in series]
        with figures.drawing:
            if kind == "epochs":
                if not plotted.per_epoch:
                    raise InputError(f"{plotted.name} is measured only at the end of a trial", "metric")
                return figures.epochs_figure(self._histories(max_tokens), plotted, title, band)
            if kind == "differences":
                return figures.differences_figure(compare(series, compare_by), plotted, title)
            if kind == "tokens":
                return figures.tokens_figure(curves, plotted, title, band)
            return (figures.exponents_figure if kind == "exponents" else figures.residuals_figure)(curves, title)

    def report(self, metric: str | None = None) -> str:
        """Return one HTML page with the figures, the tables, the spec and the provenance."""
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
        chosen, figures = self._metrics.named(metric), {}
        for kind, caption in _CAPTIONS.items():
            shown = self._metrics.named(None) if kind == "epochs" and not chosen.per_epoch else chosen
            figures[caption.format(shown.label)] = render(self.plot(kind, metric=shown.name), "svg")
        return html_report(
            title=self.status.name or f"Sweep {self.id}",
            warnings=[*filter(None, [self.status.error]), *self.status.warnings],
            curves=[one.curve for one in series],
            comparisons=compare(series),
            figures=figures,
            spec=self.spec,
            provenance=provenance | {"Training time": f"{trials.trial_seconds.sum():,.0f} s, summed over trials"},
        )

    def load_model(self, trial_id: str) -> "TrainedModel":
        """Load the model of a trial that ran with `train.keep_weights`. A custom model's stored source is run."""
        return self._models.load(trial_id)

    def hyperbolicity(self) -> pd.DataFrame:
        """Return relative δ for the kept weights at the largest t, beside its control.

        `control_delta` is δ of the same cell's c = 0 embeddings, measured at this trial's curvature.
        """
        return self._models.hyperbolicity()

    @cached_property
    def _models(self) -> KeptModels:
        return KeptModels(self._store, self._definition, self.trials)

    @property
    def headline_metric(self) -> str:
        """The excess error on the tasks that exist to measure it, and otherwise the task's loss on the test set."""
        return self._metrics.headline

    def series(self, selection: Selection) -> list[Series]:
        """Return the numbers behind each curve."""
        with self._series_lock:
            if selection not in self._series:
                history, definition = None if selection.epoch is None else self.history, self._definition
                series = sweep_series(self.trials, definition.variants, definition.seeds, selection, history)
                self._series[selection] = series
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
    """Open a sweep's results. The store is by default `$HYT_STORE`, else `~/hyt-results`."""
    return Sweep(Store(store), sweep_id)
