"""HyT's layers, forward and backward, over a packed batch with one column a token.

The layers touch the residual stream in two ways only. They **read** its products with some vectors (rows of U_q, U_k,
U_v and U₁), and they **write** a combination of others (columns of U_f and U₂, and l₂) through T. All those vectors
are stacked into a **basis**, in order of use:

    for each block: U_q, U_k, U_v, U_f, U₁, U₂, l₂;  then a read-out of one number, or a row of zeros

How the stream is held is left to `products.ProductPass` and `coordinates.CoordinatePass`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hyt_core.models.hyt.compiled import attention
from hyt_core.models.hyt.compiled.lanes import WIDTH, padded
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.models.hyt.compiled.tokens import Index
from hyt_core.settings import ModelSettings

NOTHING = np.empty((0, WIDTH), np.float32)


@dataclass(frozen=True)
class Batch:
    starts: Index  # [sequences + 1]
    longest: int
    vectors: Matrix  # the batch's distinct embeddings, then its positions
    slots: Index  # each token's embedding in `vectors`
    places: Index  # each token's position in `vectors`
    y: Matrix  # [columns, d] vector targets, or NOTHING
    causal: bool


@dataclass(frozen=True)
class Body:
    """The weights of the blocks, or their gradients."""

    curvature: float  # as a gradient, that of ln c
    basis: Matrix
    biases: Matrix  # a row for each block, and one for a read-out in the basis
    norms: Matrix  # a gain and a bias for each layer norm, in order of use; or NOTHING


def columns_for(tokens: int) -> int:
    """With room for attention to spill."""
    return padded(tokens) + WIDTH


class Pass(ABC):
    """One forward pass, run by the constructor, and at most one backward pass.

    A squared error needs only `dot_products` of each token's output x, so both kinds of pass serve it.
    """

    def __init__(self, model: ModelSettings, body: Body, batch: Batch) -> None:
        self._model, self._batch = model, batch
        self._basis, self._biases, self._norms = body.basis, body.biases, body.norms
        self._c = body.curvature if model.dim > 1 else 0.0  # on a line T is +, and dot products cannot resolve −x
        self._columns = columns_for(len(batch.slots))
        self._top = 0  # the next basis vector
        self._undo: list[Callable[[], object]] = []
        self._enter()
        ones = np.ones((1, self._columns), np.float32)
        for block in range(len(body.biases) - 1):
            self._undo += [self._attend(), self._feed_forward(block), self._write(ones)]

    def _backward(self) -> tuple[Matrix, Body]:
        """Return the gradients of the batch's vectors and of the body, once that of the output has been set."""
        self._d_biases, self._d_norms = np.zeros_like(self._biases), np.zeros_like(self._norms)
        self._d_log_curvature = 0.0
        while self._undo:
            self._undo.pop()()
        d_vectors, d_basis = self._enter_backward()
        return d_vectors, Body(self._d_log_curvature, d_basis, self._d_biases, self._d_norms)

    def discard(self) -> None:
        """Free a pass that will not go backward; its steps refer to it, so it would wait for the cycle collector."""
        self._undo.clear()

    # Each layer returns its own backward step.

    def _attend(self) -> Callable[[], None]:
        batch, model = self._batch, self._model
        qkv, undo_read = self._read(3 * model.heads * model.head_dim)
        out, softmax = attention.attend(qkv, batch.starts, batch.longest, model.heads, model.head_dim, batch.causal)
        undo_write = self._write(out)
        return lambda: undo_read(
            attention.attend_backward(qkv, batch.starts, batch.longest, out, softmax, undo_write(), batch.causal)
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
    def dot_products(self) -> tuple[Matrix, Matrix, Matrix]:
        """Return for each token |x|², ⟨x,y⟩ and |y|². Without vector targets, y is the basis' read-out."""

    @abstractmethod
    def backward_from_dot_products(self, d_norm: float, d_product: Matrix) -> tuple[Matrix, Body]:
        """Take the gradients of |x|², which all tokens share, and of each real token's ⟨x,y⟩."""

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
    def _enter_backward(self) -> tuple[Matrix, Matrix]:
        """The gradients of the batch's vectors and of the basis."""
