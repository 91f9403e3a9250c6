"""What the allocator keeps of each sweep, and of each work item that it has handed out."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from queue import SimpleQueue

from hyt_core.store.checkpoints import TrialIds
from hyt_core.store.records import Workplace
from hyt_core.sweep.cluster.work_item import News, WorkerType, WorkItem
from hyt_core.sweep.cluster.work_queue import Group, WorkQueue
from hyt_core.sweep.planning.grid import Trial
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.result import Result

_UNSTORED_ALLOWED = 256

MakeItem = Callable[[Sequence[Trial], WorkerType, Checkpoint | None], WorkItem]


@dataclass(frozen=True)
class Delivery:
    index: int  # among the round's trials
    result: Result | None  # to be stored; None if another sweep has stored it
    had_a_checkpoint: bool = False  # which another sweep may have stored


@dataclass(eq=False)
class SweepShare:
    """One sweep's part of the cluster, and the cells that it still wants."""

    make_item: MakeItem
    workplace: Workplace | None
    usage: float  # its fraction, summed over time
    fraction: float = 0.0  # of the cluster, when work was last handed out
    inbox: SimpleQueue[Delivery] = field(default_factory=SimpleQueue)
    work: WorkQueue | None = None  # None between rounds
    wanted: dict[str, list[int]] = field(default_factory=dict)  # the indices of each id that is still to be delivered
    blocked: dict[int, str] = field(default_factory=dict)  # cells that another sweep is training, and their device
    stored_meanwhile: set[str] = field(default_factory=set)  # ids, while its thread reads a round from the store
    deaths: Counter[int] = field(default_factory=Counter)
    unsaved: dict[TrialIds, Checkpoint] = field(default_factory=dict)  # for its thread to store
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


@dataclass(eq=False)
class HandedOut:
    share: SweepShare
    work: WorkQueue
    group: Group
    indices: list[int]  # of the group's, those that the item trains
    since: float | None = None  # when it was first seen on a worker
    news: News = field(default_factory=News)
    has_advanced: bool = False  # past the checkpoint that it started from
    gives_way: bool = False

    @property
    def is_on_a_worker(self) -> bool:
        return self.since is not None

    @property
    def ids(self) -> TrialIds:
        return tuple(self.work.trials[index].id for index in self.indices)
