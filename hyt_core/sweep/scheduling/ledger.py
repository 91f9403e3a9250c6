"""Track which cells of a sweep are finished, and keep its tables up to date."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import pandas as pd
import pyarrow as pa

from hyt_core.analysis.curves import Selection
from hyt_core.analysis.diagnostics import curve_warnings
from hyt_core.analysis.sweep_series import sweep_series
from hyt_core.results.derived import fits_table, with_derived_columns
from hyt_core.store import Store, tables
from hyt_core.store.records import Counts, Definition
from hyt_core.store.table_files import DamagedTable
from hyt_core.store.tables import trial_keys
from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.planning.rounds import precision_warnings, rounds, trials_after_the_pilots
from hyt_core.training.result import Result

_WRITING_SHARE = 0.02  # of the wall time, for each table: their total cost grows with the run, not with its square
_AT_A_TIME = 256  # trials that are read, or turned into rows


class Ledger:
    """Starts from the trial files in the store, and opens rounds until one has `missing` cells.

    It keeps a row for each trial, and leaves their histories in their files. One thread may `add` and open rounds while
    another calls `publish`.
    """

    def __init__(self, store: Store, definition: Definition, log: logging.Logger | None = None) -> None:
        self._store = store
        self.definition = definition
        self._log = log or logging.getLogger(__name__)
        self._origin = f"{definition.id} {definition.created}"
        self._shared = cache(partial(tables.variant_columns, definition))
        self._lock = threading.RLock()
        self._tally = Counter[str]()
        self._opened = 0
        self._fresh: list[tables.Finished] = []  # not yet in `_trials`
        self._trials = tables.trial_rows([])
        self._with_history: dict[str, list[Trial]] = {}  # by their key in the tables
        self._in_history: dict[str, float | None] | None = None  # trial_seconds of those that the stored history has
        self._stored_trials: pa.Table | None = None
        self._written: dict[str, tuple[int, float]] = {}  # table: its trials, and when it may next be written
        self._rounds = rounds(definition, lambda: self._frame(None))
        self.warnings: list[str] = []
        self.missing: list[Trial] = []  # when the round was opened
        self.devices: dict[tuple[int, int], str] = {}  # that had trained cells of each token count and seed by then
        self.next_round()

    def next_round(self) -> None:
        """Go on to the next round that has missing cells, if there is one. Every cell so far must have finished."""
        self.missing = []
        for trials in self._rounds:
            self._opened += len(trials)
            for start in range(0, len(trials), _AT_A_TIME):
                self.missing += self.collect(trials[start : start + _AT_A_TIME])
            if self.missing:
                return

    def foreseen(self) -> list[Trial]:
        """List the missing cells, with stand-ins for those that will follow the pilots. This is for estimates."""
        return self.missing + (trials_after_the_pilots(self.definition) if self._opened < self.definition.total else [])

    def collect(self, trials: Sequence[Trial]) -> list[Trial]:
        """Take these trials' results from the store. Returns those that it lacks."""
        lacking = []
        for trial, stored in zip(trials, self._store.files.map(self._read, trials), strict=True):
            if stored is None:
                lacking.append(trial)
            else:
                self.devices[trial.cell.tokens, trial.cell.seed] = "cuda" if stored[0].device == "cuda" else "cpu"
                self._note(trial, stored[0], reused=stored[1] != self._origin)
        return lacking

    def add(self, trial: Trial, result: Result) -> None:
        """Store a result durably. A failure goes into this sweep's table only, so that resuming tries it again."""
        if result.status != "failed":
            self._store.write_trial(trial.id, result, self._origin)
        self._note(trial, result, reused=False)

    def counts(self) -> Counts:
        with self._lock:
            total = max(self.definition.total, self._opened)
            tally = self._tally
            return Counts(total=total, pending=total - tally["ok"] - tally["diverged"] - tally["failed"], **tally)

    def publish(self, *, final: bool = True) -> Counts:
        """Rewrite the tables that have changed, unless it is too soon and this is not `final`."""
        with self._lock:
            counts = self.counts()
            rows = self._rows()
        for name, write in (
            ("history", self._write_history),
            ("trials", self._write_trials),
            ("fits", self._write_fits),
        ):
            written, not_before = self._written.get(name, (-1, 0.0))
            if written != len(rows) and (final or time.monotonic() >= not_before):
                started = time.thread_time()
                write(rows)
                pause = (time.thread_time() - started) / _WRITING_SHARE
                self._written[name] = len(rows), time.monotonic() + pause
        return counts

    def _read(self, trial: Trial) -> tuple[Result, str] | None:
        """Read a trial's result and origin. Of its history only the first epoch is kept, to show that it has one."""
        try:
            stored = self._store.read_trial(trial.id)
        except ValueError as error:
            self._log.warning("%s; that cell will run again", error)
            return None
        wants_weights = stored and stored[0].status == "ok" and trial.cell.settings.train.keep_weights
        if stored is None or (wants_weights and not self._store.has_weights(trial.id)):
            return None
        if trial.candidate is not None and stored[0].why_it_cannot_be_tuned():
            return None
        del stored[0].history[1:]
        return stored

    def _note(self, trial: Trial, result: Result, *, reused: bool) -> None:
        with self._lock:
            self._tally.update({result.status: 1, "reused": int(reused)})
            self._fresh.append(self._finished(trial, replace(result, history=[], weights=None)))
            if result.history and result.status != "failed":
                self._with_history.setdefault(f"{trial.variant} {trial.id}", []).append(trial)
            if len(self._fresh) >= _AT_A_TIME:
                self._rows()

    def _finished(self, trial: Trial, result: Result) -> tables.Finished:
        return tables.Finished(trial.id, trial.cell, self._shared(trial.variant, trial.candidate), result)

    def _rows(self) -> pa.Table:
        with self._lock:
            if self._fresh:
                joined = pa.concat_tables([self._trials, tables.trial_rows(self._fresh)], promote_options="default")
                self._fresh = []
                self._trials = joined.combine_chunks() if joined.column(0).num_chunks > 32 else joined
            return self._trials

    def _frame(self, held: pa.Table | None) -> pd.DataFrame:
        return self._merged(held, self._rows()).to_pandas()

    def _merged(self, held: pa.Table | None, rows: pa.Table) -> pa.Table:
        return with_derived_columns(tables.merge_rows(held, rows), self.definition.variants)

    def _write_history(self, rows: pa.Table) -> None:
        """Add the trials that the stored history lacks, or holds from another run of the same cell."""
        if self._in_history is None:
            self._stored_trials = self._store.stored_trials(self.definition.id)
            seconds = _seconds_by_key(self._stored_trials) if self._stored_trials else {}
            self._in_history = {
                key: seconds.get(key, -1) for key in self._store.trials_with_history(self.definition.id)
            }
        current = {key: seconds for key, seconds in _seconds_by_key(rows).items() if key in self._with_history}
        due = [key for key, seconds in current.items() if self._in_history.get(key, -1) != seconds]
        trials = tables.merge_rows(self._stored_trials, rows)
        try:
            self._store.add_history(self.definition, trials, due, self._history_of)
        except DamagedTable:
            self._store.add_history(self.definition, trials, list(current), self._history_of, afresh=True)
        self._in_history |= current

    def _history_of(self, keys: Sequence[str]) -> pa.Table:
        def read(trial: Trial) -> list[tables.Finished]:
            try:
                stored = self._store.read_trial(trial.id)
            except ValueError:  # damaged since it was noted; the next resume trains it again
                return []
            return [self._finished(trial, stored[0])] if stored else []

        trials = [trial for key in keys for trial in self._with_history[key]]
        return tables.history_rows([one for found in self._store.files.map(read, trials) for one in found])

    def _write_trials(self, rows: pa.Table) -> None:
        """Merge the rows into the stored table. No trial or column that it held is ever lost."""
        merged = self._merged(self._store.stored_trials(self.definition.id), rows)
        self._store.write_table(self.definition.id, "trials", merged)
        self._stored_trials = merged

    def _write_fits(self, _: pa.Table) -> None:
        """Fit the stored table, which may hold trials whose files are gone, together with the latest rows."""
        definition = self.definition
        trials = self._frame(self._stored_trials)
        series = sweep_series(trials, definition.variants, definition.seeds, Selection(), None, definition.precision)
        of_curves = curve_warnings(series, trials, definition.variants, Selection())
        self.warnings = of_curves + precision_warnings(definition, trials)
        fits = fits_table([one.curve.fit for one in series])
        self._store.write_table(definition.id, "fits", fits)


def _seconds_by_key(trials: pa.Table) -> dict[str, float | None]:
    return dict(zip(trial_keys(trials).to_pylist(), trials["trial_seconds"].to_pylist(), strict=True))
