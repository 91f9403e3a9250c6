"""Decide whether a trial fits on the cluster, and which sweep's turn it is."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from hyt_core.sweep.cluster.worker import Shape
from hyt_core.sweep.planning.placement import Capacity, Placement

PATIENCE_SECONDS = 30  # for which a sweep with nothing running lets others reuse their warm workers

_ROUNDING = 1e-6


class Room:
    """What the trials in flight leave of the cluster. Where that autoscales, some more may wait, to ask for nodes."""

    def __init__(self, capacity: Capacity, in_flight: Iterable[Shape]) -> None:
        self._capacity, self._taken = capacity, Counter[tuple[float, float]]()
        self._cpus, self._gpus = (sum(node.get(name, 0) for node in capacity.nodes) for name in ("CPU", "GPU"))
        self._free_cpus, self._free_gpus = self._cpus, self._gpus
        for shape in in_flight:
            self.take(shape)

    def slots(self, shape: Shape) -> int:
        return Placement(shape.cpus, shape.gpus, None, False).slots(self._capacity)

    def fits(self, shape: Shape) -> bool:
        slots, alike = self.slots(shape), self._taken[shape.cpus, shape.gpus]
        if self._capacity.autoscales:
            return alike < slots + max(8, slots)
        return alike < slots and shape.cpus <= self._free_cpus + _ROUNDING and self._has_gpus_for(shape)

    def take(self, shape: Shape) -> None:
        self._taken[shape.cpus, shape.gpus] += 1
        self._free_cpus, self._free_gpus = self._free_cpus - shape.cpus, self._free_gpus - shape.gpus

    def reserve(self, shape: Shape) -> None:
        """Hold room for a trial that does not fit yet, or a stream of smaller ones would keep it out for ever."""
        if self.slots(shape):
            self._free_cpus -= shape.cpus if self._has_gpus_for(shape) else 0
            self._free_gpus -= shape.gpus

    def share(self, shapes: Iterable[Shape]) -> float:
        """Return the part of the cluster that trials hold: of its CPUs or of its GPUs, whichever is larger."""
        cpus, gpus = map(sum, zip((0, 0), *((shape.cpus, shape.gpus) for shape in shapes), strict=True))
        return float(max(cpus / (self._cpus or 1), gpus / (self._gpus or 1)))

    def _has_gpus_for(self, shape: Shape) -> bool:
        return not shape.gpus or shape.gpus <= self._free_gpus + _ROUNDING


@dataclass(frozen=True, order=True, kw_only=True)
class Turn:
    """A sweep's claim on the next free worker. The lowest goes first."""

    can_wait: bool  # false for a sweep that has not begun, or has had nothing running for `PATIENCE_SECONDS`
    share: float  # of the cluster that it holds now
    needs_a_new_worker: bool  # which takes seconds to start
    usage: float  # its share, summed over time
