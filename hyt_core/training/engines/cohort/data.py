"""The tasks of a cohort as flat tensors on the device, so that a step needs nothing from the host but row numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hyt_core.tasks.splits import Rows, lengths_of, tokens_of
from hyt_core.tasks.task import Task

EMPTY = 0  # a row with no tokens, which fills short batches


class Batch(NamedTuple):
    inputs: Tensor  # [members, B, L] ids, or [members, B, L, input_dim]
    mask: Tensor  # [members, B, L], true at real tokens
    targets: Tensor  # [members, B, L, width]; L is 1 for a pooled task


class DeviceData:
    """Members with the same seed share one task object, and its rows are stored once.

    `vocabulary` holds the token ids that occur, or with `every_id` all of them. Inputs are places in it.
    """

    def __init__(self, tasks: Sequence[Task], device: str, *, every_id: bool) -> None:
        self._first, self._numbers = tasks[0], {}
        lengths, inputs, entries, windows = [np.zeros(1, np.int64)], [], [], []
        tables: list[np.ndarray] = []
        for task in dict.fromkeys(tasks):
            rows = np.concatenate([task.train, task.validation, task.test])
            self._numbers[task] = np.zeros(len(task.offsets), np.int64)
            self._numbers[task][rows] = sum(map(len, lengths)) + np.arange(len(rows))
            lengths.append(lengths_of(rows, task.offsets))
            inputs.append(task.inputs[tokens_of(rows, task.offsets)])
            entry, window = task.targets.locate(task.targets_at(rows))
            used, entry = np.unique(entry, return_inverse=True)
            entries.append(entry + sum(map(len, tables)))
            tables.append(task.targets.table[used])
            windows.append(window)
        self.lengths, flat = np.concatenate(lengths), np.concatenate(inputs)
        self.vocabulary = (
            np.arange(self._first.vocab_size) if every_id or not self._first.vocab_size else np.unique(flat)
        )
        flat = np.searchsorted(self.vocabulary, flat) if self._first.vocab_size else flat
        scales = [
            np.full(len(rows), task.targets.noise_scale) for task, rows in zip(self._numbers, entries, strict=True)
        ]

        def placed(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=device)

        self._inputs, self._lengths = placed(flat), placed(self.lengths)
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._table, self._entries, self._windows = (placed(np.concatenate(p)) for p in (tables, entries, windows))
        self._scales = placed(np.concatenate(scales).astype(np.float32))
        self._noise = placed(self._first.targets.gaussians).unfold(0, self._first.targets.width, 1)

    def numbers(self, task: Task, rows: Rows) -> Rows:
        """What `batch` calls the task's rows."""
        return self._numbers[task][rows]

    def batch(self, numbers: Tensor, length: int, *, clean: bool = False) -> Batch:
        """`numbers` is [members, B]. Shapes depend on theirs and on `length` alone, as a CUDA graph requires."""
        places = torch.arange(length, device=numbers.device)
        mask = places < self._lengths[numbers][..., None]
        tokens = (self._starts[numbers][..., None] + places) * mask
        at = (numbers[..., None] - 1).clamp_min(0) if self._first.pooled else tokens
        targets = self._table[self._entries[at]]
        if self._first.targets.noise and not clean:
            targets = torch.addcmul(targets, self._noise[self._windows[at]], self._scales[at][..., None])
        return Batch(self._inputs[tokens], mask, targets)
