"""A pass that holds the residual stream itself, as [d, tokens].

It serves wide models, truncation, layer norm and a learned curvature, and it is the seam to any head: `output` gives
the stream, and `backward` takes its gradient.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hyt_core.models.hyt.compiled import residual, tokens
from hyt_core.models.hyt.compiled.layer_norm import normalise, normalise_backward
from hyt_core.models.hyt.compiled.network import Body, Pass
from hyt_core.models.hyt.compiled.residual import Matrix


class CoordinatePass(Pass):
    @cached_property
    def output(self) -> Matrix:
        """The body's output [padded d, columns]."""
        limit = self._model.truncate
        return self._x if limit is None else np.clip(self._x, -limit, limit)

    def backward(self, d_output: Matrix, d_readout: Matrix | float = 0) -> tuple[Matrix, Body]:
        """Take the gradient of `output`, which it overwrites. Returns those of the batch's vectors and of the body."""
        self._d_x, self._d_basis = d_output, np.zeros_like(self._basis)
        self._d_basis[-1] = d_readout
        if self._model.truncate is not None:
            self._d_x *= self.output == self._x
        return self._backward()

    def dot_products(self) -> tuple[Matrix, Matrix, Matrix]:
        y = self._batch.y
        partner = y.T if len(y) else np.broadcast_to(self._basis[-1, :, None], self._x.shape)
        self._partner = np.ascontiguousarray(partner)
        norm, product, target_norm = residual.dot_products(self.output, self._partner)
        return norm, product, target_norm

    def backward_from_dot_products(self, d_norm: float, d_product: Matrix) -> tuple[Matrix, Body]:
        real, d_output = np.s_[:, : len(d_product)], np.zeros_like(self._x)
        d_output[real] = d_product * self._partner[real] + 2 * d_norm * self.output[real]
        return self.backward(d_output, 0 if len(self._batch.y) else self.output[real] @ d_product)

    def _enter(self) -> None:
        batch, self._reads = self._batch, 0
        self._x, positions = (tokens.gather(batch.vectors, rows, self._columns) for rows in (batch.slots, batch.places))
        undo_add = self._add(positions)

        def undo() -> None:
            self._d_positions = undo_add()

        self._undo.append(undo)

    def _read(self, width: int) -> tuple[Matrix, Callable[[Matrix], None]]:
        rows, norm = slice(self._top, self._top + width), slice(2 * self._reads, 2 * self._reads + 2)
        self._top, self._reads = rows.stop, self._reads + 1
        x, *saved = normalise(self._x, self._norms[norm], self._model.dim) if len(self._norms) else (self._x,)

        def undo(gradient: Matrix) -> None:
            self._d_basis[rows] = gradient @ x.T
            d_x = np.dot(self._basis[rows].T, gradient)
            if saved:
                self._d_norms[norm] = normalise_backward(saved[0], saved[1], self._norms[norm], self._model.dim, d_x)
            self._d_x += d_x

        return self._basis[rows] @ x, undo

    def _write(self, mix: Matrix) -> Callable[[], Matrix]:
        rows = slice(self._top, self._top + len(mix))
        vectors, self._top = self._basis[rows].T, rows.stop
        undo_add = self._add(np.dot(vectors, mix) if len(mix) > 1 else vectors * mix)

        def undo() -> Matrix:
            d_v = undo_add()
            self._d_basis[rows] = mix @ d_v.T
            return self._basis[rows] @ d_v

        return undo

    def _add(self, v: Matrix) -> Callable[[], Matrix]:
        """x ← T(x, v). Returns a function that gives v's gradient."""
        x, dots = self._x, residual.dot_products(self._x, v)
        self._x, saved = residual.combine(x, v, dots, self._c)

        def undo() -> Matrix:
            d_v, d_dots = residual.add_backward(x, v, saved, self._d_x)
            if self._model.learn_curvature:  # T's coefficients depend on c only through c times the dot products
                self._d_log_curvature += float(np.vdot(d_dots, dots))
            return d_v

        return undo

    def _enter_backward(self) -> tuple[Matrix, Matrix]:
        d_vectors = np.zeros_like(self._batch.vectors)
        tokens.scatter(self._d_x, self._batch.slots, d_vectors)
        tokens.scatter(self._d_positions, self._batch.places, d_vectors)
        return d_vectors, self._d_basis
