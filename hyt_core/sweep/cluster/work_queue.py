"""Decide which cells each worker trains next, and on which kind of device.

The cells of one token count and seed are a **block**. Comparisons pair runs within it, so all of a block runs on one
kind of device. GPUs take blocks from the largest down, many at once as a cohort, and CPUs from the smallest up.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hyt_core.models.registry import model_kind
from hyt_core.sweep.planning.grid import Trial
from hyt_core.sweep.planning.placement import Capacity, Placement, takes_a_gpu

MAX_COHORT = 64  # a worker's death sets its whole cohort back

_CORES_A_GPU_IS_WORTH = 50  # an assumption, which decides only when CPUs stop starting blocks near the end

Block = tuple[int, int]  # tokens and seed


@dataclass(frozen=True)
class Group:
    """The cells of one Tune trial."""

    indices: tuple[int, ...]  # in the list of trials
    device: str
    code: str | None  # the user's, which they run


class WorkQueue:
    """Hands out one round of a sweep. Cells that run the same code go one after another, since a change of code
    costs a new worker."""

    def __init__(
        self,
        trials: Sequence[Trial],
        seconds: Sequence[float],
        placement: Placement,
        capacity: Capacity,
        begun_on: Mapping[Block, str],
        resumed: Mapping[tuple[int, ...], str] | None = None,
    ) -> None:
        """`seconds` estimates each trial on a core. `begun_on` is the device of each block that has results already.

        `resumed` has the cells of each checkpoint, and its device. They go first, and stay together.
        """
        self.trials = trials
        self.placement = placement
        self.capacity = capacity
        self._seconds = seconds
        self._handed_out: list[Group] = []
        self._free: dict[Block, list[int]] = {}  # blocks that either kind of device may still claim
        bound: dict[str, list[int]] = {"cpu": [], "cuda": []}
        first = [group for indices, device in (resumed or {}).items() for group in self._as_before(indices, device)]
        resuming = {index: group.device for group in first for index in group.indices}
        begun_on = {**begun_on} | {(trials[i].cell.tokens, trials[i].cell.seed): on for i, on in resuming.items()}
        for index, trial in enumerate(trials):
            block = trial.cell.tokens, trial.cell.seed
            if index in resuming:
                continue
            if not (placement.gpus and takes_a_gpu(trial.cell.settings, is_asked=not placement.shares_with_cpus)):
                bound["cpu"].append(index)
            elif model_kind(trial.cell.settings).leaves_cpus_out:
                bound["cuda"].append(index)
            elif placement.shares_with_cpus and block in begun_on:
                bound[begun_on[block]].append(index)
            else:
                self._free.setdefault(block, []).append(index)
        self._first_code = max((trial.code or "" for trial in trials), default="") or None
        self._ready: dict[str, deque[Group]] = {"cpu": deque(), "cuda": deque()}
        for device, indices in bound.items():
            self._make_ready(indices, device)
        for group in reversed(first):
            self._ready[group.device].appendleft(group)

    def slots(self, device: str) -> int:
        """Count the workers of one kind. Each GPU worker has its own CPU."""
        on_gpus = self.placement.slots(self.capacity) if self.placement.gpus else 0
        return on_gpus if device == "cuda" else max(self.placement.without_gpu().slots(self.capacity) - on_gpus, 0)

    def wants(self, device: str) -> bool:
        """Tell whether it may have a group for a kind of device."""
        if len(self._handed_out) >= (self.placement.max_concurrent or math.inf):
            return False
        return bool(self._ready[device] or (self._free and (device == "cuda" or self.placement.shares_with_cpus)))

    def next_code(self, device: str) -> str | None:
        """Return the code that the next group for a kind of device is likely to run."""
        ready = self._ready[device]
        return ready[0].code if ready and not self._free else self._first_code

    def take(self, device: str) -> Group | None:
        """Return the next group for a kind of device, or None if none should start there now."""
        if not self.wants(device):
            return None
        if not self._ready[device] or self._ready[device][0].code != self._first_code:
            self._make_ready(self._claim_for_a_gpu() if device == "cuda" else self._claim_for_cpus(), device)
        if not self._ready[device]:
            return None
        group = self._ready[device].popleft()
        self._handed_out.append(group)
        return group

    def done(self, group: Group) -> None:
        self._handed_out.remove(group)

    def put_back(self, indices: Iterable[int], device: str) -> None:
        """Let cells that were handed out, and not trained, go next."""
        for group in reversed(self._as_before(tuple(indices), device)):
            self._ready[group.device].appendleft(group)

    def give_up_on_gpus(self) -> None:
        """Send to the CPUs all that has not started."""
        self.placement = self.placement.without_gpu()
        waiting = [*(group.indices for group in self._ready["cuda"]), *self._free.values()]
        self._ready["cuda"].clear()
        self._free.clear()
        self._make_ready(sorted(index for indices in waiting for index in indices), "cpu")

    def _as_before(self, indices: tuple[int, ...], device: str) -> list[Group]:
        """Group cells as they were, for a cohort's checkpoint and its rounding are those of its members together."""
        if device == "cuda" and not self.placement.gpus:
            return self._groups(indices, "cpu")
        if device == "cpu" and self.placement.needs_cuda:
            return self._groups(indices, "cuda")
        return [Group(indices, device, self.trials[indices[0]].code)]

    def _make_ready(self, indices: Sequence[int], device: str) -> None:
        """Queue cells behind those that run the same code. Built-in code goes last, so its workers stay warm."""
        if indices:
            groups = [*self._ready[device], *self._groups(indices, device)]
            self._ready[device] = deque(sorted(groups, key=lambda group: group.code or "", reverse=True))

    def _claim_for_a_gpu(self) -> list[int]:
        """Claim the first free block, and for a cohort as many more of its token count as fit."""
        claimed: list[int] = []
        members: Counter[object] = Counter()
        tokens, _ = next(iter(self._free), (0, 0))
        for block in [block for block in self._free if block[0] == tokens]:
            more = Counter(self._cohort_of(index, "cuda") for index in self._free[block])
            joins_a_cohort = more.keys() & members.keys()
            is_too_many = max((members + more).values()) > self._cohort_size("cuda")
            if claimed and (is_too_many or not joins_a_cohort):
                break
            claimed += self._free.pop(block)
            members += more
        return claimed

    def _claim_for_cpus(self) -> list[int]:
        """Claim the smallest free block, unless the GPUs would finish everything before the CPUs finished that."""
        if not (self._free and self.placement.shares_with_cpus):
            return []
        block = min(reversed(self._free), key=lambda block: block[0])
        own = [self._seconds[index] for index in self._free[block]]
        seconds_on_cpus = max(*own, sum(own) / max(self.slots("cpu"), 1))

        on_gpus = [group.indices for group in (*self._ready["cuda"], *self._handed_out) if group.device == "cuda"]
        core_seconds_left = sum(self._seconds[index] for some in (*self._free.values(), *on_gpus) for index in some)
        cores_of_the_gpus = self.slots("cuda") * self.placement.gpus * _CORES_A_GPU_IS_WORTH
        return self._free.pop(block) if seconds_on_cpus * cores_of_the_gpus <= core_seconds_left else []

    def _groups(self, indices: Iterable[int], device: str) -> list[Group]:
        alike: dict[object, list[int]] = {}
        for index in indices:
            alike.setdefault(self._cohort_of(index, device), []).append(index)
        size = self._cohort_size(device)
        parts = (np.array_split(members, math.ceil(len(members) / size)) for members in alike.values())
        return [Group(tuple(part.tolist()), device, self.trials[part[0]].code) for split in parts for part in split]

    def _cohort_of(self, index: int, device: str) -> object:
        """Return a key that the members of a cohort share. A trial that trains alone has one of its own."""
        cell = self.trials[index].cell
        kind = model_kind(cell.settings)
        return repr(kind.cohort_key(cell)) if kind.trains_in_cohorts(cell.settings, device) else index

    def _cohort_size(self, device: str) -> int:
        """Keep cohorts small enough that every worker gets one."""
        return min(MAX_COHORT, math.ceil(len(self.trials) / max(self.slots(device), 1)))
