"""Every member's copy of a trained matrix, with Adam's state."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from hyt_core.settings import TrainSettings
from hyt_core.training.schedule import adam_table, coupled_decay


class Table(NamedTuple):
    """A row may lag behind: its steps without a gradient are replayed when it is next read."""

    weights: Tensor  # [members, rows, d]
    means: Tensor  # Adam's moments, divided by 1 − β
    squares: Tensor
    done: Tensor  # [members, rows], the steps that each row has taken
    schedule: Tensor  # [members, steps, 3], each one's `adam_table`
    coupled_decay: Tensor  # [members]
    step: Tensor  # [], the steps that the cohort has taken; its tables share this tensor

    @classmethod
    def of(cls, weights: Tensor, trains: Sequence[TrainSettings], steps: Sequence[int], step: Tensor) -> Self:
        """Put the initial weights on `step`'s device. `trains` and `steps` are each member's settings and length."""
        tables = [adam_table(train, own, max(steps)) for train, own in zip(trains, steps, strict=True)]
        schedule = torch.from_numpy(np.stack(tables))
        decays = torch.tensor([*map(coupled_decay, trains)])
        weights, schedule, decays = (tensor.to(step.device) for tensor in (weights, schedule, decays))
        done = step.new_zeros(weights.shape[:2])
        return cls(weights, torch.zeros_like(weights), torch.zeros_like(weights), done, schedule, decays, step)

    def part(self, members: slice) -> "Table":
        return Table._make([*(tensor[members] for tensor in self[:-1]), self.step])

    def changing(self) -> list[Tensor]:
        """List the tensors that steps change."""
        return [self.weights, self.means, self.squares, self.done, self.step]

    def every_row(self) -> Tensor:
        return torch.arange(self.done.shape[1], device=self.done.device).repeat(len(self.done), 1)
