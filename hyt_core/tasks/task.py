"""A task: the inputs, targets and row sets of one trial."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyt_core.data.mapped import Computed
from hyt_core.tasks.shape import Shape
from hyt_core.tasks.splits import Rows, lengths_of, tokens_of
from hyt_core.tasks.targets import Targets


class Batch(NamedTuple):
    inputs: NDArray[Any]  # [rows, longest] or [rows, longest, input_dim], padded with zeros
    mask: NDArray[np.bool_]  # [rows, longest], true at real tokens
    scored: NDArray[np.bool_] | None  # [real tokens], true at those with a target; None if all outputs have one
    targets: NDArray[Any]  # [targets, width]


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    inputs: NDArray[Any]  # token ids [tokens], or real vectors [tokens, input_dim]. Of a large corpus, maybe `Computed`
    offsets: Rows  # [rows + 1]
    vocab_size: int  # 0 for real vectors
    targets: Targets
    train: Rows
    validation: Rows
    test: Rows
    outputs: int = 0  # width of the model's linear read-out; 0 for none
    pooled: bool = False  # one target a row, not one a token
    center: float = 0.0  # a prediction p means center + unit·p in the user's units
    unit: float = 1.0
    causal: bool = False
    pairwise: bool = False
    negatives: int = 0  # further nodes in each row of a batch, against which its pair is ranked
    has_target: NDArray[np.bool_] | Computed | None = None  # [tokens], where only some tokens have one
    hidden_id: int | None = None  # what the model sees in place of a token that it must predict
    prior: NDArray[np.float64] | None = None  # [outputs]: if targets are classes, their frequencies in training
    class_names: list[str] | None = None  # if each row has one class
    most_evaluations: float = math.inf  # without early stopping, where one costs more than an epoch
    kept_ids: NDArray[np.int64] | None = None  # with `data.vocabulary`: the tokenizer's id for each of ours

    def shape(self, max_length: int) -> Shape:
        return Shape(
            vocab_size=self.vocab_size,
            input_dim=0 if self.vocab_size else self.inputs.shape[1],
            max_length=max_length,
            outputs=self.outputs,
            pooled=self.pooled,
            categorical=self.prior is not None,
            causal=self.causal,
            pairwise=self.pairwise,
            ranks=self.negatives > 0,
        )

    def targets_at(self, rows: Rows) -> Rows:
        """Return the index of every target of `rows`, as they are evaluated."""
        return self._indices(rows, self.scored(rows, 0))

    def scored(self, rows: Rows, step: int) -> NDArray[np.bool_] | None:
        """Tell which tokens of `rows` have a target, or return None if all do. Steps count from 1; 0 is evaluation."""
        return None if self.has_target is None else self.has_target[tokens_of(rows, self.offsets)]

    def seen_as(self, tokens: NDArray[Any], scored: NDArray[np.bool_] | None) -> NDArray[Any]:
        """Return the tokens as the model sees them."""
        return tokens if self.hidden_id is None or scored is None else np.where(scored, self.hidden_id, tokens)

    def batch(self, rows: Rows, step: int = 0, *, clean: bool = False) -> Batch:
        """Return the inputs and targets of `rows`. `clean` leaves out the targets' noise."""
        scored = self.scored(rows, step)
        (inputs, mask) = self.padded(rows)
        inputs[mask] = self.seen_as(inputs[mask], scored)
        return Batch(inputs, mask, scored, self.targets.values(self._indices(rows, scored), clean=clean))

    def noise_of(self, rows: Rows) -> NDArray[np.float64]:
        """Return the noise on the one target of each row, in the user's units."""
        noise = self.targets.values(rows) - self.targets.values(rows, clean=True)
        return np.asarray(self.unit * noise[:, 0], np.float64)

    def count_tokens(self, rows: Rows) -> int:
        return int(lengths_of(rows, self.offsets).sum())

    def count_targets(self, rows: Rows) -> int:
        if self.has_target is not None:
            return sum(len(self.targets_at(chunk)) for chunk in self.in_chunks(rows, 2**18))
        return len(rows) if self.pooled else self.count_tokens(rows)

    def in_chunks(self, rows: Rows, tokens: int) -> Iterator[Rows]:
        """Yield `rows` in order, in chunks of about that many tokens."""
        piece = lengths_of(rows, self.offsets)  # which becomes each row's chunk in place, since rows may be millions
        np.cumsum(piece, out=piece)
        piece -= 1
        piece //= tokens
        return iter(np.split(rows, np.flatnonzero(piece[1:] != piece[:-1]) + 1))

    def padded(self, rows: Rows) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return the inputs [rows, longest], padded with zeros, and the mask of real tokens."""
        lengths = lengths_of(rows, self.offsets)
        mask = np.arange(lengths.max()) < lengths[:, None]
        inputs = np.zeros(mask.shape + self.inputs.shape[1:], np.int64 if self.vocab_size else np.float32)
        inputs[mask] = self.inputs[tokens_of(rows, self.offsets)]
        return inputs, mask

    def targets_in_chunks(self, rows: Rows) -> Iterator[NDArray[Any]]:
        """Yield the targets of `rows`, a small array at a time."""
        return (self.targets.values(self.targets_at(chunk)) for chunk in self.in_chunks(rows, 1024))

    def seen_in_training(self) -> NDArray[np.bool_]:
        """Tell for each id whether the training rows have it."""
        seen = np.zeros(self.vocab_size, bool)
        for piece in self.in_chunks(self.train, 2**18) if self.vocab_size else ():
            seen[self.inputs[tokens_of(piece, self.offsets)]] = True
        return seen

    def unseen_share(self) -> float | None:
        """Return the share of test tokens whose id never occurs in training."""
        if not self.vocab_size:
            return None
        seen = self.seen_in_training()
        pieces = (seen[self.inputs[tokens_of(piece, self.offsets)]] for piece in self.in_chunks(self.test, 2**18))
        return sum(int((~piece).sum()) for piece in pieces) / self.count_tokens(self.test)

    def _indices(self, rows: Rows, scored: NDArray[np.bool_] | None) -> Rows:
        every = rows if self.pooled else tokens_of(rows, self.offsets)
        return every if scored is None else every[scored]
