"""Named Hölder functions, and the measured error of a network on one."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.kst.construction import Function
from hyt_core.models.kst.network import Network


@dataclass(frozen=True)
class Named:
    f: Function
    beta: float
    holder_constant: float


def _alternating_sine(x: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.ones_like(x) * (-1.0) ** np.arange(x.shape[1]) * math.sin(math.pi * x.mean())


FUNCTIONS = {
    "mean": Named(lambda x: (x + x.mean()) / 2 - 1, 1.0, 1.0),
    "gap": Named(lambda x: np.sqrt(np.abs(x - np.roll(x, -1, axis=1))), 0.5, math.sqrt(2)),
    "sine": Named(_alternating_sine, 1.0, math.pi),
}


@dataclass(frozen=True, kw_only=True)
class Measurement:
    variant: str
    digits: int  # K
    label_bits: int  # H
    width: int
    depth: int
    weight_bits: int
    precision: str | int
    norm: str
    error_bound: float
    error: float  # in that norm, estimated from the points
    points: int


def measure(network: Network, f: Function, points: int, p: float = 2.0) -> Measurement:
    """The sup norm is taken over random points and as many cell corners, and the L^p norm over random points."""
    sizes, random = network.sizes, np.random.RandomState(0)
    inputs = random.uniform(size=(points, sizes.d, sizes.n))
    if sizes.uniform:
        inputs[::2] = np.round(inputs[::2] * 2**sizes.digits) / 2**sizes.digits
    errors = np.abs([network(x) - np.asarray(f(x)) for x in inputs])
    return Measurement(
        variant=sizes.variant,
        digits=sizes.digits,
        label_bits=sizes.label_bits,
        width=network.width,
        depth=network.depth,
        weight_bits=network.weight_bits,
        precision=network.precision,
        norm="sup" if sizes.uniform else f"L^{p:g}",
        error_bound=network.error_bound,
        error=float(errors.max() if sizes.uniform else (errors**p).mean(0).max() ** (1 / p)),
        points=points,
    )
