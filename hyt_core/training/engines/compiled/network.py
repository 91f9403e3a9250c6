"""HyT's layers, forward and backward, over a packed batch with one column a token.

The layers touch the residual stream in two ways only. They **read** its products with some vectors (rows of U_q, U_k,
U_v and U₁), and they **write** a combination of others (columns of U_f and U₂, and l₂) through T. All those vectors
are stacked into a **basis**, in order of use:

    for each block: U_q, U_k, U_v, U_f, U₁, U₂, l₂;  then the read-out, or a row of zeros if the task has none

How the stream is held is left to `products.ProductPass` and `coordinates.CoordinatePass`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hyt_core.settings import ModelSettings
from hyt_core.training.engines.compiled import attention
from hyt_core.training.engines.compiled.lanes import WIDTH, padded
from hyt_core.training.engines.compiled.residual import Matrix
from hyt_core.training.engines.compiled.tokens import Index

NOTHING = np.empty((0, WIDTH), np.float32)


@dataclass(frozen=True)
class Batch:
    starts: Index  # [sequences + 1]
    longest: int
    vectors: Matrix  # the batch's distinct embeddings, then its positions
    slots: Index  # each token's embedding in `vectors`
    places: Index  # each token's position in `vectors`
    y: Matrix  # [columns, d] vector targets, or NOTHING


@dataclass(frozen=True)
class Gradients:
    vectors: Matrix
    basis: Matrix
    biases: Matrix


def columns_for(tokens: int) -> int:
    """With room for attention to spill."""
    return padded(tokens) + WIDTH


class Pass(ABC):
    """One forward pass, run by the constructor, and at most one backward pass."""

    # For each token, with x its output: ⟨x, read-out⟩ or ⟨x, y⟩; |x|²; and |y|².
    last: Matrix
    norm: Matrix
    target_norm: Matrix

    def __init__(self, model: ModelSettings, c: float, basis: Matrix, biases: Matrix, batch: Batch) -> None:
        self._model, self._basis, self._biases, self._batch = model, basis, biases, batch
        self._c = c if model.dim > 1 else 0.0  # on a line T is +, and dot products cannot resolve opposite vectors
        self._columns = columns_for(len(batch.slots))
        self._top = 0  # the next basis vector
        self._undo: list[Callable[[], object]] = []
        self._enter()
        ones = np.ones((1, self._columns), np.float32)
        for block in range(model.depth):
            self._undo += [self._attend(), self._feed_forward(block), self._write(ones)]
        self._finish()

    def backward(self, d_last: Matrix, d_norm: float) -> Gradients:
        """`d_last` covers the real tokens, which all have the same `d_norm`."""
        self._d_biases = np.zeros(self._biases.shape, np.float32)
        self._finish_backward(d_last, d_norm)
        while self._undo:
            self._undo.pop()()
        return Gradients(*self._enter_backward(), self._d_biases)

    def discard(self) -> None:
        """Frees a pass that will not go backward; its steps refer to it, so it would wait for the cycle collector."""
        self._undo.clear()

    # Each layer returns its own backward step.

    def _attend(self) -> Callable[[], None]:
        batch, model = self._batch, self._model
        qkv, undo_read = self._read(3 * model.heads * model.head_dim)
        out, softmax = attention.attend(qkv, batch.starts, batch.longest, model.heads, model.head_dim)
        undo_write = self._write(out)
        return lambda: undo_read(
            attention.attend_backward(qkv, batch.starts, batch.longest, out, softmax, undo_write())
        )

    def _feed_forward(self, block: int) -> Callable[[], None]:
        width = self._model.hidden
        products, undo_read = self._read(width)
        hidden = np.maximum(products + self._biases[block, :width, None], 0)
        undo_write = self._write(hidden)

        def undo() -> None:
            d_hidden = undo_write()
            d_hidden *= hidden > 0
            self._d_biases[block, :width] = d_hidden.sum(1)
            undo_read(d_hidden)

        return undo

    @abstractmethod
    def _enter(self) -> None:
        """x ← T(embedding, position)."""

    @abstractmethod
    def _read(self, width: int) -> tuple[Matrix, Callable[[Matrix], None]]:
        """x's products with the next `width` basis vectors, and a function that takes their gradient."""

    @abstractmethod
    def _write(self, mix: Matrix) -> Callable[[], Matrix]:
        """x ← T(x, Σ_j mix[j]·W_j) over the next basis vectors W_j. Returns a function giving mix's gradient."""

    @abstractmethod
    def _finish(self) -> None:
        """Sets `last`, `norm` and `target_norm`."""

    @abstractmethod
    def _finish_backward(self, d_last: Matrix, d_norm: float) -> None: ...

    @abstractmethod
    def _enter_backward(self) -> tuple[Matrix, Matrix]:
        """The gradients of the batch's vectors and of the basis."""
