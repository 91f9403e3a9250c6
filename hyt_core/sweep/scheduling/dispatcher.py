"""The service's side of the queue: start a driver job for the oldest waiting sweep, and again if it dies."""

import logging
import threading
import time
from contextlib import suppress

from hyt_core.settings import InputError
from hyt_core.store import NoSuchSweep, Store, StoreError
from hyt_core.store.records import HEARTBEAT_SECONDS, Heartbeat
from hyt_core.sweep.cluster.jobs import ClusterError, DriverJob, Jobs
from hyt_core.sweep.cluster.node import Node
from hyt_core.sweep.scheduling import lifecycle, queue
from hyt_core.sweep.scheduling.restarts import RestartLimit

log = logging.getLogger(__name__)

_IDLE_SECONDS = 10  # requests wake it, so it looks only for drivers that died elsewhere; on S3 each look is billed


class Dispatcher:
    """Polls the store in a thread. It keeps no state that a restart would lose. `head` is restarted if it dies."""

    def __init__(self, store: Store, jobs: Jobs, head: Node | None = None) -> None:
        self._store, self.jobs, self._head = store, jobs, head
        self._active: tuple[str, DriverJob] | None = None
        self._attempts, self._trouble, self._next_beat = RestartLimit(), "", 0.0
        self._idle = False
        self.refusal: str | None = None  # why the cluster did not take the last driver
        self._woken, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._loop, name="dispatcher", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Stop polling, and stop our own head. A driver on someone else's cluster carries on."""
        self._stopping = True
        self.wake()
        self._thread.join()
        if self._head:
            self._head.stop()

    def _loop(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                self._step()
                self._trouble = ""
            except (ClusterError, StoreError) as error:
                if str(error) != self._trouble:
                    log.warning("%s; the queue waits", error)
                self._trouble = str(error)
            except Exception:
                log.exception("the dispatcher hit an unexpected error and carries on")
            self._woken.wait(0.5 if self._active else _IDLE_SECONDS if self._idle else 2)

    def _step(self) -> None:
        if self._head and self._head.process.exit_code() is not None:
            log.warning("the Ray head died; starting another")
            self._head.restart()
        if self._active:
            sweep_id, job = self._active
            if (code := job.exit_code()) is None:
                return self._beat()
            self._active = None
            with suppress(NoSuchSweep):
                self._ended(sweep_id, job, code)
        records = self._store.records()
        self._idle = not any(record.awaits_the_service for record in records)
        if self._idle:
            self.refusal = None
        else:
            self.jobs.check()  # while the cluster is away, an interrupted sweep keeps saying so
            self._beat()
            first = queue.waiting(records, service_is_alive=True)[:1]
            if first and first[0].awaits_the_service and not any(record.driver_is_alive for record in records):
                with suppress(NoSuchSweep):
                    self._start(first[0].id)
        return None

    def _beat(self) -> None:
        """Write the service's heartbeat. Call it only once Ray has answered, or sweeps would wait for us in vain."""
        if not self.refusal and time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + HEARTBEAT_SECONDS
            with suppress(StoreError):
                self._store.write_service(Heartbeat.now())

    def _start(self, sweep_id: str) -> None:
        self._store.check()  # a driver could not even say why it failed
        with lifecycle.changing:
            record = self._store.record(sweep_id)
            try:
                queued = record.awaits_the_service and lifecycle.resume(self._store, sweep_id, None).state == "queued"
            except InputError as error:  # it was queued before an upgrade, and cannot be continued
                return lifecycle.fail(self._store, record, str(error))
        if queued:
            try:
                self._active = sweep_id, DriverJob(self.jobs, sweep_id, self._store.uri, for_service=True)
            except ClusterError as error:
                self.refusal = str(error)
                raise
            self.refusal = None
            log.info("sweep %s: driver submitted", sweep_id)
        return None

    def _ended(self, sweep_id: str, job: DriverJob, code: int) -> None:
        record = self._store.record(sweep_id)
        log.info("sweep %s: driver ended with code %d, %s", sweep_id, code, record.state)
        if code and record.awaits_the_service and self._attempts.exhausted(record, code):
            lifecycle.fail(self._store, record, f"The driver keeps dying. Its last output: {job.last_output()}")
