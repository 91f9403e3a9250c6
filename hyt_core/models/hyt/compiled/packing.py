"""Lay a batch's tokens end to end, with no padding, and find its distinct ids and its targets."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.hyt.compiled import tokens
from hyt_core.models.hyt.compiled.network import NOTHING, columns_for
from hyt_core.models.hyt.compiled.ranking import with_negatives
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.models.hyt.compiled.tokens import Index
from hyt_core.tasks.ranking import RankingTask
from hyt_core.tasks.splits import Rows
from hyt_core.tasks.targets import Targets
from hyt_core.tasks.task import Task

_EVALUATION_TOKENS = 1000  # small enough that a pass stays in the cache
_MOST_TOKENS_KEPT = 2_000_000  # of a held-out set; about 60 bytes each


@dataclass(frozen=True)
class Packed:
    """On a graph each distinct node is one token, since it is encoded alone."""

    starts: Index  # [sequences + 1]
    longest: int
    ids: Index | None  # the distinct ones; None for real vectors
    inputs: Matrix  # real vectors with a last column of ones, or NOTHING
    slots: Index  # each token's place among the ids or the inputs
    places: Index  # each token's position
    columns: Index | None  # the token of each target, or [pairs, nodes]; None if each token or sequence has one
    at: Rows  # the index of each target
    targets: Targets

    @cached_property
    def _located(self) -> tuple[Index, Index]:
        return self.targets.locate(self.at)

    def target_values(self, clean: bool) -> NDArray[Any]:
        return self.targets.values_at(*self._located, clean=clean)

    def padded_target_vectors(self, clean: bool) -> Matrix:
        targets, (rows, starts) = self.targets, self._located
        scale = 0.0 if clean else targets.noise_scale
        return tokens.fetch_targets(targets.table, rows, targets.gaussians[None], starts, scale, columns_for(len(rows)))


class Packer:
    def __init__(self, task: Task) -> None:
        self._task, self._scratch = task, np.full(task.vocab_size, -1)
        self._held_out: dict[bytes, list[Packed]] = {}

    def pack(self, rows: Rows, step: int) -> Packed:
        task = self._task
        if isinstance(task, RankingTask):
            relatives, salts = task.to_draw(step)
            nodes = with_negatives(
                rows, task.pairs, task.negatives, relatives.members, relatives.starts, np.array(salts)
            )
            return self._alone(nodes, rows[:0])  # the right answer is always the first
        if task.pairwise:
            return self._alone(task.inputs.reshape(-1, 2)[rows], rows)
        starts, at, places = tokens.pack(task.offsets[rows], task.offsets[rows + 1])
        longest, scored = int((starts[1:] - starts[:-1]).max()), task.scored(rows, step)
        columns = None if scored is None else np.flatnonzero(scored)
        targets = rows if task.pooled else at if scored is None else at[scored], task.targets
        if not task.vocab_size:
            inputs = np.concatenate([task.inputs[at], np.ones((len(at), 1), np.float32)], axis=1)
            return Packed(starts, longest, None, inputs, np.arange(len(at)), places, columns, *targets)
        ids, slots = tokens.distinct(task.seen_as(task.inputs[at], scored), self._scratch)
        return Packed(starts, longest, ids, NOTHING, slots, places, columns, *targets)

    def _alone(self, nodes: NDArray[Any], at: Rows) -> Packed:
        """Pack each distinct node of `nodes` [rows, any] as a sequence of its own."""
        ids, slots = tokens.distinct(nodes.ravel().astype(np.int32, copy=False), self._scratch)
        alone = np.arange(len(ids) + 1)
        columns = slots.reshape(nodes.shape)
        return Packed(alone, 1, ids, NOTHING, alone[:-1], np.zeros_like(ids), columns, at, self._task.targets)

    def for_evaluation(self, rows: Rows) -> Iterable[Packed]:
        """Pack a held-out set in chunks. They are the same at every epoch, so a set of moderate size is packed once."""
        task, key = self._task, rows.tobytes()
        if key not in self._held_out:
            size = _EVALUATION_TOKENS * (8 if task.pairwise else 1)
            chunks = (self.pack(chunk, 0) for chunk in task.in_chunks(rows, size))
            if task.count_tokens(rows) + task.negatives * len(rows) > _MOST_TOKENS_KEPT:
                return chunks
            self._held_out[key] = list(chunks)
        return self._held_out[key]
