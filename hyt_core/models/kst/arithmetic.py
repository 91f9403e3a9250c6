"""Three ways to run the same layers: float64, rationals, and floats of any precision."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Protocol

import mpmath
import numpy as np

from hyt_core.models.kst.layers import Activation, Layer


class Arithmetic(Protocol):
    def array(self, values: Any) -> Any:
        """Exact numbers or floats, as an array of this arithmetic's numbers."""

    def apply(self, layer: Layer, x: Any) -> Any:
        """[inputs, columns] to [units, columns]."""

    def exp(self, x: Any) -> Any: ...


def activate(xp: Any, activation: Activation, x: Any) -> Any:
    """On arrays of the library `xp`, numpy or torch."""
    if activation in ("floor", "exp2", "sin", "cos", "reciprocal"):
        return getattr(xp, activation)(x)
    return x if activation == "identity" else x.clip(min=0) if activation == "relu" else 2 * abs(x - xp.round(x))


def runs(layer: Layer) -> list[tuple[Activation, slice]]:
    """The stretches of units that share an activation."""
    names = [activation for activation, _ in layer.units]
    starts = [i for i, name in enumerate(names) if not i or name != names[i - 1]]
    return [(names[start], slice(start, stop)) for start, stop in zip(starts, [*starts[1:], len(names)], strict=True)]


class Float64:
    def __init__(self) -> None:
        self._dense: dict[int, Any] = {}

    def __reduce__(self) -> tuple[type["Float64"], tuple[()]]:
        """Leave the cache out of a pickle or a copy, since its keys are addresses in memory."""
        return Float64, ()

    def array(self, values: Any) -> Any:
        return np.asarray(values, np.float64)

    def apply(self, layer: Layer, x: Any) -> Any:
        if id(layer) not in self._dense:
            self._dense[id(layer)] = *layer.dense(x.shape[1]), runs(layer)
        weight, bias, stretches = self._dense[id(layer)]
        summed = weight @ x + bias
        return np.concatenate([activate(np, activation, summed[units]) for activation, units in stretches])

    def exp(self, x: Any) -> Any:
        return np.exp(x)


class Rational:
    """Sums and products are exact. An irrational activation is rounded to `bits` bits, and so is every unit if
    `rounded`, which makes this floating-point arithmetic of that precision."""

    def __init__(self, bits: int, *, rounded: bool = False) -> None:
        self._bits, self._rounded = bits, rounded

    def array(self, values: Any) -> Any:
        return np.frompyfunc(Fraction, 1, 1)(values)

    def apply(self, layer: Layer, x: Any) -> Any:
        result, columns = np.empty((len(layer.units), x.shape[1]), object), x.T.tolist()
        for s, column in enumerate(columns):
            active = {unit: value for unit, value in enumerate(column) if value}
            for row, (activation, form) in enumerate(layer.units):
                terms = (form.weights[unit] * active[unit] for unit in form.weights.keys() & active.keys())
                summed = sum(terms, form.bias[s] if isinstance(form.bias, np.ndarray) else form.bias)
                result[row, s] = self._round(self._activate(activation, self._round(summed)))
        return result

    def exp(self, x: Any) -> Any:
        return np.frompyfunc(lambda value: _irrational(mpmath.exp, value, self._bits) if value else Fraction(1), 1, 1)(
            x
        )

    def _activate(self, activation: Activation, x: Any) -> Any:
        match activation:
            case "relu":
                return max(x, 0)
            case "floor":
                return math.floor(x)
            case "reciprocal":
                return 1 / Fraction(x)
            case "triangle":
                return 2 * abs(x - round(x))
            case "exp2":
                rest = _irrational(lambda y: 2**y, x % 1, self._bits) if x % 1 else 1
                return Fraction(2) ** math.floor(x) * rest
            case "sin" | "cos":  # reduced exactly first, so few bits do
                return _irrational(mpmath.sinpi if activation == "sin" else mpmath.cospi, x % 2, 64)
        return x

    def _round(self, x: Any) -> Any:
        return _irrational(lambda y: y, x, self._bits) if self._rounded and x else x


def _irrational(function: Callable[[Any], Any], x: Any, bits: int) -> Fraction:
    with mpmath.workprec(bits):
        value = function(mpmath.fdiv(x.numerator, x.denominator))
        return int(mpmath.sign(value)) * int(value.man) * Fraction(2) ** int(value.exp)
