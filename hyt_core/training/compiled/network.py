"""HyT's forward and backward pass on dot products, without ever forming the residual stream.

A token's state x is always a combination of its embedding, its position and the few vectors that the layers write
(columns of U_f and U₂, and l₂). Layers only ever ask for |x|² and for x's products with the vectors that they read or
write. So we stack all those vectors into a **basis**, in order of use:

    for each block: U_q, U_k, U_v, U_f, U₁, U₂, l₂;  then the read-out, or a row of zeros standing for the target

and keep, for each token, a column of products with the basis vectors that are still to come. One thin matrix product
starts it, each layer consumes the top rows, and the basis' Gram matrix carries a layer's write into the rows below.
The default model has 18 rows where the stream has 128.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hyt_core.settings import ModelSettings
from hyt_core.training.compiled import attention, residual, tokens
from hyt_core.training.compiled.lanes import WIDTH, padded
from hyt_core.training.compiled.residual import Matrix
from hyt_core.training.compiled.tokens import Index

NOTHING = np.empty((0, WIDTH), np.float32)


def written_rows(model: ModelSettings) -> Index:
    """Which basis vectors the layers write."""
    inner = model.heads * model.head_dim
    block = np.repeat([False, True, False, True], [3 * inner, inner, model.hidden, model.hidden + 1])
    return np.flatnonzero(np.tile(block, model.depth))


def columns_for(count: int) -> int:
    """Columns for that many tokens, with room for attention to spill."""
    return padded(count) + WIDTH


@dataclass(frozen=True)
class Gradients:
    vectors: Matrix
    basis: Matrix
    biases: Matrix


@dataclass(frozen=True)
class Batch:
    starts: Index  # [sequences + 1]
    longest: int
    vectors: Matrix  # the batch's distinct embeddings, then its positions
    slots: Index  # each token's embedding in `vectors`
    places: Index  # each token's position in `vectors`
    y: Matrix  # [columns, d] vector targets, or NOTHING


class Pass:
    """One forward pass. `last` [N] is each output's product with the read-out or its target, and `norm` its |x|²."""

    def __init__(self, model: ModelSettings, c: float, basis: Matrix, biases: Matrix, written: Index, batch: Batch) -> None:
        self._model, self._c, self._basis, self._biases, self._written, self._batch = model, c, basis, biases, written, batch
        self._gram = basis @ basis.T
        self._on_target = basis[written] @ batch.y.T if len(batch.y) else NOTHING
        self._writes = 0

        columns = columns_for(len(batch.slots))
        products = batch.vectors @ basis.T
        self._of_e, self._of_p, dots = tokens.enter(batch.vectors, products, batch.slots, batch.places, batch.y, columns)
        self._x, self._saved = residual.combine(self._of_e, self._of_p, dots, c)
        self._first_saved = self._saved

        ones = np.ones((1, columns), np.float32)
        self._undo: list[Callable[[], object]] = []
        for block in range(model.depth):
            self._undo += [self._attend(), self._feed_forward(block), self._write(ones)]
        self.last, self.norm, self.target_norm = self._x[0], self._saved[residual.NORM], dots[3]

    def backward(self, d_last: Matrix, d_norm: Matrix | float, *, train_positions: bool) -> Gradients:
        """Consumes the pass. The arguments cover the real tokens only."""
        batch, basis, count = self._batch, self._basis, len(self._batch.slots)
        self._d_x, self._d_dots = np.zeros_like(self._of_e), np.zeros((3, self._of_e.shape[1]), np.float32)
        self._d_x[-1, :count], self._d_dots[0, :count] = d_last, d_norm
        self._d_gram, self._d_biases = np.zeros_like(self._gram), np.zeros_like(self._biases)
        while self._undo:
            self._undo.pop()()

        d_e, d_p, d_dots = self._d_x, np.empty_like(self._d_x), self._d_dots
        residual.combine_backward(self._of_e, self._of_p, self._first_saved, d_e, d_p, d_dots)
        d_products, d_vectors = np.zeros((len(batch.vectors), len(basis)), np.float32), np.zeros_like(batch.vectors)
        d_positions = d_vectors if train_positions else NOTHING
        tokens.leave(batch.vectors, batch.slots, batch.places, batch.y, d_e, d_dots[0], d_dots[1], d_products, d_vectors)
        tokens.leave(batch.vectors, batch.places, batch.slots, batch.y, d_p, d_dots[2], d_dots[1], d_products, d_positions)
        d_vectors += d_products @ basis
        d_basis = d_products.T @ batch.vectors + (self._d_gram + self._d_gram.T) @ basis
        if len(batch.y):
            d_basis[self._written] += self._on_target @ batch.y
            d_basis[-1] = 0
        return Gradients(d_vectors, d_basis, self._d_biases)

    # Each layer below advances `_x` and returns its own backward step.

    def _attend(self) -> Callable[[], None]:
        x, batch = self._x, self._batch
        out, softmax = attention.attend(x, batch.starts, batch.longest, self._model.heads, self._model.head_dim)
        self._x = x[3 * len(out) :]
        undo_write = self._write(out)
        return lambda: attention.attend_backward(
            x, batch.starts, batch.longest, out, softmax, undo_write(), self._d_x[-len(x) :]
        )

    def _feed_forward(self, block: int) -> Callable[[], None]:
        x, width = self._x, self._model.hidden
        hidden = np.maximum(x[:width] + self._biases[block, :width, None], 0)
        self._x = x[width:]
        undo_write = self._write(hidden)

        def undo() -> None:
            d_hidden = np.multiply(undo_write(), hidden > 0, out=self._d_x[-len(x) :][:width])
            self._d_biases[block, :width] = d_hidden.sum(1)

        return undo

    def _write(self, mix: Matrix) -> Callable[[], Matrix]:
        """x ← T(x, Σ_j mix[j]·W_j), for the next `len(mix)` basis vectors W_j."""
        x, top = self._x, len(self._gram) - len(self._x)
        part = np.s_[top:, top : top + len(mix)]
        on_target = self._on_target[self._writes : self._writes + len(mix)]
        self._writes += len(mix)
        v = np.dot(self._gram[part], mix)
        self._x, self._saved = _, saved = residual.write(x, self._saved, mix, v, on_target, self._c)

        def undo() -> Matrix:
            d_v, d_mix = residual.write_backward(x, mix, v, on_target, saved, self._d_x[top:], self._d_dots)
            self._d_gram[part] = np.dot(d_v, mix.T)
            d_mix += np.dot(self._gram[part].T, d_v)
            return d_mix

        return undo

    def discard(self) -> None:
        """Frees a pass that will not go backward; its steps refer to it, so it would wait for the cycle collector."""
        self._undo.clear()
