"""`construct`: from a Hölder function and an error to the network that meets it."""

import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyt_core.models.kst.arithmetic import Arithmetic, Float64, Rational
from hyt_core.models.kst.decoder import Labels, decoder, quantise
from hyt_core.models.kst.encoder import cell_codes, encoder
from hyt_core.models.kst.network import Network
from hyt_core.models.kst.sizes import MAX_WEIGHT_BITS, Sizes
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.settings.kst import ConstructionSettings

Function = Callable[[NDArray[np.float64]], ArrayLike]

_FLOATS = {"float16": 11, "float32": 24, "float64": 53}


def construct(
    f: Function,
    d: int = 1,
    n: int = 2,
    beta: float = 1.0,
    holder_constant: float = 1.0,
    eps: float = 0.125,
    variant: str = "1.1",
    base: int = 2,
    precision: str | int = "auto",
    *,
    p: float = 2.0,
    digits: int | None = None,
    label_bits: int | None = None,
) -> Network:
    """A transformer within `eps` of `f`, which maps a (d, n) array in [0, 1] to a (d, n) array, and whose entries
    change by at most `holder_constant`·max|X − Y|^`beta`.

    Variants 1.1 to 1.4 bound the sup norm, and 2.1 to 2.4 the L^`p` norm. `precision` is float64, exact, a number of
    bits, or auto: float64 where that is right, else exact. `digits` and `label_bits` override the K and H that `eps`
    asks for. A size or precision that cannot work raises `InputError`, with its cost.
    """
    whole: dict[str, Any] = {"d": d, "n": n, "base": base, "digits": digits, "label_bits": label_bits}
    for name, value in whole.items():
        is_left_out = value is None and name in ("digits", "label_bits")
        if not (is_left_out or isinstance(value, numbers.Integral)):
            raise InputError(f"must be a whole number, got {quoted(value)}", name)
    given: dict[str, Any] = {name: value and int(value) for name, value in whole.items()} | {"variant": str(variant)}
    request = ConstructionSettings(**given, beta=beta, holder_constant=holder_constant, eps=eps, p=p)
    sizes = _sizes(request, request.label_bits or 1, precision)  # before any call of f, with the fewest label bits
    values = _at_cell_centres(f, request, sizes.digits)
    return network_for(values, request, precision)


def network_for(values: NDArray[np.float64], request: ConstructionSettings, precision: str | int = "auto") -> Network:
    """`values` is [2^K]·dn + [d, n]: the label of each cell, by its coordinates in token order."""
    sizes = _sizes(request, request.label_bits_needed(float(np.ptp(values))), precision)
    inputs, cells = sizes.d * sizes.n, values.shape[:-2]
    codes = cell_codes(np.indices(cells).reshape(inputs, -1).T, sizes.digits, sizes.base)
    places = codes[:, None] + np.arange(sizes.n) * (sizes.indices // sizes.n)  # [cells, n]
    quantised, low, span = quantise(values.reshape(-1, sizes.d, sizes.n), sizes.label_bits)
    levels = np.zeros((sizes.d, sizes.indices), np.int64)
    levels[:, places] = quantised.transpose(1, 0, 2)

    pointwise = request.holder_constant * 2 ** (-request.beta * (sizes.digits + 1)) + span * 2.0**-sizes.label_bits
    delta, trifling, bound = Fraction(1, 2**sizes.digits), 0.0, pointwise
    worst = span + pointwise
    if not sizes.uniform and worst:
        halvings = math.log2(sizes.cell_bits) + request.p * math.log2(2 * worst / request.eps)
        delta = Fraction(1, 2 ** max(sizes.digits, math.ceil(halvings)))
        if delta < Fraction(1, 2**900):
            raise InputError(f"the ramps that read the digits would be 2^-{math.ceil(halvings)} wide; lower it", "p")
        trifling = min(sizes.cell_bits * float(delta), 1.0)
        bound = worst * ((pointwise / worst) ** request.p + trifling) ** (1 / request.p)
    name, arithmetic = _arithmetic(sizes, precision)
    return Network(
        encoder=encoder(sizes, delta).layers,
        # Zero scores weigh every token by 1/n, so the second row becomes the sum of the first: the cell's code.
        attention={"query": [[0, 0]], "key": [[0, 0]], "value": [[1, 0]], "output": [[0], [sizes.n]]},
        decoder=decoder(sizes, Labels(levels=levels, used=(places.ravel() + 1).tolist(), low=low, span=span)).layers,
        sizes=sizes,
        precision=name,
        error_bound=bound,
        pointwise_bound=pointwise,
        trifling_measure=trifling,
        _arithmetic=arithmetic,
    )


def _sizes(request: ConstructionSettings, label_bits: int, precision: str | int) -> Sizes:
    """dn rounds give variant 1.1 the paper's width. If float64 is asked for, fewer and wider rounds may make it fit."""
    shape = {"d": request.d, "n": request.n, "base": request.base, "digits": request.digits_needed()}
    sizes = Sizes(variant=request.variant, label_bits=label_bits, rounds=max(request.d * request.n, 2), **shape)
    sizes.check()
    while precision == "float64" and sizes.float_bits > 53 and sizes.rounds > 2:
        sizes = replace(sizes, rounds=sizes.rounds - 1)
    _arithmetic(sizes, precision)
    return sizes


def _arithmetic(sizes: Sizes, precision: str | int) -> tuple[str | int, Arithmetic]:
    if precision in ("exact", "rational") or (precision == "auto" and sizes.float_bits > 53):
        return "exact", Rational(sizes.weight_bits + 64)
    bits = 53 if precision == "auto" else _FLOATS.get(str(precision), precision)
    if not isinstance(bits, int) or bits > 2 * MAX_WEIGHT_BITS:
        known = f"auto, float64, exact, or a number of bits up to {2 * MAX_WEIGHT_BITS:,}"
        raise InputError(f"must be {known}, got {quoted(precision)}", "precision")
    if bits < sizes.float_bits:
        raise InputError(
            f"{bits} bits would silently give wrong values: variant {sizes.variant} needs at least "
            f"{sizes.float_bits:,} bits for these {sizes.indices:,} indices. Use auto",
            "precision",
        )
    return ("float64", Float64()) if bits == 53 else (bits, Rational(bits, rounded=True))


def _at_cell_centres(f: Function, request: ConstructionSettings, digits: int) -> NDArray[np.float64]:
    d, n, side = request.d, request.n, 2**digits
    values = np.empty((side,) * (d * n) + (d, n))
    for cell in np.ndindex(values.shape[:-2]):
        x = ((np.array(cell) + 0.5) / side).reshape(n, d).T
        y = np.asarray(f(x.copy()), np.float64)
        if y.shape != (d, n):
            raise InputError(f"must return an array of shape {(d, n)}, got {y.shape}", "f")
        if not (np.abs(y) < 1e300).all():
            raise InputError(f"must be finite, and is not at {x.tolist()}", "f")
        values[cell] = y
    steepest = max(np.abs(np.diff(values, axis=axis)).max() for axis in range(d * n)) - 1e-12 * np.abs(values).max()
    least = steepest * side**request.beta
    if least > request.holder_constant * (1 + 1e-6):
        reason = f"f changes so fast between cells that with beta = {request.beta:g} it must be at least {least:.4g}"
        raise InputError(reason, "holder_constant")
    return values
