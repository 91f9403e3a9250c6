"""`Snapshot`: one reading of a sweep's stored results, and the analyses that the CLI, the API and `Sweep` share."""

import dataclasses
import math
import threading
from functools import cached_property
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache

from hyt_core.analysis.curves import Selection, Series, curve_label
from hyt_core.analysis.documents import Fits, fits_document
from hyt_core.analysis.laws.documents import LawRuns
from hyt_core.analysis.laws.of_sweeps import SizeColumn, size_axes, sweep_laws
from hyt_core.analysis.reports.methods import methods_paragraph
from hyt_core.analysis.sweep_series import sweep_metrics, sweep_series
from hyt_core.analysis.tuning import Choice, choices
from hyt_core.store import Store
from hyt_core.sweep.models import KeptModels
from hyt_core.sweep.scheduling.lifecycle import definition_of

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


class Snapshot:
    """Reads the table of trials once, when it is first used, and keeps the curves that it has fitted."""

    def __init__(self, store: Store, sweep_id: str) -> None:
        record = store.record(sweep_id)
        self.id, self.store, self.status = sweep_id, store, record.status()
        self.definition = definition_of(record)
        self.variants = self.definition.variants
        self.metrics = sweep_metrics(self.variants)
        self._series: LRUCache[Selection, list[Series]] = LRUCache(16)
        self._series_lock = threading.Lock()

    @property
    def spec(self) -> dict[str, Any]:
        return self.status.spec

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.store.read_table(self.id, "trials").to_pandas()

    @cached_property
    def models(self) -> KeptModels:
        return KeptModels(self.store, self.definition, self.trials)

    @cached_property
    def varies_the_size(self) -> bool:
        return bool(size_axes(self.trials, self.variants))

    def default_plot(self, metric: str | None) -> Literal["tokens", "epochs"]:
        """Plot against epochs only if there is one token count, and the metric has a history."""
        has_one_t = all(len(variant.token_counts) == 1 for variant in self.variants)
        return "epochs" if has_one_t and self.metrics.named(metric).per_epoch else "tokens"

    def law_runs(self, selection: Selection, size: SizeColumn = "parameters") -> list[LawRuns]:
        return sweep_laws(self.trials, self.variants, selection, size)

    def methods(self, metric: str | None = None) -> str:
        """Return a paragraph for a paper, which states what was run."""
        reported = self.metrics.named(metric or self.metrics.headline)
        return methods_paragraph(self.spec, self.variants, self.trials, reported)

    def series(self, selection: Selection) -> list[Series]:
        """Return the numbers behind each curve."""
        with self._series_lock:
            if selection not in self._series:
                history, definition = None, self.definition
                if selection.epoch is not None:
                    history = self._history_at(selection.epoch)
                self._series[selection] = sweep_series(
                    self.trials, definition.variants, definition.seeds, selection, history, definition.precision
                )
            return self._series[selection]

    def document(self, selection: Selection, compare_by: str = "curvature") -> Fits:
        """Return the answer, the fits and the comparisons, as `GET /sweeps/{id}/fits` does."""
        is_excess = self.metrics.named(selection.metric).is_excess
        on_the_test_set = self.series(dataclasses.replace(selection, metric=None)) if is_excess else ()
        return fits_document(self.series(selection), compare_by, on_the_test_set)

    def choices(self) -> list[Choice]:
        """Return the candidates of `tune`, as `GET /sweeps/{id}/tuning` does."""
        return choices(self.trials, self.variants)

    def provenance(self) -> dict[str, object]:
        trials = self.trials
        found: dict[str, object] = {"Sweep": self.id, "State": self.status.state, "Trials": vars(self.status.trials)}
        for column in ("data_fingerprint", "factory_digest", "engine", "device", "numerics_version", "versions"):
            found[column] = "; ".join(map(str, trials[column].dropna().unique())) or "none"
        return found | {"Training time": f"{trials.trial_seconds.sum():,.0f} s, summed over trials"}

    def _history_at(self, epoch: int) -> pd.DataFrame:
        """Read the history of one epoch, with that of the last, which an error names if the epoch has none."""
        with self.store.open_table(self.id, "history") as file:
            wanted = pc.field("epoch") == epoch
            pieces = (one.filter(wanted | (pc.field("epoch") == pc.max(one["epoch"]))) for one in file.pieces())
            return pa.concat_tables([file.empty(), *pieces]).to_pandas()

    def histories(self, selection: Selection, metric: str) -> list[tuple[str, pd.DataFrame]]:
        """Return each curve's history at its largest t in the range, up to the selected epoch."""
        trials, in_time = self.trials, pc.field("epoch") <= (selection.epoch or math.inf)
        in_range = selection.in_range(trials.tokens)
        with self.store.open_table(self.id, "history") as file:
            pieces = (piece.filter(in_time)["trial_id"].unique() for piece in file.pieces(["trial_id", "epoch"]))
            evaluated = trials.trial_id.isin({name for piece in pieces for name in piece.to_pylist()})
            trials = trials[trials.selected & in_range & evaluated]
            largest = trials[trials.tokens == trials.groupby(["variant", "curvature"]).tokens.transform("max")]
            shown = in_time & pc.field("trial_id").isin(pa.array(largest.trial_id, pa.string()))
            columns = ["variant", "curvature", "tokens", "seed", "epoch", metric]
            kept = (piece.filter(shown).select(columns) for piece in file.pieces(["trial_id", *columns]))
            history, histories = pa.concat_tables([file.empty(columns), *kept]).to_pandas(), []
        for (number, c), rows in history.groupby(["variant", "curvature"]):
            label = f"{curve_label(c, self.variants[number].vary)}, t = {rows.tokens.max():,}"
            histories.append((label, rows[rows.tokens == rows.tokens.max()]))
        return histories
