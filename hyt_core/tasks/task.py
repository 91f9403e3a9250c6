"""A task: the inputs, targets and row sets of one trial."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.tasks.splits import Rows, lengths_of, tokens_of
from hyt_core.tasks.targets import Targets


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    inputs: NDArray[Any]  # token ids [tokens], or real vectors [tokens, input_dim]
    offsets: Rows  # [rows + 1]
    vocab_size: int  # 0 for real vectors
    targets: Targets
    train: Rows
    validation: Rows
    test: Rows
    readout: bool = False  # a linear read-out gives a scalar
    pooled: bool = False  # one target a row, not one a token
    truth_known: bool = False  # the targets without noise are the best predictor
    center: float = 0.0  # a prediction p means center + unit·p in the user's units
    unit: float = 1.0

    def targets_at(self, rows: Rows) -> Rows:
        return rows if self.pooled else tokens_of(rows, self.offsets)

    def count_tokens(self, rows: Rows) -> int:
        return int(lengths_of(rows, self.offsets).sum())

    def count_targets(self, rows: Rows) -> int:
        return len(rows) if self.pooled else self.count_tokens(rows)

    def in_chunks(self, rows: Rows, tokens: int) -> Iterator[Rows]:
        """`rows` in order, in pieces of about that many tokens."""
        piece = (np.cumsum(lengths_of(rows, self.offsets)) - 1) // tokens
        yield from np.split(rows, np.flatnonzero(np.diff(piece)) + 1)

    def padded(self, rows: Rows) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Inputs padded to the longest row, and the mask of real tokens."""
        lengths = lengths_of(rows, self.offsets)
        mask = np.arange(lengths.max()) < lengths[:, None]
        inputs = np.zeros(mask.shape + self.inputs.shape[1:], np.int64 if self.vocab_size else np.float32)
        inputs[mask] = self.inputs[tokens_of(rows, self.offsets)]
        return inputs, mask

    def baseline_rmse(self) -> float:
        """The test score of always predicting the mean training target."""

        def values(rows: Rows) -> Iterator[NDArray[np.float32]]:
            return (self.targets.values(self.targets_at(piece)) for piece in self.in_chunks(rows, 1024))

        mean = np.sum([piece.sum(0) for piece in values(self.train)], 0, np.float64) / self.count_targets(self.train)
        error = sum(float(np.square(piece - mean.astype(np.float32)).sum()) for piece in values(self.test))
        return float(self.unit * np.sqrt(error / self.count_targets(self.test)))

    def unseen_share(self) -> float | None:
        """The share of test tokens whose id never occurs in training."""
        if not self.vocab_size:
            return None
        seen = np.zeros(self.vocab_size, bool)
        for piece in self.in_chunks(self.train, 2**18):
            seen[self.inputs[tokens_of(piece, self.offsets)]] = True
        pieces = (seen[self.inputs[tokens_of(piece, self.offsets)]] for piece in self.in_chunks(self.test, 2**18))
        return sum(int((~piece).sum()) for piece in pieces) / self.count_tokens(self.test)
