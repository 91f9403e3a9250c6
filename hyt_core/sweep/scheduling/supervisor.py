"""See that a store has a scheduler while sweeps are waiting. The service and `run_sweep` each have one of these."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from hyt_core.store import Store
from hyt_core.store.records import SweepRecord
from hyt_core.sweep.cluster.child_process import ChildProcess
from hyt_core.sweep.cluster.jobs import ClusterError, SchedulerJob
from hyt_core.sweep.scheduling import lifecycle

_STRIKES_ALLOWED = 12  # killed schedulers in a row that get no trial further; one that exits by itself counts as four
_SILENT_SECONDS_ALLOWED = 180  # after which our scheduler is replaced, whether it hangs or has never started


class Supervisor:
    def __init__(self, store: Store, start: Callable[[], ChildProcess | SchedulerJob]) -> None:
        self._store, self._start = store, start
        self._strikes: dict[str, tuple[object, int]] = {}  # request: its progress at the last death, and strikes since
        self._silent_since = math.inf
        self.scheduler: ChildProcess | SchedulerJob | None = None  # the one that it started

    def step(self, unfinished: Sequence[SweepRecord]) -> None:
        """Start a scheduler if one of these sweeps waits and none is alive. Fail those on which it keeps dying."""
        code = self.scheduler.exit_code() if self.scheduler else None
        if self.scheduler and code is not None:
            output = self.scheduler.last_output()
            self.stop()
            for record in unfinished if code else ():
                if self._is_exhausted(record, code):
                    lifecycle.fail(self._store, record, f"The scheduler keeps dying. Its last output: {output}")
            return
        is_silent = self.scheduler is not None and self._store.read_presence("scheduler") is None
        self._silent_since = min(self._silent_since, time.monotonic()) if is_silent else math.inf
        if time.monotonic() - self._silent_since > _SILENT_SECONDS_ALLOWED:
            self.stop()
        is_needed = self.scheduler is None and any(record.state != "running" for record in unfinished)
        if is_needed and self._store.read_presence("scheduler") is None:
            self._store.check()  # a scheduler could not even say why it failed
            self.scheduler = self._start()

    def stop(self) -> None:
        scheduler, self.scheduler = self.scheduler, None
        self._silent_since = math.inf
        if scheduler:
            with suppress(ClusterError):
                scheduler.stop()

    def leave(self, own: Sequence[str] = ()) -> None:
        """Stop the scheduler, unless it is running sweeps besides these. Then it exits when they have ended."""
        presence = self._store.read_presence("scheduler")
        if self.scheduler and presence and set(presence.sweeps) - set(own):
            self.scheduler.let_go()
            self.scheduler = None
        self.stop()

    def _is_exhausted(self, record: SweepRecord, exit_code: int) -> bool:
        counts = record.status().trials
        token = record.request.token if record.request else ""
        progress = counts.ok + counts.diverged, self._store.files.stamps("checkpoints")
        progress_before, strikes = self._strikes.pop(token, (None, 0))
        exited_by_itself = 0 < exit_code < 128
        strikes = (strikes if progress == progress_before else 0) + (4 if exited_by_itself else 1)
        if strikes < _STRIKES_ALLOWED:
            self._strikes[token] = progress, strikes
        return strikes >= _STRIKES_ALLOWED
