"""Write a running sweep's heartbeat, log and tables to the store, from background threads."""

import logging
import math
import threading
import time
from collections import deque
from contextlib import suppress

from hyt_core.models.kind import Activity
from hyt_core.store import NoSuchSweep, Store, StoreError
from hyt_core.store.records import HEARTBEAT_SECONDS, SILENT_SECONDS, Heartbeat, Progress, RunningTrial, State
from hyt_core.sweep.scheduling.ledger import Ledger

_POLL_SECONDS = 0.25
_LOG_LINES = 2000
_RESERVE = "reserve"  # given up on a full disk, to make room for saying so


class Reporter(logging.Handler):
    """Runs beside a sweep's thread, and tells it when to stop.

    `withdrawn` is the state to end in, once the request that it serves is no longer wanted. `trouble` is set when the
    store keeps refusing heartbeats, as on a full disk: readers would take the scheduler for dead, and not know why.
    """

    def __init__(self, store: Store, sweep_id: str, token: str) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._store, self._id, self._token = store, sweep_id, token
        earlier = (store.read(sweep_id, "driver.log") or b"").decode(errors="replace").splitlines()
        self._lines = deque(earlier, _LOG_LINES)
        self._log_changed = False
        self._done = threading.Event()
        self._deleted = False
        self._threads = [threading.Thread(target=target, daemon=True) for target in (self._beat, self._publish)]
        self.log = logging.Logger(sweep_id, logging.INFO)  # not from getLogger, which would keep it for ever
        self.log.addHandler(self)
        self.withdrawn: State | None = None
        self.trouble: StoreError | None = None
        self.seconds_left: float | None = None
        self.waiting_for: str | None = None
        self.activity: Activity | None = None
        self.running: list[RunningTrial] = []
        self.passing_warnings: list[str] = []  # of a trouble that may end

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.extend(self.format(record).splitlines())
        self._log_changed = True

    def start(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._counts = ledger.publish()
        self._store.write(self._id, _RESERVE, bytes(2**16))
        self._write("running")
        for thread in self._threads:
            thread.start()

    def finish(self, state: State, error: str | None, error_field: str | None = None) -> None:
        """Write the final state. The tables go first, so that whoever sees that state finds them complete."""
        self._done.set()
        for thread in self._threads:
            thread.join()
        self._check_request()
        if self._deleted:
            return self._store.delete_remains(self._id, self._token)
        try:
            self._ledger.publish()
        except StoreError as trouble:
            state = "failed"
            error = error or str(trouble)
        self._counts = self._ledger.counts()
        self._store.delete_file(self._id, _RESERVE)
        self.log.info("%s%s", state, f": {error}" if error else "")
        with suppress(StoreError):
            self._write_log()
        self._write(state, error, error_field)
        return self._store.delete_remains(self._id, self._token)

    def _beat(self) -> None:
        """Write heartbeats, in a thread of their own so that a slow table never makes the scheduler look dead."""
        last = time.monotonic()
        shown = (self._counts, self.waiting_for)
        refused_since = math.inf
        while not self._done.wait(_POLL_SECONDS):
            try:
                self._check_request()
            except StoreError:  # the sweep's thread decides how long to sit out an outage
                continue
            news = self._counts, self.waiting_for
            if self._deleted or (shown == news and time.monotonic() - last < HEARTBEAT_SECONDS):
                continue
            last = time.monotonic()
            shown = news
            try:
                self._write("running")
                refused_since = math.inf
            except StoreError as error:
                refused_since = math.inf if error.may_pass else min(refused_since, last)
                self.trouble = error if last - refused_since > SILENT_SECONDS / 3 else None
            with suppress(StoreError):
                self._write_log()

    def _publish(self) -> None:
        while not self._done.wait(_POLL_SECONDS) and not self.withdrawn:
            with suppress(StoreError):
                self._counts = self._ledger.publish(final=False)

    def _check_request(self) -> None:
        try:
            record = self._store.record(self._id)
        except NoSuchSweep:
            self.withdrawn, self._deleted = "cancelled", True
        else:
            self._deleted = False  # if it was, it has been submitted again
            superseded = record.request is not None and record.request.token != self._token
            has_left = record.request is not None and record.request.owner_has_left
            is_cancelled = superseded or record.cancelled_token == self._token
            self.withdrawn = "cancelled" if is_cancelled else "interrupted" if has_left else None

    def _write(self, state: State, error: str | None = None, error_field: str | None = None) -> None:
        is_running = state == "running"
        progress = Progress(
            token=self._token,
            state=state,
            counts=self._counts,
            writer=Heartbeat.now(),
            error=error,
            error_field=error_field,
            waiting_for=self.waiting_for,
            activity=self.activity,
            seconds_left=self.seconds_left,
            warnings=self._ledger.warnings + (self.passing_warnings if is_running else []),
            running=self.running if is_running else [],
        )
        self._store.write_progress(self._id, progress)

    def _write_log(self) -> None:
        if self._log_changed:
            self._log_changed = False
            self._store.write(self._id, "driver.log", "".join(f"{line}\n" for line in list(self._lines)).encode())
