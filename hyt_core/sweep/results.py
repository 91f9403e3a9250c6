"""`load_sweep`: a sweep's results, read from the store. Needs no Ray."""

import dataclasses
import math
import os
import threading
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache

from hyt_core.analysis.comparisons import compare
from hyt_core.analysis.curves import Selection, Series, curve_label
from hyt_core.analysis.documents import Fits, fits_document
from hyt_core.analysis.laws.documents import LawQuestions, LawRuns, Laws, laws_document
from hyt_core.analysis.laws.law import Law
from hyt_core.analysis.laws.of_sweeps import SizeColumn, size_axes, sweep_laws
from hyt_core.analysis.laws.widths import width_trends
from hyt_core.analysis.reports.methods import methods_paragraph
from hyt_core.analysis.reports.page import html_report
from hyt_core.analysis.stats.multiplier import Multiplier
from hyt_core.analysis.sweep_series import sweep_metrics, sweep_series
from hyt_core.analysis.tuning import Choice, choices
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.store import Store
from hyt_core.store.records import State
from hyt_core.store.tables import column_name, fits_table
from hyt_core.sweep.models import KeptModels
from hyt_core.sweep.scheduling.lifecycle import definition_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hyt_core.training.trained import TrainedModel

PlotKind = Literal[
    "tokens",
    "epochs",
    "exponents",
    "differences",
    "residuals",
    "embeddings",
    "widths",
    "law",
    "isoflop",
    "law_residuals",
]

_CAPTIONS: dict[PlotKind, str] = {
    "tokens": "{} against tokens",
    "epochs": "{} against epochs",
    "exponents": "Exponent against curvature",
    "differences": "Paired differences",
    "residuals": "Residuals of the fits",
    "widths": "Exponent against width",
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
        """Return data multipliers and differences, paired by seed, against the first curve along the axis `by`."""
        rows = []
        for found in compare(self.series(Selection(metric=metric)), by):
            row = dataclasses.asdict(dataclasses.replace(found, data_multiplier=found.data_multiplier or Multiplier()))
            rows.append(
                {name: value for name, value in row.items() if name not in ("points", "data_multiplier_by_level")}
            )
        return pd.json_normalize(rows, sep="_").drop(columns=["exponent", "alpha"], errors="ignore")

    def law(
        self,
        metric: str | None = None,
        *,
        curvature: float | None = None,
        vary: Mapping[str, Any] | None = None,
        size: SizeColumn = "parameters",
        min_tokens: float | None = None,
        max_tokens: float | None = None,
    ) -> Law:
        """Fit the joint law in size and data, as `fit_law` does. Where there are several, name the one to fit."""
        every = self._law_runs(Selection(metric=metric, min_tokens=min_tokens, max_tokens=max_tokens), size)
        given = (vary or {}).items()
        chosen = [
            one
            for one in every
            if curvature in (None, one.curvature) and all(item in one.vary.items() for item in given)
        ]
        if len(chosen) != 1:
            raise InputError(
                f"choose one law, with curvature or vary, among: {'; '.join(one.label for one in every[:12])}"
            )
        return chosen[0].law

    @cached_property
    def _varies_the_size(self) -> bool:
        return bool(size_axes(self.trials, self._definition.variants))

    def _law_runs(self, selection: Selection, size: SizeColumn = "parameters") -> list[LawRuns]:
        return sweep_laws(self.trials, self._definition.variants, selection, size)

    def candidates(self) -> pd.DataFrame:
        """Return each candidate of `tune` at each curve and t, with its wins and its mean validation score."""
        rows = []
        for choice in self.choices():
            for candidate in choice.candidates:
                settings = {column_name(name): value for name, value in (choice.vary | candidate.settings).items()}
                scores = {"wins": candidate.wins, choice.metric: candidate.validation, "diverged": candidate.diverged}
                rows.append({"curvature": choice.curvature, "tokens": choice.tokens} | settings | scores)
        return pd.DataFrame(rows)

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
        width: Literal["column", "page"] = "page",
    ) -> "Figure":
        """Draw a figure: by default against tokens, or against epochs if the sweep has just one token count."""
        from hyt_core.analysis.reports.canvas import Look, drawing
        from hyt_core.analysis.reports.figures import curves_figure, epochs_figure
        from hyt_core.analysis.reports.law_figures import law_figure, widths_figure

        if trial_id is not None and (kind := kind or "embeddings") != "embeddings":
            raise InputError("is used only by the figure of embeddings", "trial_id")
        kind = kind or self.default_plot
        for name, value, known in (
            ("kind", kind, get_args(PlotKind)),
            ("band", band, ("interval", "sd")),
            ("width", width, ("column", "page")),
        ):
            if value not in known:
                raise InputError(f"{quoted(value)} is not known; {suggest(value, known)}", name)
        look = Look(title=self.status.name, band=band, width=width)
        if kind == "embeddings":
            return self._models.figure(trial_id, look)
        by_epoch = kind == "epochs" or epoch is not None
        plotted = self._metrics.named(metric or (self._metrics.default if by_epoch else self.headline_metric))
        selection = Selection(metric=plotted.name, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens)
        series = self.series(selection)
        if kind == "epochs" and not plotted.per_epoch:
            raise InputError(f"{plotted.name} is measured only at the end of a trial", "metric")
        with drawing:
            if kind == "epochs":
                return epochs_figure(self._histories(selection, plotted.name), plotted, look)
            if kind == "widths":
                return widths_figure(series, look)
            if kind in ("law", "isoflop", "law_residuals"):
                return law_figure(kind, self._law_runs(selection), look)
            return curves_figure(kind, series, look, compare_by)

    def report(
        self,
        metric: str | None = None,
        *,
        band: Literal["interval", "sd"] = "interval",
        compare_by: str = "curvature",
        epoch: int | None = None,
        min_tokens: float | None = None,
        max_tokens: float | None = None,
    ) -> str:
        """Return one HTML page with the answer, the figures, the tables, the methods, the spec and the provenance."""
        from hyt_core.analysis.reports.canvas import render

        chosen = self._metrics.named(metric or (self.headline_metric if epoch is None else None))
        selection = Selection(metric=chosen.name, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens)
        figures = {}
        for kind, caption in _CAPTIONS.items():
            if kind == "widths" and not width_trends(self.series(selection)):
                continue
            shown = self._metrics.named(None) if kind == "epochs" and not chosen.per_epoch else chosen
            numbers = vars(dataclasses.replace(selection, metric=shown.name))
            figure = self.plot(kind, band=band, compare_by=compare_by, **numbers)
            figures[caption.format(shown.label)] = render(figure, "svg")
        return html_report(
            title=self.status.name or f"Sweep {self.id}",
            warnings=[*filter(None, [self.status.error]), *self.status.warnings],
            series=self.series(selection),
            document=self.document(selection, compare_by),
            choices=self.choices(),
            figures=figures,
            methods=self.methods(chosen.name),
            spec=self.spec,
            provenance=self._provenance() | {name: value for name, value in vars(selection).items() if value},
        )

    def methods(self, metric: str | None = None) -> str:
        """Return a paragraph for a paper, which states what was run."""
        reported = self._metrics.named(metric or self.headline_metric)
        return methods_paragraph(self.spec, self._definition.variants, self.trials, reported)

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
                history, definition = None, self._definition
                if selection.epoch is not None:
                    history = self._history_at(selection.epoch)
                self._series[selection] = sweep_series(
                    self.trials, definition.variants, definition.seeds, selection, history, definition.precision
                )
            return self._series[selection]

    def document(self, selection: Selection, compare_by: str = "curvature") -> Fits:
        """Return the answer, the fits and the comparisons, as `GET /sweeps/{id}/fits` does."""
        is_excess = self._metrics.named(selection.metric).name.startswith("excess_")  # which has no baseline
        on_the_test_set = self.series(dataclasses.replace(selection, metric=None)) if is_excess else ()
        return fits_document(self.series(selection), compare_by, on_the_test_set)

    def choices(self) -> list[Choice]:
        """Return the candidates of `tune`, as `GET /sweeps/{id}/tuning` does."""
        return choices(self.trials, self._definition.variants)

    @property
    def default_plot(self) -> PlotKind:
        return "tokens" if any(len(variant.token_counts) > 1 for variant in self._definition.variants) else "epochs"

    def _provenance(self) -> dict[str, object]:
        trials = self.trials
        found: dict[str, object] = {"Sweep": self.id, "State": self.state, "Trials": vars(self.status.trials)}
        for column in ("data_fingerprint", "factory_digest", "engine", "device", "numerics_version", "versions"):
            found[column] = "; ".join(map(str, trials[column].dropna().unique())) or "none"
        return found | {"Training time": f"{trials.trial_seconds.sum():,.0f} s, summed over trials"}

    def _history_at(self, epoch: int) -> pd.DataFrame:
        """Read the history of one epoch, with that of the last, which an error names if the epoch has none."""
        with self._store.open_table(self.id, "history") as file:
            wanted = pc.field("epoch") == epoch
            pieces = (one.filter(wanted | (pc.field("epoch") == pc.max(one["epoch"]))) for one in file.pieces())
            return pa.concat_tables([file.empty(), *pieces]).to_pandas()

    def _histories(self, selection: Selection, metric: str) -> list[tuple[str, pd.DataFrame]]:
        """Return each curve's history at its largest t in the range, up to the selected epoch."""
        trials, in_time = self.trials, pc.field("epoch") <= (selection.epoch or math.inf)
        in_range = selection.in_range(trials.tokens)
        with self._store.open_table(self.id, "history") as file:
            pieces = (piece.filter(in_time)["trial_id"].unique() for piece in file.pieces(["trial_id", "epoch"]))
            evaluated = trials.trial_id.isin({name for piece in pieces for name in piece.to_pylist()})
            trials = trials[trials.selected & in_range & evaluated]
            largest = trials[trials.tokens == trials.groupby(["variant", "curvature"]).tokens.transform("max")]
            shown = in_time & pc.field("trial_id").isin(pa.array(largest.trial_id, pa.string()))
            columns = ["variant", "curvature", "tokens", "seed", "epoch", metric]
            kept = (piece.filter(shown).select(columns) for piece in file.pieces(["trial_id", *columns]))
            history, histories = pa.concat_tables([file.empty(columns), *kept]).to_pandas(), []
        for (number, c), rows in history.groupby(["variant", "curvature"]):
            label = f"{curve_label(c, self._definition.variants[number].vary)}, t = {rows.tokens.max():,}"
            histories.append((label, rows[rows.tokens == rows.tokens.max()]))
        return histories


def sweep_law_document(sweep: Sweep, selection: Selection, size: SizeColumn, asked: LawQuestions) -> Laws:
    """Return every joint law of a sweep, as `GET /sweeps/{id}/law` does."""
    return laws_document(sweep._law_runs(selection, size), asked)


def load_sweep(sweep_id: str, store: str | os.PathLike[str] | None = None) -> Sweep:
    """Open a sweep's results. The store is by default `$HYT_STORE`, else `~/hyt-results`."""
    return Sweep(Store(store), sweep_id)
