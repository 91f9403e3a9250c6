"""A pass that never forms the residual stream.

Layers ask only for |x|² and for x's products with basis vectors, so a token's state is just those numbers, for the
vectors still to come. One thin matrix product starts them, each layer consumes the top rows, and the basis' Gram
matrix carries a write into the rows below. The default model has 18 rows where the stream has 128. Without a read-out,
the last row is the product with the token's own target.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from hyt_core.models.hyt.compiled import residual, tokens
from hyt_core.models.hyt.compiled.network import NOTHING, Body, Pass
from hyt_core.models.hyt.compiled.residual import Matrix
from hyt_core.models.hyt.compiled.tokens import Index
from hyt_core.settings import ModelSettings


class ProductPass(Pass):
    def _enter(self) -> None:
        basis, batch = self._basis, self._batch
        self._gram, self._written, self._writes = basis @ basis.T, _written_rows(self._model), 0
        self._on_target = basis[self._written] @ batch.y.T if len(batch.y) else NOTHING
        products = batch.vectors @ basis.T
        self._e, self._p, dots = tokens.enter(
            batch.vectors, products, batch.slots, batch.places, batch.y, self._columns
        )
        self._x, self._saved = residual.combine(self._e, self._p, dots, self._c)
        self._first_saved, self._target_norm = self._saved, dots[3]

    def _read(self, width: int) -> tuple[Matrix, Callable[[Matrix], None]]:
        rows = slice(self._top, self._top + width)
        products, self._x, self._top = self._x[:width], self._x[width:], rows.stop
        return products, lambda gradient: np.copyto(self._d_x[rows], gradient)

    def _write(self, mix: Matrix) -> Callable[[], Matrix]:
        x, top, gram, on_target = self._x, self._top, self._gram, self._on_target[self._writes :][: len(mix)]
        self._x, v, saved = residual.write(x, self._saved, mix, gram, on_target, self._c)
        self._saved, self._top, self._writes = saved, top + len(mix), self._writes + len(mix)
        return lambda: residual.write_backward(
            x, mix, gram, v, on_target, saved, self._d_x[top:], self._d_dots, self._d_gram
        )

    def dot_products(self) -> tuple[Matrix, Matrix, Matrix]:
        return self._saved[residual.NORM], self._x[0], self._target_norm

    def backward_from_dot_products(self, d_norm: float, d_product: Matrix) -> tuple[Matrix, Body]:
        self._d_x, self._d_dots = np.zeros(self._e.shape, np.float32), np.zeros((3, self._columns), np.float32)
        self._d_x[-1, : len(d_product)], self._d_dots[0, : len(d_product)] = d_product, d_norm
        self._d_gram = np.zeros(self._gram.shape, np.float32)
        return self._backward()

    def _enter_backward(self) -> tuple[Matrix, Matrix]:
        basis, batch, d_e, d_p, d_dots = self._basis, self._batch, self._d_x, np.empty_like(self._d_x), self._d_dots
        residual.combine_backward(self._e, self._p, self._first_saved, d_e, d_p, d_dots)
        d_products = np.zeros((len(batch.vectors), len(basis)), np.float32)
        tokens.scatter(d_e, batch.slots, d_products)
        tokens.scatter(d_p, batch.places, d_products)
        d_vectors = d_products @ basis
        tokens.leave(batch.vectors, batch.slots, batch.places, batch.y, d_dots[0], d_dots[1], d_e[-1], d_vectors)
        if self._model.positions == "learned":
            tokens.leave(batch.vectors, batch.places, batch.slots, batch.y, d_dots[2], d_dots[1], d_p[-1], d_vectors)
        d_basis = d_products.T @ batch.vectors + (self._d_gram + self._d_gram.T) @ basis
        if len(batch.y):
            d_basis[self._written] += self._on_target @ batch.y
            d_basis[-1] = 0
        return d_vectors, d_basis


@cache
def _written_rows(model: ModelSettings) -> Index:
    inner = model.heads * model.head_dim
    block = np.repeat([False, True, False, True], [3 * inner, inner, model.hidden, model.hidden + 1])
    return np.flatnonzero(np.tile(block, model.depth))
