"""`load_sweep`: a sweep's results, read from the store. Needs no Ray."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from hyt_core.analysis.curves import Selection, Series, sweep_series
from hyt_core.store import Store
from hyt_core.store.records import State
from hyt_core.sweep.lifecycle import definition_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Sweep:
    """A snapshot: each table is read once, when it is first used. Load the sweep again to see later trials."""

    def __init__(self, store: Store, sweep_id: str) -> None:
        record = store.record(sweep_id)
        self._store, self._definition, self.status = store, definition_of(record), record.status()
        self.id = sweep_id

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

    def series(self, selection: Selection) -> list[Series]:
        history = None if selection.epoch is None else self.history
        return sweep_series(self.trials, self._definition.variants, self._definition.seeds, selection, history)


def load_sweep(sweep_id: str, store: str | os.PathLike[str] | None = None) -> Sweep:
    """The store is by default `$HYT_STORE`, else `~/hyt-results`."""
    return Sweep(Store(store), sweep_id)
