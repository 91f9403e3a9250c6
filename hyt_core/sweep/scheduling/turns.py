"""Decide when one sweep's work must make room for another's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hyt_core.sweep.cluster.work_item import WorkerType, WorkItem
from hyt_core.sweep.planning.placement import Capacity
from hyt_core.sweep.scheduling.fair_share import PATIENCE_SECONDS, FreeResources
from hyt_core.sweep.scheduling.shares import HandedOut, SweepShare

_DEVICES = ("cuda", "cpu")


@dataclass(frozen=True)
class Turns:
    """The cluster at one moment. An item that has been handed out is on a worker, or else queued in Ray."""

    capacity: Capacity
    shares: Sequence[SweepShare]
    items: Mapping[WorkItem, HandedOut]
    now: float

    def holds_up_another(self, item: WorkItem) -> bool:
        """Tell whether another sweep lacks what a running item holds, and has waited long or would still have less."""
        own = self.items[item].share
        free = FreeResources(self.capacity, self._workers(on_workers=True))
        staying = (one for one, handed in self.items.items() if handed.is_on_a_worker and not handed.gives_way)
        afterwards = FreeResources(self.capacity, (one.worker for one in staying if one is not item))
        left_to_its_own = free.fraction(self._workers(own)) - free.fraction([item.worker])
        for other in self.shares:
            queued = self._workers(other, on_workers=False)
            is_overdue = bool(queued) or self._has_waited(other)
            has_waited = is_overdue and not self._workers(other, on_workers=True)
            has_less = free.fraction(self._workers(other, on_workers=True)) < left_to_its_own - 1e-9
            wanted = queued or [other.next_worker_type(device) for device in _DEVICES if other.asks_for(device)]
            lacking = [worker for worker in wanted if free.would_gain_from(worker, item.worker)]
            # Resources are held back only for a sweep that has waited. Any other must fit at once.
            if other is not own and ((has_waited and lacking) or (has_less and any(map(afterwards.fits, lacking)))):
                return True
        return False

    def may_queue(self, share: SweepShare) -> bool:
        """Tell whether a sweep may queue an item for a new node.

        Queued items take every worker that comes free. So while a sweep is starved, only one that has waited may.
        """
        return not self._starved() or (self._has_waited(share) and not self._workers(share))

    def queued_in_the_way(self) -> set[WorkItem]:
        """Find the items that queue for a new node, beside a starved sweep. Each without a worker keeps one."""
        if not (self.capacity.autoscales and self._starved()):
            return set()
        served = {one.share for one in self.items.values() if one.is_on_a_worker}
        firsts = {one.share: item for item, one in reversed(list(self.items.items())) if one.share not in served}
        staying = {item for item, one in self.items.items() if one.is_on_a_worker} | set(firsts.values())
        free = FreeResources(self.capacity, (item.worker for item in staying))
        for item in self.items:
            if item not in staying and free.fits(item.worker):
                free.take(item.worker)
                staying.add(item)
        return self.items.keys() - staying

    def _has_waited(self, share: SweepShare) -> bool:
        return self.now - share.last_running >= PATIENCE_SECONDS

    def _starved(self) -> set[SweepShare]:
        """Find the sweeps that have work and no worker, if the nodes that are up could run their trials."""
        with_work = (share for share in self.shares if self._workers(share) or any(map(share.asks_for, _DEVICES)))
        unserved = (share for share in with_work if not self._workers(share, on_workers=True))
        return {share for share in unserved if share.work and share.work.placement.slots(self.capacity)}

    def _workers(self, share: SweepShare | None = None, *, on_workers: bool | None = None) -> list[WorkerType]:
        """List what the items of one sweep, or of all, ask for. One that is giving way no longer counts."""
        return [
            item.worker
            for item, one in self.items.items()
            if share in (None, one.share) and on_workers in (None, one.is_on_a_worker) and not one.gives_way
        ]
