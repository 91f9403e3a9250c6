"""Ray Tune as a pool of warm workers, which lives as long as the scheduler and takes work items of any size."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import ray

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Preparation
from hyt_core.sweep.cluster import inputs
from hyt_core.sweep.cluster.jobs import autoscales
from hyt_core.sweep.cluster.tune_adapter import Controller, ItemTrial, others_wait_for_resources
from hyt_core.sweep.cluster.work_item import News, Outcome, WorkerType, WorkItem
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.training.result import Result

_PLACING_SECONDS = 0.3  # after which a waiting trial gets the resources of idle workers of other types
_PAID_IDLE_SECONDS = 60  # for which an idle worker is kept where nodes come and go


@dataclass
class _Started:
    trial: ItemTrial
    added: float
    seconds: float  # that count towards its timeout
    is_preparing: bool = False


class Pool:
    """Only `broadcast` may be called from other threads than the one that calls `step`."""

    def __init__(self) -> None:
        self._tune = Controller()
        self._items: dict[WorkItem, _Started] = {}
        self._last_step = self._last_busy = self._last_look = time.monotonic()
        self.running: set[WorkItem] = set()  # the others wait for a worker

    def capacity(self) -> Capacity:
        return Capacity([node["Resources"] for node in ray.nodes() if node["Alive"]], autoscales())

    def broadcast(self, held: Corpus | str) -> Any:
        return inputs.broadcast(held)

    def idle_workers(self) -> Counter[WorkerType]:
        return self._tune.idle_workers()

    def start(self, item: WorkItem) -> None:
        self._items[item] = _Started(
            self._tune.start(item), time.monotonic(), item.resume.seconds if item.resume else 0
        )

    def abandon(self, item: WorkItem) -> None:
        """Stop a work item at once. If it has a worker, that is killed."""
        self._tune.abandon(self._items.pop(item).trial)
        self.running.discard(item)

    def step(self) -> list[tuple[WorkItem, News | Outcome]]:
        """Wait up to 0.1 s for Ray, and return the items' news, and the outcomes of those that have ended."""
        self._tune.step()
        now = time.monotonic()
        events: list[tuple[WorkItem, News | Outcome]] = []
        for item, started in list(self._items.items()):
            if item in self.running and not started.is_preparing:
                started.seconds += now - self._last_step
            if started.trial.is_running:
                self.running.add(item)
            for news in started.trial.news:
                started.is_preparing = isinstance(news.activity, Preparation)
                events.append((item, news))
            started.trial.news.clear()
            outcome = self._outcome(item, started)
            if outcome:
                events.append((item, outcome))
                self.abandon(item)
        self._last_step = now
        self._tune.forget_finished_trials()
        self._release_workers(now)
        return events

    def close(self) -> None:
        """The workers end with this process."""
        self._tune.remove_folders()

    def _outcome(self, item: WorkItem, started: _Started) -> Outcome | None:
        if started.trial.is_finished():
            return self._tune.outcome(started.trial)
        if item in self.running and item.timeout and started.seconds > item.timeout:
            error = f"stopped after {item.timeout:g} s, by resources.trial_timeout"
            return Outcome([Result(status="failed", error=error) for _ in item.cells])
        return None

    def _release_workers(self, now: float) -> None:
        """Keep idle workers warm, unless our trials or another program on the cluster want their resources."""
        if self._items:
            self._last_busy = now
        idle = self.idle_workers()
        if not idle:
            return
        waiting = {item: one.trial for item, one in self._items.items() if now - one.added > _PLACING_SECONDS}
        unplaced = {item.worker for item, trial in waiting.items() if not self._tune.is_placed(trial)}
        if unplaced:
            self._tune.release(idle.keys() - unplaced)
        elif now - self._last_look > 1 and now - self._last_busy > 1:
            self._last_look = now
            if others_wait_for_resources() or (autoscales() and now - self._last_busy > _PAID_IDLE_SECONDS):
                self._tune.release(set(idle))
