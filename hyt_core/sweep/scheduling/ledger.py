"""Track which cells of a sweep are finished, and keep its tables up to date."""

import logging
import threading
import time
from collections import Counter
from functools import cache, partial

import pyarrow as pa

from hyt_core.analysis.curves import Selection
from hyt_core.analysis.diagnostics import curve_warnings
from hyt_core.analysis.sweep_series import sweep_series
from hyt_core.store import Store
from hyt_core.store.records import Counts, Definition
from hyt_core.store.tables import fits_table, merge_rows, result_tables, variant_columns, with_derived_columns
from hyt_core.sweep.planning.grid import Trial, trials_of
from hyt_core.training.result import Result

log = logging.getLogger(__name__)

_WRITING_SHARE = 0.02  # of the wall time, for each table: their total cost grows with the run, not with its square


class Ledger:
    """Starts from the trial files in the store. One thread may `add` while another calls `publish`."""

    def __init__(self, store: Store, definition: Definition) -> None:
        self._store, self.definition = store, definition
        self._origin = f"{definition.id} {definition.created}"
        self._shared = cache(partial(variant_columns, definition))
        self._lock, self._tally = threading.Lock(), Counter[str]()
        self._unpublished: list[tuple[Trial, Result]] = []
        self._trials, self._history = result_tables([])
        self._stored_trials: pa.Table | None = None
        self._written: dict[str, tuple[int, float]] = {}  # table: its trials, and when it may next be written
        self.warnings: list[str] = []

        self.missing: list[Trial] = []  # when the ledger was opened
        self.devices: dict[tuple[int, int], str] = {}  # that had trained cells of each token count and seed by then
        trials = trials_of(definition)
        for trial, stored in zip(trials, store.files.map(self._read, trials), strict=True):
            if stored is None:
                self.missing.append(trial)
            else:
                self.devices[trial.cell.tokens, trial.cell.seed] = "cuda" if stored[0].device == "cuda" else "cpu"
                self._note(trial, stored[0], reused=stored[1] != self._origin)

    def add(self, trial: Trial, result: Result) -> None:
        """Store a result durably. A failure goes into this sweep's table only, so that resuming tries it again."""
        if result.status != "failed":
            self._store.write_trial(trial.id, result, self._origin)
        result.weights = None
        self._note(trial, result, reused=False)

    def counts(self) -> Counts:
        with self._lock:
            total, tally = self.definition.total, self._tally
            return Counts(total=total, pending=total - tally["ok"] - tally["diverged"] - tally["failed"], **tally)

    def publish(self, *, final: bool = True) -> Counts:
        """Rewrite the tables that have changed, unless it is too soon and this is not `final`."""
        counts = self.counts()
        with self._lock:
            fresh, self._unpublished = self._unpublished, []
        if fresh:
            finished = [(t.id, t.cell, self._shared(t.variant, t.candidate), result) for t, result in fresh]
            trials, history = result_tables(finished)
            self._trials, self._history = (
                _joined(*pair) for pair in ((self._trials, trials), (self._history, history))
            )
        for name, write in (
            ("history", self._write_history),
            ("trials", self._write_trials),
            ("fits", self._write_fits),
        ):
            rows, not_before = self._written.get(name, (-1, 0.0))
            if rows != len(self._trials) and (final or time.monotonic() >= not_before):
                started = time.thread_time()
                write()
                pause = (time.thread_time() - started) / _WRITING_SHARE
                self._written[name] = len(self._trials), time.monotonic() + pause
        return counts

    def _read(self, trial: Trial) -> tuple[Result, str] | None:
        try:
            stored = self._store.read_trial(trial.id)
        except ValueError as error:
            log.warning("%s; that cell will run again", error)
            return None
        wants_weights = stored and stored[0].status == "ok" and trial.cell.settings.train.keep_weights
        return None if wants_weights and not self._store.has_weights(trial.id) else stored

    def _note(self, trial: Trial, result: Result, *, reused: bool) -> None:
        with self._lock:
            self._tally.update({result.status: 1, "reused": int(reused)})
            self._unpublished.append((trial, result))

    def _write_history(self) -> None:
        self._store.add_rows(self.definition, "history", self._history)

    def _write_trials(self) -> None:
        self._stored_trials = self._store.add_rows(self.definition, "trials", self._trials)

    def _write_fits(self) -> None:
        """Fit the stored table, which may hold trials whose files are gone, together with the latest rows."""
        definition = self.definition
        trials = with_derived_columns(merge_rows(self._stored_trials, self._trials), definition.variants).to_pandas()
        series = sweep_series(trials, definition.variants, definition.seeds, Selection())
        self.warnings = curve_warnings(series, trials, definition.variants)
        fits = fits_table([one.curve.fit for one in series], list(definition.spec["vary"]))
        self._store.write_fits(definition.id, fits)


def _joined(table: pa.Table, more: pa.Table) -> pa.Table:
    joined = pa.concat_tables([table, more])
    return joined.combine_chunks() if joined.column(0).num_chunks > 32 else joined
