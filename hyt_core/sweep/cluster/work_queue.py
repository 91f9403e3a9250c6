"""Decide which cells each worker trains next, and on which kind of device.

The cells of one token count and seed are a **block**. Comparisons pair runs within it, so all of a block runs on one
kind of device. GPUs take blocks from the largest down, many at once as a cohort, and CPUs from the smallest up.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.planning.placement import Capacity, Placement, can_use_a_gpu
from hyt_core.training.engines.interface import choose_engine, cohort_key

MAX_COHORT = 64  # a killed worker loses its whole cohort

_CORES_A_GPU_IS_WORTH = 50  # an assumption, which decides only when CPUs stop starting blocks near the end

Block = tuple[int, int]  # tokens and seed


@dataclass(frozen=True)
class Group:
    """One Tune trial."""

    places: tuple[int, ...]  # in the list of trials
    device: str


class WorkQueue:
    def __init__(
        self,
        trials: Sequence[Trial],
        seconds: Sequence[float],
        placement: Placement,
        capacity: Capacity,
        begun_on: Mapping[Block, str],
    ) -> None:
        """`seconds` estimates each trial on a core. `begun_on` is the device of each block that has results already."""
        self._trials, self._seconds, self._placement = trials, seconds, placement
        self.capacity, self._out = capacity, list[Group]()
        self.running: set[Group] = set()  # of those handed out; the others wait for a worker
        self._free: dict[Block, list[int]] = {}
        bound: dict[str, list[int]] = {"cpu": [], "cuda": []}
        for place, trial in enumerate(trials):
            block = trial.cell.tokens, trial.cell.seed
            if not (placement.gpus and can_use_a_gpu(trial.cell.settings)):
                bound["cpu"].append(place)
            elif placement.shares_with_cpus and block in begun_on:
                bound[begun_on[block]].append(place)
            else:
                self._free.setdefault(block, []).append(place)
        self._ready = {device: deque(self._groups(places, device)) for device, places in bound.items()}

    def slots(self, device: str) -> int:
        """Count the workers of one kind. Each GPU worker has its own CPU."""
        on_gpus = self._placement.slots(self.capacity) if self._placement.gpus else 0
        return on_gpus if device == "cuda" else max(self._placement.without_gpu().slots(self.capacity) - on_gpus, 0)

    def take(self) -> Group | None:
        """Return the next group, or None if none should start now."""
        out = Counter(group.device for group in self._out)
        if len(self._out) >= (self._placement.max_concurrent or math.inf):
            return None
        if self._placement.gpus and (out["cuda"] <= self.slots("cuda") or self.capacity.autoscales):
            self._ready["cuda"] += () if self._ready["cuda"] else self._groups(self._claim_for_a_gpu(), "cuda")
            if self._ready["cuda"]:
                return self._start("cuda")
        # Tune keeps a warm worker only for a waiting trial. But one must not take the CPU that a GPU is waiting for.
        gpus_are_busy = sum(group.device == "cuda" for group in self.running) >= min(out["cuda"], self.slots("cuda"))
        if out["cuda"] and out["cpu"] >= self.slots("cpu") + (gpus_are_busy and self.slots("cpu") > 0):
            return None
        self._ready["cpu"] += () if self._ready["cpu"] else self._groups(self._claim_for_cpus(), "cpu")
        return self._start("cpu") if self._ready["cpu"] else None

    def done(self, group: Group) -> None:
        self.running.discard(group)
        if group in self._out:
            self._out.remove(group)

    def give_up_on_gpus(self, returned: Group) -> None:
        """Send to the CPUs a group that a GPU worker could not train, and all that has not started."""
        self.done(returned)
        self._placement = self._placement.without_gpu()
        waiting = [*(group.places for group in (returned, *self._ready["cuda"])), *self._free.values()]
        self._ready["cuda"], self._free = deque(), {}
        self._ready["cpu"] += self._groups(sorted(place for places in waiting for place in places), "cpu")

    def _start(self, device: str) -> Group:
        self._out.append(group := self._ready[device].popleft())
        return group

    def _claim_for_a_gpu(self) -> list[int]:
        """Claim the first free block, and for a cohort as many more of its token count as fit."""
        claimed: list[int] = []
        members: Counter[object] = Counter()
        tokens, _ = next(iter(self._free), (0, 0))
        for block in [block for block in self._free if block[0] == tokens]:
            more = Counter(self._cohort_of(place, "cuda") for place in self._free[block])
            if claimed and (
                not more.keys() & members.keys() or max((members + more).values()) > self._cohort_size("cuda")
            ):
                break
            claimed += self._free.pop(block)
            members += more
        return claimed

    def _claim_for_cpus(self) -> list[int]:
        """Claim the smallest free block, unless the GPUs would finish everything before the CPUs finished that."""
        if not (self._free and self._placement.shares_with_cpus):
            return []
        block, cpus, gpus = min(reversed(self._free), key=lambda block: block[0]), self.slots("cpu"), self.slots("cuda")
        own = [self._seconds[place] for place in self._free[block]]
        for_gpus = [*self._free.values(), *(g.places for g in (*self._ready["cuda"], *self._out) if g.device == "cuda")]
        left = sum(self._seconds[place] for places in for_gpus for place in places)
        power = gpus * self._placement.gpus * _CORES_A_GPU_IS_WORTH
        return self._free.pop(block) if max(*own, sum(own) / max(cpus, 1)) * power <= left else []

    def _groups(self, places: Iterable[int], device: str) -> list[Group]:
        alike: dict[object, list[int]] = {}
        for place in places:
            alike.setdefault(self._cohort_of(place, device), []).append(place)
        size = self._cohort_size(device)
        parts = (np.array_split(members, math.ceil(len(members) / size)) for members in alike.values())
        return [Group(tuple(part.tolist()), device) for split in parts for part in split]

    def _cohort_of(self, place: int, device: str) -> object:
        """Return a key that the members of a cohort share. A trial of another engine has one of its own."""
        cell = self._trials[place].cell
        return repr(cohort_key(cell)) if choose_engine(cell.settings, device) == "cohort" else place

    def _cohort_size(self, device: str) -> int:
        """Keep cohorts small enough that every worker gets one."""
        return min(MAX_COHORT, math.ceil(len(self._trials) / max(self.slots(device), 1)))
