"""A pass that holds the residual stream itself, as [d, tokens].

It serves models whose basis is longer than the stream is wide, and truncation, which needs the coordinates.
"""

from collections.abc import Callable

import numpy as np

from hyt_core.training.engines.compiled import residual, tokens
from hyt_core.training.engines.compiled.network import Pass
from hyt_core.training.engines.compiled.residual import Matrix


class CoordinatePass(Pass):
    def _enter(self) -> None:
        batch = self._batch
        self._e, self._p = (tokens.gather(batch.vectors, rows, self._columns) for rows in (batch.slots, batch.places))
        self._x, self._first_saved = residual.add(self._e, self._p, self._c)

    def _read(self, width: int) -> tuple[Matrix, Callable[[Matrix], None]]:
        x, rows = self._x, slice(self._top, self._top + width)
        self._top = rows.stop

        def undo(gradient: Matrix) -> None:
            self._d_basis[rows] = gradient @ x.T
            self._d_x += np.dot(self._basis[rows].T, gradient)

        return self._basis[rows] @ x, undo

    def _write(self, mix: Matrix) -> Callable[[], Matrix]:
        x, rows = self._x, slice(self._top, self._top + len(mix))
        v = np.dot(self._basis[rows].T, mix)
        self._x, saved = residual.add(x, v, self._c)
        self._top = rows.stop

        def undo() -> Matrix:
            d_v = residual.add_backward(x, v, saved, self._d_x)
            self._d_basis[rows] = mix @ d_v.T
            return self._basis[rows] @ d_v

        return undo

    def _finish(self) -> None:
        limit, y = self._model.truncate, self._batch.y
        self._out = self._x if limit is None else np.clip(self._x, -limit, limit)
        self._partner = np.ascontiguousarray(
            y.T if len(y) else np.broadcast_to(self._basis[-1, :, None], self._x.shape)
        )
        self.norm, self.last, self.target_norm = residual.dot_products(self._out, self._partner)

    def _finish_backward(self, d_last: Matrix, d_norm: float) -> None:
        real = np.s_[:, : len(d_last)]
        self._d_x, self._d_basis = np.zeros_like(self._x), np.zeros_like(self._basis)
        self._d_x[real] = d_last * self._partner[real] + 2 * d_norm * self._out[real]
        if self._model.truncate is not None:
            self._d_x *= self._out == self._x
        if not len(self._batch.y):
            self._d_basis[-1] = self._out[real] @ d_last

    def _enter_backward(self) -> tuple[Matrix, Matrix]:
        d_p = residual.add_backward(self._e, self._p, self._first_saved, self._d_x)
        d_vectors = np.zeros_like(self._batch.vectors)
        tokens.scatter(self._d_x, self._batch.slots, d_vectors)
        tokens.scatter(d_p, self._batch.places, d_vectors)
        return d_vectors, self._d_basis
