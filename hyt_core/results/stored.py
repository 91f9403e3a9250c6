"""`StoredSweep`: one reading of a sweep's tables, from which views take their numbers."""

import math
import threading
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache

from hyt_core.analysis.curves import Selection, Series
from hyt_core.analysis.sweep_metrics import SweepMetrics, names_its_scores, sweep_metrics
from hyt_core.analysis.sweep_series import sweep_series
from hyt_core.results.kept_models import KeptModels
from hyt_core.store import Store
from hyt_core.store.records import definition_of


class StoredSweep:
    """Reads the table of trials once, when it is first used, and keeps the curves that it has fitted."""

    def __init__(self, store: Store, sweep_id: str) -> None:
        record = store.record(sweep_id)
        self.id = sweep_id
        self.store = store
        self.status = record.status()
        self.definition = definition_of(record)
        self.variants = self.definition.variants
        self._series: LRUCache[Selection, list[Series]] = LRUCache(16)
        self._series_lock = threading.Lock()

    @property
    def spec(self) -> dict[str, Any]:
        return self.status.spec

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.store.read_table(self.id, "trials").to_pandas()

    @cached_property
    def metrics(self) -> SweepMetrics:
        return sweep_metrics(self.variants, self.trials if any(map(names_its_scores, self.variants)) else None)

    @cached_property
    def models(self) -> KeptModels:
        return KeptModels(self.store, self.definition, self.trials)

    def series(self, selection: Selection) -> list[Series]:
        """Return the numbers behind each curve."""
        with self._series_lock:
            if selection not in self._series:
                definition = self.definition
                history = None if selection.epoch is None else self._history_at(selection.epoch)
                self._series[selection] = sweep_series(
                    self.trials, definition.variants, definition.seeds, selection, history, definition.precision
                )
            return self._series[selection]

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

    def histories(self, selection: Selection) -> dict[tuple[int, float], pd.DataFrame]:
        """Return each curve's history at its largest t in the range, by variant and curvature."""
        in_time = pc.field("epoch") <= (selection.epoch or math.inf)
        columns = ["variant", "curvature", "tokens", "seed", "epoch", self.metrics.named(selection.metric).name]
        with self.store.open_table(self.id, "history") as file:
            pieces = (piece.filter(in_time)["trial_id"].unique() for piece in file.pieces(["trial_id", "epoch"]))
            evaluated = self.trials.trial_id.isin({name for piece in pieces for name in piece.to_pylist()})
            trials = self.trials[self.trials.selected & selection.in_range(self.trials.tokens) & evaluated]
            largest = trials[trials.tokens == trials.groupby(["variant", "curvature"]).tokens.transform("max")]
            shown = in_time & pc.field("trial_id").isin(pa.array(largest.trial_id, pa.string()))
            kept = (piece.filter(shown).select(columns) for piece in file.pieces(["trial_id", *columns]))
            history = pa.concat_tables([file.empty(columns), *kept]).to_pandas()
        curves = history.groupby(["variant", "curvature"])
        return {place: rows[rows.tokens == rows.tokens.max()] for place, rows in curves}
