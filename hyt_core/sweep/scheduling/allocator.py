"""Hand the sweeps' cells to the workers, fairly, and each cell once however many sweeps want it.

Each sweep has a `SweepShare`. The sweep's thread offers a round's cells, and reads what becomes of them from the
share's inbox. The scheduler's thread asks for work items and reports how they ended. Nothing here touches Ray or the
store.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from hyt_core.analysis.formatting import counted
from hyt_core.models.kind import Activity
from hyt_core.store.records import Workplace
from hyt_core.sweep.cluster.work_item import Outcome, WorkerType, WorkItem
from hyt_core.sweep.cluster.work_queue import Group, WorkQueue
from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling.fair_share import PATIENCE_SECONDS, FreeResources, Priority
from hyt_core.training.result import Result

_DEATHS_ALLOWED = 4  # of the workers that run one cell
_UNSTORED_ALLOWED = 256


@dataclass(frozen=True)
class Delivery:
    index: int  # among the round's trials
    result: Result | None  # to be stored; None if another sweep has stored it


@dataclass(eq=False)
class SweepShare:
    """One sweep's part of the cluster, and the cells that it still wants."""

    make_item: Callable[[Sequence[Trial], WorkerType], WorkItem]
    workplace: Workplace | None
    usage: float  # its fraction, summed over time
    fraction: float = 0.0  # of the cluster, when work was last handed out
    inbox: SimpleQueue[Delivery] = field(default_factory=SimpleQueue)
    work: WorkQueue | None = None  # None between rounds
    wanted: dict[str, list[int]] = field(default_factory=dict)  # the indices of each id that is still to be delivered
    blocked: dict[int, str] = field(default_factory=dict)  # cells that another sweep is training, and their device
    stored_meanwhile: set[str] = field(default_factory=set)  # ids, while its thread reads a round from the store
    deaths: Counter[int] = field(default_factory=Counter)
    notes: dict[int, str] = field(default_factory=dict)
    unstored: int = 0  # results in its inbox
    last_running: float = -math.inf

    def asks_for(self, device: str) -> bool:
        """Tell whether it has cells for a device. One that is behind with storing results gets no more."""
        return bool(self.work and self.wanted and self.work.wants(device) and self.unstored <= _UNSTORED_ALLOWED)

    def worker_type(self, device: str, code: str | None) -> WorkerType:
        assert self.work
        gpus = self.work.placement.gpus if device == "cuda" else 0.0
        return WorkerType(self.work.placement.cpus, gpus, code, self.workplace if code else None)

    def next_worker_type(self, device: str) -> WorkerType:
        assert self.work
        return self.worker_type(device, self.work.next_code(device))

    def drop_round(self) -> None:
        self.work = None
        self.wanted = {}
        self.blocked = {}


class _RunningTrial(NamedTuple):
    """A work item that has been handed out."""

    share: SweepShare
    work: WorkQueue
    group: Group
    indices: list[int]  # of the group's, those that the item trains

    @property
    def ids(self) -> list[str]:
        return [self.work.trials[index].id for index in self.indices]


class Allocator:
    def __init__(self, capacity: Capacity, clock: Callable[[], float] = time.monotonic) -> None:
        self.capacity = capacity
        self.activities: dict[WorkItem, Activity | None] = {}
        self._clock = clock
        self._last_count = clock()
        self._lock = threading.Lock()
        self._shares: list[SweepShare] = []
        self._running: dict[WorkItem, _RunningTrial] = {}
        self._on_workers: Collection[WorkItem] = ()  # of those, the ones that no longer wait for a worker
        self._claimed: dict[str, SweepShare | None] = {}  # ids in training, or with the sweep that is storing them

    # For a sweep's thread

    def add_sweep(
        self, make_item: Callable[[Sequence[Trial], WorkerType], WorkItem], workplace: Workplace | None = None
    ) -> SweepShare:
        """Give a sweep a share, before it reads any trial. Others' past use gives a newcomer no claim."""
        with self._lock:
            share = SweepShare(make_item, workplace, usage=min((other.usage for other in self._shares), default=0.0))
            self._shares.append(share)
            return share

    def offer(self, share: SweepShare, work: WorkQueue) -> None:
        with self._lock:
            share.work = work
            share.deaths = Counter()
            for index, trial in enumerate(work.trials):
                share.wanted.setdefault(trial.id, []).append(index)
            for trial_id in share.stored_meanwhile:
                self._tell_of_stored(share, trial_id)
            share.stored_meanwhile = set()

    def end_round(self, share: SweepShare) -> None:
        with self._lock:
            share.drop_round()

    def settle(self, storer: SweepShare, trial_id: str, *, is_stored: bool) -> None:
        """Report what became of a delivered result. Whoever else wants the cell then reads it, or trains it."""
        with self._lock:
            storer.unstored -= 1
            if not is_stored:
                self._release([trial_id])
                return
            del self._claimed[trial_id]
            for share in self._shares:
                if share.work is None:
                    share.stored_meanwhile.add(trial_id)
                self._tell_of_stored(share, trial_id)

    def want_again(self, share: SweepShare, index: int) -> None:
        """Queue a cell whose stored result will not do, as when it lacks the weights that this sweep keeps."""
        with self._lock:
            assert share.work
            share.wanted.setdefault(share.work.trials[index].id, []).append(index)
            share.work.put_back([index], "cuda" if share.work.placement.needs_cuda else "cpu")

    def remove_sweep(self, share: SweepShare) -> None:
        with self._lock:
            self._shares.remove(share)
            share.drop_round()
            self._release([trial_id for trial_id, storer in self._claimed.items() if storer is share])

    def workers(self, share: SweepShare) -> int:
        """Count the sweep's work items that are on a worker."""
        with self._lock:
            return sum(trial.share is share and item in self._on_workers for item, trial in self._running.items())

    def activity(self, share: SweepShare) -> Activity | None:
        """Return the longest piece of work that one of the sweep's trials is showing."""
        with self._lock:
            found = [self.activities.get(item) for item, trial in self._running.items() if trial.share is share]
        return max(filter(None, found), key=lambda activity: (activity.total, activity.done), default=None)

    def waiting_for(self, share: SweepShare) -> str | None:
        """Say why a sweep has no trial running."""
        if self.workers(share):
            return None
        with self._lock:
            if share.work is None or not share.wanted:
                return None
            placement = share.work.placement
            busy = {trial.share for trial in self._running.values()}
            if not placement.slots(self.capacity):
                return f"a node with {placement}"
            if share in busy:
                return f"a worker with {placement}"
            if share.blocked and not (share.work.wants("cpu") or share.work.wants("cuda")):
                return "cells that another sweep is training"
            if not busy:
                return "its turn on the cluster"
            return f"its turn on the cluster, which it shares with {counted(len(busy), 'other sweep')}"

    # For the scheduler's thread

    def new_items(self, idle_workers: Counter[WorkerType], on_workers: Collection[WorkItem]) -> list[WorkItem]:
        """Fill the cluster. GPUs go first, so that no CPU trial takes the core that a GPU's worker needs."""
        with self._lock:
            self._on_workers = set(on_workers)
            self._count_usage()
            free = FreeResources(self.capacity, (item.worker for item in self._running))
            held: dict[SweepShare, list[WorkerType]] = {share: [] for share in self._shares}
            for item, trial in self._running.items():
                held.get(trial.share, []).append(item.worker)
            items = [item for device in ("cuda", "cpu") for item in self._fill(device, free, held, idle_workers)]
            for share, workers in held.items():
                share.fraction = free.fraction(workers)
            return items

    def _fill(
        self, device: str, free: FreeResources, held: dict[SweepShare, list[WorkerType]], idle: Counter[WorkerType]
    ) -> Iterator[WorkItem]:
        """Yield work for one kind of device, each item from the sweep whose priority is then first."""
        asking = [share for share in self._shares if share.asks_for(device)]
        while asking:
            priorities = {share: self._priority(share, device, free.fraction(held[share]), idle) for share in asking}
            share = min(asking, key=priorities.__getitem__)
            worker = share.next_worker_type(device)
            fits = free.fits(worker)
            item = self._next_item(share, device) if fits else None
            if item:
                free.take(item.worker)
                held[share].append(item.worker)
                idle[item.worker] -= 1
                yield item
            else:
                asking.remove(share)
                if not fits and not priorities[share].can_wait:
                    free.reserve(worker)

    def unwanted_items(self) -> list[WorkItem]:
        """Give up the items that no sweep wants any more, and those that wait for a node which has gone."""
        with self._lock:
            unwanted = [item for item, trial in self._running.items() if not self._is_wanted(item, trial)]
            for item in unwanted:
                trial = self._running.pop(item)
                trial.work.done(trial.group)
                trial.work.put_back(trial.indices, trial.group.device)
                self._release(trial.ids)
            return unwanted

    def ended(self, item: WorkItem, outcome: Outcome) -> None:
        with self._lock:
            trial = self._running.pop(item)
            trial.work.done(trial.group)
            share, results = trial.share, outcome.results
            if share.work is not trial.work:
                self._hand_over(trial.ids, results)
                return
            if outcome.death:
                share.deaths.update(trial.indices)
                if max(share.deaths[index] for index in trial.indices) > _DEATHS_ALLOWED:
                    error = f"its worker kept dying: {outcome.death}"
                    failure = Result(status="failed", error=error, traceback=outcome.traceback, output=outcome.output)
                    results = [replace(failure) for _ in trial.indices]
            if outcome.gpu_problem:
                share.notes |= dict.fromkeys(trial.indices, f"{outcome.gpu_problem}. So the cells ran on CPUs.")
                trial.work.give_up_on_gpus()
            if not results:
                trial.work.put_back(trial.indices, trial.group.device)
                self._release(trial.ids)
                return
            for index, trial_id, result in zip(trial.indices, trial.ids, results, strict=True):
                result.note = share.notes.pop(index, result.note)
                self._deliver(share, trial_id, index, result)

    def _is_wanted(self, item: WorkItem, trial: _RunningTrial) -> bool:
        """A stopped sweep's item goes on for another sweep only if it has begun, since it may never get a worker."""
        if trial.share.work is not trial.work:
            return item in self._on_workers and any(map(self._wanting, trial.ids))
        could_be_placed = self.capacity.autoscales or FreeResources(self.capacity, ()).slots(item.worker) > 0
        return item in self._on_workers or could_be_placed

    def _count_usage(self) -> None:
        now = self._clock()
        for share in self._shares:
            share.usage += share.fraction * (now - self._last_count)
            if share.fraction:
                share.last_running = now
            if share.work:
                share.work.capacity = self.capacity
        self._last_count = now

    def _priority(self, share: SweepShare, device: str, fraction: float, idle: Counter[WorkerType]) -> Priority:
        can_wait = fraction > 0 or self._clock() - share.last_running < PATIENCE_SECONDS
        is_cold = can_wait and idle[share.next_worker_type(device)] <= 0
        return Priority(can_wait=can_wait, fraction=fraction, needs_a_new_worker=is_cold, usage=share.usage)

    def _next_item(self, share: SweepShare, device: str) -> WorkItem | None:
        """Make a work item of the sweep's next group that has cells which nobody has trained or is training."""
        assert share.work
        for group in iter(partial(share.work.take, device), None):
            indices = []
            for index in group.indices:
                trial_id = share.work.trials[index].id
                if index not in share.wanted.get(trial_id, ()):
                    continue
                if trial_id in self._claimed:
                    share.blocked[index] = device
                else:
                    self._claimed[trial_id] = None
                    indices.append(index)
            if indices:
                trials = [share.work.trials[index] for index in indices]
                item = share.make_item(trials, share.worker_type(device, group.code))
                self._running[item] = _RunningTrial(share, share.work, group, indices)
                share.last_running = self._clock()
                return item
            share.work.done(group)
        return None

    def _wanting(self, trial_id: str) -> list[SweepShare]:
        return [share for share in self._shares if trial_id in share.wanted]

    def _deliver(self, share: SweepShare, trial_id: str, index: int, result: Result) -> None:
        share.wanted[trial_id].remove(index)
        if not share.wanted[trial_id]:
            del share.wanted[trial_id]
        share.blocked.pop(index, None)
        self._claimed[trial_id] = share
        share.unstored += 1
        share.inbox.put(Delivery(index, result))

    def _hand_over(self, ids: Sequence[str], results: Sequence[Result]) -> None:
        """Give a stopped sweep's results to others that can use them. A failure is no one else's."""
        unused = set(ids)
        for trial_id, result in zip(ids, results, strict=False):
            for share in self._wanting(trial_id) if result.status != "failed" else ():
                assert share.work
                index = share.wanted[trial_id][0]
                if result.weights is not None or not share.work.trials[index].cell.settings.train.keep_weights:
                    self._deliver(share, trial_id, index, result)
                    unused.remove(trial_id)
                    break
        self._release(unused)

    def _tell_of_stored(self, share: SweepShare, trial_id: str) -> None:
        if trial_id in self._claimed:  # it is being trained again, and that result will be told of
            return
        for index in share.wanted.pop(trial_id, ()):
            share.blocked.pop(index, None)
            share.inbox.put(Delivery(index, None))

    def _release(self, ids: Iterable[str]) -> None:
        """Let those that waited for these cells train them themselves."""
        for trial_id in ids:
            del self._claimed[trial_id]
            for share in self._wanting(trial_id):
                for index in share.wanted[trial_id]:
                    if share.work and index in share.blocked:
                        share.work.put_back([index], share.blocked.pop(index))
