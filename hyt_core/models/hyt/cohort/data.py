"""A cohort's tasks as flat tensors on the device, and the packing of their batches there, many steps at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyt_core.tasks.splits import Rows, lengths_of, tokens_of
from hyt_core.tasks.task import Task

_EMPTY = 0  # a row with no tokens, which fills short batches


class Lookup(NamedTuple):
    """Which row of a table each slot reads, sorted so that gradients can be summed in a fixed order."""

    read: Tensor
    order: Tensor  # the slots, by the row that they read
    rows: Tensor  # in that order: the row where a run of equal ones starts, and else −1
    runs: Tensor  # and that run's length, and else 0


class Batch(NamedTuple):
    """Each member's tokens lie end to end in N slots, and padding follows. It has K targets, or fewer."""

    by_slot: Tensor  # [12, members, N]
    by_target: Tensor  # [5, members, K]

    @property
    def inputs(self) -> Lookup:
        """`read` holds places in the cohort's vocabulary, or in its real vectors."""
        return Lookup(*self.by_slot[:4])

    @property
    def positions(self) -> Lookup:
        return Lookup(*self.by_slot[4:8])

    @property
    def slots(self) -> "Slots":
        return Slots(*self.by_slot[8:])

    @property
    def targets(self) -> "TargetPlaces":
        return TargetPlaces(*self.by_target)

    def compact(self) -> "Batch":
        """Return a contiguous copy."""
        return Batch(*(tensor.clone(memory_format=torch.contiguous_format) for tensor in self))


class Slots(NamedTuple):
    number: Tensor
    sequence: Tensor  # of the batch
    first: Tensor  # the slots that it may attend to; padding and a graph's nodes stand alone
    stop: Tensor


class TargetPlaces(NamedTuple):
    real: Tensor  # 1, or 0 for padding
    entry: Tensor  # in the table of targets
    window: Tensor  # in the noise
    slot: Tensor  # its token, or the first token of its sequence
    length: Tensor  # of its sequence


@dataclass(frozen=True)
class Steps:
    """Packed batches for several steps."""

    packed: Batch  # with a leading axis of steps
    sizes: list[tuple[int, int]]  # N and K

    def __getitem__(self, step: int) -> Batch:
        slots, targets = self.sizes[step]
        return Batch(self.packed.by_slot[step, ..., :slots], self.packed.by_target[step, ..., :targets])


class DeviceData:
    """Members with the same seed share one task object, and its rows are stored once.

    `vocabulary` holds the token ids that occur, or with `every_id` all of them.
    """

    def __init__(self, tasks: Sequence[Task], device: str, *, every_id: bool) -> None:
        self._first = tasks[0]
        self._device = device
        self._numbers = {}
        lengths, inputs, entries, windows = [np.zeros(1, np.int64)], [], [], []
        tables: list[np.ndarray] = []
        for task in dict.fromkeys(tasks):
            rows = np.concatenate([task.train, task.validation, task.test])
            self._numbers[task] = np.zeros(len(task.offsets), np.int64)
            self._numbers[task][rows] = sum(map(len, lengths)) + np.arange(len(rows))
            lengths.append(lengths_of(rows, task.offsets))
            tokens = tokens_of(rows, task.offsets)
            entry, window = task.targets.locate(rows if task.pooled else tokens)
            used, entry = np.unique(entry, return_inverse=True)
            inputs.append(task.inputs[tokens])
            entries.append(entry + sum(map(len, tables)))
            tables.append(task.targets.table[used])
            windows.append(window)
        self._host_lengths = np.concatenate(lengths)
        flat = np.concatenate(inputs)
        first = self._first
        hidden = np.array([] if first.hidden_id is None else [first.hidden_id], np.int64)
        self.vocabulary = np.arange(first.vocab_size) if every_id or not first.vocab_size else np.union1d(flat, hidden)
        self._hidden = int(np.searchsorted(self.vocabulary, hidden[0])) if len(hidden) else None
        self.inputs = self._placed(np.searchsorted(self.vocabulary, flat) if first.vocab_size else flat)
        self._lengths = self._placed(self._host_lengths)
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._table, self._entries, self._windows = (
            self._placed(np.concatenate(p)) for p in (tables, entries, windows)
        )
        self._noise = self._placed(first.targets.gaussians).unfold(0, first.targets.width, 1)
        self.noise_scales = self._placed(np.array([task.targets.noise_scale for task in tasks], np.float32))

    def target_values(self, places: TargetPlaces, noise_scales: Tensor | None) -> Tensor:
        """Return [members, K, width]. Without `noise_scales` [members], the targets are clean."""
        values = self._table[places.entry]
        if noise_scales is None or not self._first.targets.noise:
            return values
        return values.addcmul_(self._noise[places.window], noise_scales[:, None, None])

    def pack(
        self, tasks: Sequence[Task], batches: Sequence[Sequence[Rows]], steps: Sequence[int], batch_size: int = 0
    ) -> Steps:
        """Pack each member's batches, of which one that has ended has none. `steps` number them for `Task.scored`.

        Each is padded to `batch_size` rows, so that a step's shapes, and its rounding, do not depend on its neighbours.
        """
        width = max(batch_size, *(len(rows) for own in batches for rows in own))
        numbers = np.full((len(steps), len(tasks), width), _EMPTY)
        for member, (task, own) in enumerate(zip(tasks, batches, strict=True)):
            for step, rows in enumerate(own):
                numbers[step, member, : len(rows)] = self._numbers[task][rows]
        tokens = self._host_lengths[numbers].sum(2).max(1)
        slots = [_bucket(count) for count in tokens.tolist()]
        scored = self._scored(tasks, batches, steps, max(slots))
        if self._first.pooled:
            targets = [int(count) // 2 for count in slots] if self._first.pairwise else [numbers.shape[2]] * len(steps)
            numbers = np.pad(numbers, ((0, 0), (0, 0), (0, max(max(targets) - numbers.shape[2], 0))))
        else:
            targets = slots if scored is None else [_bucket(count) for count in scored.sum(2).max(1).tolist()]
        packed = self._packed(self._placed(numbers), max(slots), None if scored is None else self._placed(scored))
        return Steps(packed, list(zip(slots, targets, strict=True)))

    def _scored(
        self, tasks: Sequence[Task], batches: Sequence[Sequence[Rows]], steps: Sequence[int], slots: int
    ) -> NDArray[np.bool_] | None:
        """Mark the slots [steps, members, N] that have a target, or return None if all real ones do."""
        if self._first.scored(self._first.train[:1], 0) is None:
            return None
        scored = np.zeros((len(steps), len(tasks), slots), bool)
        found = {}
        for member, (task, own) in enumerate(zip(tasks, batches, strict=True)):
            for step, rows in enumerate(own):
                key = (task, step, rows.tobytes())
                if key not in found:
                    found[key] = np.asarray(task.scored(rows, steps[step]))
                scored[step, member, : len(found[key])] = found[key]
        return scored

    def _packed(self, numbers: Tensor, slots: int, scored: Tensor | None) -> Batch:
        """Do the packing for row numbers [steps, members, B]."""
        task, lengths = self._first, self._lengths[numbers]
        ends = lengths.cumsum(-1)
        slot = torch.arange(slots, device=numbers.device).repeat(*numbers.shape[:2], 1)
        real = slot < ends[..., -1:]
        sequence = torch.searchsorted(ends, slot, right=True).clamp_max(ends.shape[-1] - 1)
        first = (ends - lengths).gather(-1, sequence)
        stop = ends.gather(-1, sequence)
        token = torch.where(real, self._starts[numbers].gather(-1, sequence) + slot - first, 0)
        alone = ~real | task.pairwise
        first, stop = torch.where(alone, slot, first), torch.where(alone, slot + 1, stop)
        inputs = self.inputs[token] if task.vocab_size else token
        if self._hidden is not None and scored is not None:
            inputs = inputs.masked_fill(scored, self._hidden)
        by_slot = [*_lookup(inputs, real, slot), *_lookup(slot - first, real, slot), slot, sequence, first, stop]

        if task.pooled:
            has_target = numbers != _EMPTY
            at = (numbers - 1).clamp_min(0)
            place = ends - lengths
        else:
            has_target, place = (real if scored is None else scored).long().sort(dim=-1, descending=True, stable=True)
            at = token.gather(-1, place)
            lengths = has_target
        by_target = [has_target.long(), self._entries[at], self._windows[at], place, lengths]
        return Batch(torch.stack(by_slot, 1), torch.stack(by_target, 1))

    def _placed(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)


def _lookup(read: Tensor, real: Tensor, slot: Tensor) -> Lookup:
    ranked, order = read.masked_fill(~real, 2**62).sort(dim=-1, stable=True)  # padding stays last
    starts_a_run = real & (torch.searchsorted(ranked, ranked) == slot)
    runs = torch.searchsorted(ranked, ranked, right=True) - slot
    return Lookup(read, order, torch.where(starts_a_run, ranked, -1), runs * starts_a_run)


def _bucket(count: int) -> int:
    """Round up by at most an eighth, or to a multiple of 32, so that a few CUDA graphs serve every batch."""
    step = max(1 << max(count.bit_length() - 4, 0), 32)
    return max(-(-count // step), 1) * step
