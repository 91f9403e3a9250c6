"""Which cells of a sweep are finished, and the tables that show it."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable

import pyarrow as pa

from hyt_core.analysis.curves import Selection, sweep_series
from hyt_core.analysis.diagnostics import curve_warnings
from hyt_core.store import Store
from hyt_core.store.records import Counts, Definition
from hyt_core.store.tables import HISTORY, TRIALS, fits_table, result_tables, settings_columns
from hyt_core.sweep.planning.grid import Trial, trials_of
from hyt_core.training.result import Result

log = logging.getLogger(__name__)

_WRITING_SHARE = 0.02  # of the wall time, for each table: their total cost grows with the run, not with its square
_ORDER = [(column, "ascending") for column in ("variant", "curvature", "tokens", "seed")]


class Ledger:
    """Starts from the trial files in the store. One thread may `add` while another calls `publish`."""

    def __init__(self, store: Store, definition: Definition) -> None:
        self._store, self.definition = store, definition
        self._origin = f"{definition.id} {definition.created}"
        self._shared = [settings_columns(number, variant) for number, variant in enumerate(definition.variants)]
        self._lock, self._tally = threading.Lock(), Counter[str]()
        self._unpublished: list[tuple[Trial, Result]] = []
        self._trials, self._history = TRIALS.empty_table(), HISTORY.empty_table()
        self._written: dict[str, tuple[int, float]] = {}  # table: its trials, and when it may next be written
        self.warnings: list[str] = []

        self.missing: list[Trial] = []  # when the ledger was opened
        trials = trials_of(definition)
        for trial, stored in zip(trials, store.files.map(self._read, trials), strict=True):
            if stored is None:
                self.missing.append(trial)
            else:
                self._note(trial, stored[0], reused=stored[1] != self._origin)

    def add(self, trial: Trial, result: Result) -> None:
        """Durable on return. A failure goes into this sweep's table only, so that resuming tries it again."""
        if result.status != "failed":
            self._store.write_trial(trial.id, result, self._origin)
        result.weights = None
        self._note(trial, result, reused=False)

    def counts(self) -> Counts:
        with self._lock:
            total, tally = self.definition.total, self._tally
            return Counts(total=total, pending=total - tally["ok"] - tally["diverged"] - tally["failed"], **tally)

    def publish(self, *, final: bool = True) -> Counts:
        """Rewrites the tables that have changed, unless it is too soon and this is not `final`."""
        counts = self.counts()
        with self._lock:
            fresh, self._unpublished = self._unpublished, []
        if fresh:
            trials, history = result_tables([(t.id, t.cell, self._shared[t.variant], result) for t, result in fresh])
            self._trials, self._history = (
                _joined(*pair) for pair in ((self._trials, trials), (self._history, history))
            )
        tables: dict[str, Callable[[], pa.Table]] = {
            "history": lambda: self._history.sort_by([*_ORDER, ("epoch", "ascending")]),
            "trials": lambda: self._trials.sort_by(_ORDER),
            "fits": self._fits,
        }
        for name, make in tables.items():
            rows, not_before = self._written.get(name, (-1, 0.0))
            if rows != len(self._trials) and (final or time.monotonic() >= not_before):
                started = time.thread_time()
                self._store.write_table(self.definition.id, name, make())
                self._written[name] = (
                    len(self._trials),
                    time.monotonic() + (time.thread_time() - started) / _WRITING_SHARE,
                )
        return counts

    def _read(self, trial: Trial) -> tuple[Result, str] | None:
        try:
            stored = self._store.read_trial(trial.id)
        except ValueError as error:
            log.warning("%s; that cell will run again", error)
            return None
        wants_weights = stored and stored[0].status == "ok" and trial.cell.settings.train.keep_weights
        return None if wants_weights and not self._store.files.stamps(f"weights/{trial.id}") else stored

    def _note(self, trial: Trial, result: Result, *, reused: bool) -> None:
        with self._lock:
            self._tally.update({result.status: 1, "reused": int(reused)})
            self._unpublished.append((trial, result))

    def _fits(self) -> pa.Table:
        definition, trials = self.definition, self._trials.to_pandas()
        series = sweep_series(trials, definition.variants, definition.seeds, Selection())
        self.warnings = curve_warnings(series, trials, definition.variants)
        return fits_table([one.curve.fit for one in series], list(definition.spec["vary"]))


def _joined(table: pa.Table, more: pa.Table) -> pa.Table:
    joined = pa.concat_tables([table, more])
    return joined.combine_chunks() if joined.column(0).num_chunks > 32 else joined
