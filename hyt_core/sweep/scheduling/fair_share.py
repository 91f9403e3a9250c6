"""Decide whether a trial fits on the cluster, and which sweep gets the next worker."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hyt_core.sweep.cluster.work_item import WorkerType
from hyt_core.sweep.planning.placement import Capacity, Placement

PATIENCE_SECONDS = 30  # for which a sweep with nothing running lets others reuse their warm workers

_ROUNDING = 1e-6


class FreeResources:
    """What the running trials leave of the cluster. Where that autoscales, some more may wait, to ask for nodes."""

    def __init__(self, capacity: Capacity, in_use: Iterable[WorkerType]) -> None:
        self._capacity = capacity
        self._taken = Counter[tuple[float, float]]()
        self._cpus = self._free_cpus = sum(node.get("CPU", 0) for node in capacity.nodes)
        self._gpus = self._free_gpus = sum(node.get("GPU", 0) for node in capacity.nodes)
        for worker in in_use:
            self.take(worker)

    def slots(self, worker: WorkerType) -> int:
        """Count the workers of this size that the empty cluster would hold."""
        return Placement(worker.cpus, worker.gpus, None, False).slots(self._capacity)

    def fits(self, worker: WorkerType) -> bool:
        """Tell whether the nodes that are up have room for it."""
        has_a_slot = self._taken[worker.cpus, worker.gpus] < self.slots(worker)
        return has_a_slot and worker.cpus <= self._free_cpus + _ROUNDING and self._has_gpus_for(worker)

    def may_ask_for_a_node(self, worker: WorkerType) -> bool:
        slots = self.slots(worker)
        return self._capacity.autoscales and self._taken[worker.cpus, worker.gpus] < slots + max(8, slots)

    def would_gain_from(self, worker: WorkerType, ending: WorkerType) -> bool:
        """Tell whether a worker that does not fit lacks something which another would free."""
        return self.slots(worker) > 0 and not self.fits(worker) and (self._has_gpus_for(worker) or ending.gpus > 0)

    def take(self, worker: WorkerType) -> None:
        self._taken[worker.cpus, worker.gpus] += 1
        self._free_cpus -= worker.cpus
        self._free_gpus -= worker.gpus

    def reserve(self, worker: WorkerType) -> None:
        """Hold resources for a trial that does not fit yet, or a stream of smaller ones would keep it out for ever."""
        if self.slots(worker):
            self._free_cpus -= worker.cpus if self._has_gpus_for(worker) else 0
            self._free_gpus -= worker.gpus

    def fraction(self, workers: Sequence[WorkerType]) -> float:
        """Return the part of the cluster that workers hold: of its CPUs or of its GPUs, whichever is larger."""
        of_cpus = sum(worker.cpus for worker in workers) / (self._cpus or 1)
        of_gpus = sum(worker.gpus for worker in workers) / (self._gpus or 1)
        return max(of_cpus, of_gpus)

    def _has_gpus_for(self, worker: WorkerType) -> bool:
        return not worker.gpus or worker.gpus <= self._free_gpus + _ROUNDING


@dataclass(frozen=True, order=True, kw_only=True)
class Priority:
    """A sweep's claim on the next free worker. The lowest goes first."""

    can_wait: bool  # false for a sweep that has not begun, or has had nothing running for `PATIENCE_SECONDS`
    fraction: float  # of the cluster that it holds now
    needs_a_new_worker: bool  # which takes seconds to start
    usage: float  # its fraction, summed over time
