"""The service's background work: keep a scheduler running while its sweeps wait, and its own Ray head alive."""

import logging
import threading
import time
from contextlib import suppress

from hyt_core.store import Store, StoreError
from hyt_core.store.records import FOR_THE_SERVICE, HEARTBEAT_SECONDS, Heartbeat, Presence, SweepRecord
from hyt_core.sweep.cluster.jobs import ClusterError, Jobs, SchedulerJob
from hyt_core.sweep.cluster.node import Node
from hyt_core.sweep.scheduling import lifecycle
from hyt_core.sweep.scheduling.supervisor import Supervisor

log = logging.getLogger(__name__)

_IDLE_SECONDS = 10  # requests wake it, so it looks only for schedulers that died elsewhere; on S3 each look is billed


class Upkeep:
    """Polls the store in a thread. It keeps no state that a restart would lose. `head` is restarted if it dies."""

    def __init__(self, store: Store, jobs: Jobs, head: Node | None = None) -> None:
        self._store, self.jobs, self._head = store, jobs, head
        self._supervisor = Supervisor(store, self._start_scheduler)
        self._trouble: str | None = None
        self._has_work, self._next_beat = False, 0.0
        self.refusal: str | None = None  # why the cluster did not take the last scheduler
        self._woken = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._loop, name="upkeep", daemon=True)

    def scheduler_trouble(self) -> str | None:
        """Say why sweeps would not be trained although the cluster answers."""
        silent = self._has_work and self._store.silent_scheduler()
        return self.refusal or (f"sweeps wait for {silent}" if silent else None)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Attend to a sweep that was just queued."""
        self._beat(at_once=self._store.read_presence("service") is None)
        self._store.notify_scheduler()  # one started by `hyt run` takes the service's sweeps once it sees the service
        self._woken.set()

    def stop(self) -> None:
        """Stop polling, and stop our own head. On someone else's cluster, a scheduler that is at work carries on."""
        self._stopping = True
        self._woken.set()
        self._thread.join()
        if self._head:
            self._head.stop()
        else:
            with suppress(StoreError):
                self._supervisor.leave()

    def step(self) -> None:
        try:
            self._supervise()
            trouble = None
        except (ClusterError, StoreError) as error:
            trouble = f"{'the cluster' if isinstance(error, ClusterError) else 'the store'}: {error}"
            if trouble != self._trouble:
                log.warning("sweeps wait for %s", trouble)
        is_news = trouble != self._trouble
        self._trouble = trouble
        if self._has_work:
            self._beat(at_once=is_news)

    def _loop(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                self.step()
            except Exception:
                log.exception("the service's upkeep hit an unexpected error and carries on")
            self._woken.wait(1 if self._has_work else _IDLE_SECONDS)

    def _supervise(self) -> None:
        if self._head and self._head.process.exit_code() is not None:
            log.warning("the Ray head died; starting another")
            self._head.restart()
        unfinished = [record for record in self._store.records() if _is_ours_and_unfinished(record)]
        self._has_work = bool(unfinished)
        if not unfinished:
            self.refusal = None
            return
        self._supervisor.step(unfinished)
        scheduler = self._store.read_presence("scheduler")
        if scheduler is None:
            self._store.check()  # it may be alive, and unable to say so
        for record in unfinished if scheduler and scheduler.started_for == FOR_THE_SERVICE else ():
            if scheduler and record.is_waiting and record.id in scheduler.declined:
                cause = scheduler.declined[record.id]
                lifecycle.fail(self._store, record, f"The scheduler on the cluster cannot train it: {cause}")

    def _start_scheduler(self) -> SchedulerJob:
        self.jobs.check()
        try:
            job = SchedulerJob(self.jobs, self._store.uri, FOR_THE_SERVICE)
        except ClusterError as error:
            self.refusal = str(error)
            raise
        self.refusal = None
        log.info("scheduler submitted")
        return job

    def _beat(self, *, at_once: bool) -> None:
        if at_once or time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + HEARTBEAT_SECONDS
            with suppress(StoreError):
                self._store.write_presence("service", Presence(writer=Heartbeat.now(), waits_for=self._trouble))


def _is_ours_and_unfinished(record: SweepRecord) -> bool:
    is_running = record.state == "running" and record.request is not None and record.request.owner is None
    return is_running or record.awaits_the_service
