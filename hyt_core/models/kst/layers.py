"""Feed-forward layers with exact weights, and a way to write them as formulas.

A `Form` is an affine function of the previous layer's units. Passing forms through `Block.add` makes a layer of them
and gives back its units as new forms, so the construction reads like its equations.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

import numpy as np

Exact = int | Fraction

# sin and cos take their argument in half turns: the true weights are π times the stored ones.
Activation = Literal["identity", "relu", "floor", "exp2", "sin", "cos", "reciprocal", "triangle"]


@dataclass(frozen=True)
class Form:
    weights: dict[int, Exact] = field(default_factory=dict)  # by the unit of the previous layer
    bias: Any = 0  # exact: one for all columns, or an array with one for each

    def __add__(self, other: "Form | Exact") -> "Form":
        return total([self, other if isinstance(other, Form) else Form({}, other)])

    def __sub__(self, other: "Form | Exact") -> "Form":
        return self + other * -1

    def __mul__(self, factor: Exact) -> "Form":
        scaled = {weight: weight * factor for weight in set(self.weights.values())}
        return Form({unit: scaled[weight] for unit, weight in self.weights.items()}, self.bias * factor)


def total(forms: Iterable[Form]) -> Form:
    weights: dict[int, Exact] = {}
    bias = 0
    for form in forms:
        bias = bias + form.bias
        for unit, weight in form.weights.items():
            weights[unit] = weights[unit] + weight if unit in weights else weight
    return Form(weights, bias)


def by_column(values: Iterable[Exact]) -> Form:
    """A bias that differs from token to token."""
    return Form({}, np.array(list(values), object))


@dataclass(frozen=True)
class Layer:
    inputs: int
    units: list[tuple[Activation, Form]]

    def dense(self, columns: int) -> tuple[Any, Any]:
        """Weights [units, inputs] and biases [units, columns], in float64."""
        weight, bias = np.zeros((len(self.units), self.inputs)), np.zeros((len(self.units), columns))
        for row, (activation, form) in enumerate(self.units):
            scale = np.pi if activation in ("sin", "cos") else 1
            weight[row, list(form.weights)] = [float(value) * scale for value in form.weights.values()]
            bias[row] = np.asarray(form.bias, float) * scale
        return weight, bias


class Block:
    """A feed-forward block. It acts on each column alone, and has no skip connection."""

    def __init__(self, inputs: int) -> None:
        self.layers: list[Layer] = []
        self.inputs = [Form({unit: 1}) for unit in range(inputs)]

    def add(self, *groups: tuple[Activation, Sequence[Form]]) -> list[list[Form]]:
        """One layer, from groups of units that share an activation. Gives the units in the same groups."""
        units = [(activation, form) for activation, forms in groups for form in forms]
        self.layers.append(Layer(len(self.layers[-1].units) if self.layers else len(self.inputs), units))
        numbers = iter(range(len(units)))
        return [[Form({next(numbers): 1}) for _ in forms] for _, forms in groups]
