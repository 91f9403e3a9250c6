"""`Sweep` and `load_sweep`: a sweep's results, as the Python API gives them. Needs no Ray."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from hyt_core.analysis.curves import Selection, Series
from hyt_core.analysis.laws.law import Law
from hyt_core.analysis.laws.of_sweeps import SizeColumn
from hyt_core.analysis.stats.multiplier import Multiplier
from hyt_core.results.charts.chart import Band, Look, Width
from hyt_core.results.derived import fits_table
from hyt_core.results.documents import forecasts_document
from hyt_core.results.mistakes import mistakes
from hyt_core.results.stored import StoredSweep
from hyt_core.results.text.methods import methods_paragraph
from hyt_core.results.view import View
from hyt_core.settings import InputError
from hyt_core.store import Store
from hyt_core.store.records import State
from hyt_core.store.tables import column_name
from hyt_core.tasks.confusions import WorstClass

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hyt_core.results.charts.figures import FigureKind


class Sweep:
    """A snapshot: each table is read once, when it is first used. Load the sweep again to see later trials."""

    def __init__(self, store: Store, sweep_id: str) -> None:
        self._stored = StoredSweep(store, sweep_id)
        self.id, self.status = sweep_id, self._stored.status

    def __repr__(self) -> str:
        counts = self.status.trials
        return f"<Sweep {self.id} {self.state}, {counts.ok + counts.diverged} of {counts.total} trials>"

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def spec(self) -> dict[str, Any]:
        return self.status.spec

    @property
    def trials(self) -> pd.DataFrame:
        return self._stored.trials

    @cached_property
    def history(self) -> pd.DataFrame:
        return self._stored.store.read_table(self.id, "history").to_pandas()

    @cached_property
    def fits(self) -> pd.DataFrame:
        return self._stored.store.read_table(self.id, "fits").to_pandas()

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
        return fits_table([one.curve.fit for one in series]).to_pandas()

    def compare(
        self, by: str | None = None, metric: str | None = None, *, reference: str | None = None
    ) -> pd.DataFrame:
        """Return data multipliers and differences, paired by seed, against the first curve along the axis `by`.

        That is by default the arm, or without arms the curvature. `reference`, a curve's label or an arm's name,
        compares every curve with that one instead.
        """
        rows = []
        view = View((self._stored,), Selection(metric=metric), compare_by=by, reference=reference)
        for found in view.document.comparisons:
            row = dataclasses.asdict(dataclasses.replace(found, data_multiplier=found.data_multiplier or Multiplier()))
            rows.append(
                {name: value for name, value in row.items() if name not in ("points", "data_multiplier_by_level")}
            )
        null_differences = ["exponent", "alpha", "log_data_multiplier"]  # the others have a column for each field
        return pd.json_normalize(rows, sep="_").drop(columns=null_differences, errors="ignore")

    def forecast(
        self, at: Sequence[float] = (), *, target: float | None = None, metric: str | None = None
    ) -> pd.DataFrame:
        """Return each curve's forecast at the sizes `at`, by default 2, 4 and 8 times its largest.

        With a `target`, a value of the metric, the columns `needed`, `needed_low` and `needed_high` give the amount
        of data that reaches it, `needed_more` how much that is beyond the training pool, and `outcome` says whether it
        was measured.
        """
        rows = []
        for curve in forecasts_document(self.series(Selection(metric=metric)), list(at), target).forecasts:
            place = {"label": curve.label, "curvature": curve.curvature}
            place |= {column_name(name): value for name, value in curve.vary.items()}
            answer: dict[str, Any] = {"note": " ".join(filter(None, [curve.note, *curve.warnings])) or None}
            found = curve.tokens_needed
            if found:
                answer |= {
                    "needed": found.tokens,
                    "needed_low": found.low,
                    "needed_high": found.high,
                    "needed_more": found.more,
                    "outcome": found.outcome,
                }
            for point in list(map(vars, curve.points)) or [{}]:
                rows.append(place | {"metric": curve.metric, "unit": curve.unit} | point | answer)
        return pd.DataFrame(rows)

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
        selection = Selection(metric=metric, min_tokens=min_tokens, max_tokens=max_tokens)
        every = View((self._stored,), selection, size=size).law_runs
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

    def candidates(self) -> pd.DataFrame:
        """Return each candidate of `tune` at each curve and t, with its wins and its mean validation score."""
        rows = []
        for choice in View((self._stored,)).choices():
            for candidate in choice.candidates:
                settings = {column_name(name): value for name, value in (choice.vary | candidate.settings).items()}
                scores = {"wins": candidate.wins, choice.metric: candidate.validation, "diverged": candidate.diverged}
                rows.append({"curvature": choice.curvature, "tokens": choice.tokens} | settings | scores)
        return pd.DataFrame(rows)

    def plot(
        self,
        kind: "FigureKind | None" = None,
        *,
        band: Band = "interval",
        compare_by: str | None = None,
        reference: str | None = None,
        metric: str | None = None,
        epoch: int | None = None,
        min_tokens: float | None = None,
        max_tokens: float | None = None,
        trial_id: str | None = None,
        width: Width = "page",
    ) -> "Figure":
        """Draw a figure: by default against tokens, or against epochs if the sweep has just one token count."""
        from hyt_core.results.charts.figures import figure  # matplotlib is slow to import

        selection = Selection(metric=metric, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens)
        view = View((self._stored,), selection, is_for_reading=True, compare_by=compare_by, reference=reference)
        return figure(view, kind, Look(band=band, width=width), trial_id)

    def report(
        self,
        metric: str | None = None,
        *,
        band: Band = "interval",
        compare_by: str | None = None,
        reference: str | None = None,
        epoch: int | None = None,
        min_tokens: float | None = None,
        max_tokens: float | None = None,
    ) -> str:
        """Return one HTML page with the answer, the figures, the tables, the methods, the spec and the provenance."""
        from hyt_core.results.report import html_report

        selection = Selection(metric=metric, epoch=epoch, min_tokens=min_tokens, max_tokens=max_tokens)
        return html_report(
            View((self._stored,), selection, is_for_reading=True, compare_by=compare_by, reference=reference),
            Look(band=band),
        )

    def methods(self, metric: str | None = None) -> str:
        """Return a paragraph for a paper, which states what was run."""
        return methods_paragraph(self._stored, metric)

    def worst_classes(self, trial_id: str | None = None) -> pd.DataFrame:
        """Return the classes that a classifier gets wrong most on the test set, and what it takes each for.

        The default trial is the first seed of the most accurate curve, at its largest size.
        """
        columns = [item.name for item in dataclasses.fields(WorstClass)]
        return pd.DataFrame(map(vars, mistakes(self._stored, trial_id).classes), columns=columns)

    def load_model(self, trial_id: str) -> Any:
        """Load the model of a trial that ran with `train.keep_weights`. It has `predict` and `labels`.

        Only a custom model runs stored code: its own source.
        """
        return self._stored.models.load(trial_id)

    def hyperbolicity(self) -> pd.DataFrame:
        """Return relative δ for the kept weights at the largest t, beside its control.

        `control_delta` is δ of the same cell's c = 0 embeddings, measured at this trial's curvature.
        """
        return self._stored.models.hyperbolicity()

    @property
    def headline_metric(self) -> str:
        """The excess error on the tasks that exist to measure it, and otherwise the task's loss on the test set."""
        return self._stored.metrics.headline

    def series(self, selection: Selection) -> list[Series]:
        """Return the numbers behind each curve."""
        return self._stored.series(selection)


def load_sweep(sweep_id: str, store: str | os.PathLike[str] | None = None) -> Sweep:
    """Open a sweep's results. The store is by default `$HYT_STORE`, else `~/hyt-results`."""
    return Sweep(Store(store), sweep_id)
