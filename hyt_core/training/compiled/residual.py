"""x ← T(x, v) = αx + βv on dot products alone, sixteen tokens at a time.

α, β and the new |x|² are functions of |x|², ⟨x,v⟩ and |v|², through the hyperbolic law of cosines
cosh r = cosh s·cosh t + g(A)·g(B)·P, where A = s² = 4c|x|², B = t² = 4c|v|², P = 4c⟨x,v⟩ and g(A) = sinh(s)/s.
They are computed in double precision, times e^(−s−t) against overflow, along with their Jacobian.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.training.compiled.lanes import WIDTH, exp, if_below, kernel, load, log, maximum, splat, sqrt, store, widen

Matrix = NDArray[np.float32]

# Rows of the matrix that `combine` saves: α, β, |T|², then the derivatives of each by |x|², ⟨x,v⟩ and |v|².
NORM, _JACOBIAN, _SAVED = 2, 3, 12


@kernel
def _damped(square: Any) -> tuple[Any, Any, Any, Any, Any, Any]:
    """Given z²: a shift, e^(−shift), and that factor times g = sinh(z)/z, f = (cosh z − 1)/z², dg/dz² and df/dz²."""
    z, small = sqrt(square), 1e-2
    decay, inverse = exp(0.0 - z), 1.0 / square
    g = (1.0 - decay * decay) * (0.5 * z * inverse)
    f = (1.0 - decay) * (1.0 - decay) * (0.5 * inverse)
    dg, df = (0.5 + 0.5 * decay * decay - g) * (0.5 * inverse), (0.5 * g - f) * inverse
    return (
        if_below(square, small, 0.0, z),
        if_below(square, small, 1.0, decay),
        if_below(square, small, 1.0 + square * (1 / 6 + square * (1 / 120 + square * (1 / 5040))), g),
        if_below(square, small, 0.5 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320))), f),
        if_below(square, small, 1 / 6 + square * (1 / 60 + square * (1 / 1680)), dg),
        if_below(square, small, 1 / 24 + square * (1 / 360 + square * (1 / 13440)), df),
    )


@kernel
def _coefficients(dots: Matrix, c: float, saved: Matrix, n: int) -> None:
    xx, xv, vv = widen(load(dots, 0, n)), widen(load(dots, 1, n)), maximum(widen(load(dots, 2, n)), 0.0)
    k = 4 * c
    a, p, b = k * xx, k * xv, k * vv
    s, e_a, g_a, f_a, dg_a, df_a = _damped(a)
    t, e_b, g_b, f_b, dg_b, _ = _damped(b)
    cosh_a, cosh_b, damping = e_a + a * f_a, e_b + b * f_b, e_a * e_b

    excess = maximum(xx * f_a * cosh_b + vv * f_b * e_a + g_a * g_b * xv, 0.0)  # (cosh r − 1)/4c, even at c = 0
    rise = k * excess  # cosh r − 1
    sinh = sqrt(rise * (rise + 2.0 * damping))
    near = rise - 1e-3 * damping  # negative where the series for h = r/sinh r is the accurate form
    inverse = 1.0 / if_below(near, 0.0, damping, sinh)
    z = rise * inverse
    h = inverse * if_below(near, 0.0, 1.0 - z * (1 / 3 - z * (2 / 15)), s + t + log(rise + damping + sinh))
    dh = inverse * inverse * if_below(near, 0.0, z * (4 / 15 - z * (6 / 35)) - 1 / 3, 1.0 - h * (rise + damping))

    along_x, along_v = f_a * g_b * p + g_a * cosh_b, g_b * e_a
    store(saved, 0, n, along_x * h)
    store(saved, 1, n, along_v * h)
    store(saved, NORM, n, h * h * excess * (rise + 2.0 * damping))
    d_rise = (0.5 * g_a * cosh_b + dg_a * g_b * p, g_a * g_b, 0.5 * g_b * cosh_a + g_a * dg_b * p)
    d_along_x = (df_a * g_b * p + dg_a * cosh_b, f_a * g_b, f_a * dg_b * p + 0.5 * g_a * g_b)
    d_along_v = (0.0 * h, 0.0 * h, dg_b * e_a)
    for i in range(3):
        store(saved, _JACOBIAN + i, n, k * (d_along_x[i] * h + along_x * dh * d_rise[i]))
        store(saved, _JACOBIAN + 3 + i, n, k * (d_along_v[i] * h + along_v * dh * d_rise[i]))
        store(saved, _JACOBIAN + 6 + i, n, 2.0 * h * d_rise[i])


@kernel
def combine(x: Matrix, v: Matrix, dots: Matrix, c: float) -> tuple[Matrix, Matrix]:
    """Rows of x and v [m, N] are their products with m fixed vectors; gives those of T, and what backward needs."""
    out, saved = np.empty_like(x), np.empty((_SAVED, x.shape[1]), np.float32)
    for n in range(0, x.shape[1], WIDTH):
        _coefficients(dots, c, saved, n)
    for m in range(len(x)):
        for n in range(0, x.shape[1], WIDTH):
            store(out, m, n, load(saved, 0, n) * load(x, m, n) + load(saved, 1, n) * load(v, m, n))
    return out, saved


@kernel
def combine_backward(x: Matrix, v: Matrix, saved: Matrix, d_x: Matrix, d_v: Matrix, d_dots: Matrix) -> None:
    """On entry d_x and d_dots[0] hold the gradients of the output and its |T|²; on exit, those of the inputs."""
    for n in range(0, x.shape[1], WIDTH):
        alpha, beta, d_alpha, d_beta, d_norm = load(saved, 0, n), load(saved, 1, n), splat(0), splat(0), load(d_dots, 0, n)
        for m in range(len(x)):
            d_out = load(d_x, m, n)
            d_alpha += d_out * load(x, m, n)
            d_beta += d_out * load(v, m, n)
            store(d_x, m, n, alpha * d_out)
            store(d_v, m, n, beta * d_out)
        for i in range(3):
            row = _JACOBIAN + i
            by_coefficients = d_alpha * load(saved, row, n) + d_beta * load(saved, row + 3, n)
            store(d_dots, i, n, by_coefficients + d_norm * load(saved, row + 6, n))


@kernel
def write(x: Matrix, before: Matrix, mix: Matrix, v: Matrix, on_target: Matrix, c: float) -> tuple[Matrix, Matrix]:
    """Adds v = Σ_j mix[j]·W_j, where the W_j are the first vectors that x and v have products with.

    `before` is what the previous `combine` saved. `on_target` [j, N] holds ⟨W_j, y⟩ when the last row is a product
    with each token's own target y, and has no rows otherwise.
    """
    dots = np.empty((3, x.shape[1]), np.float32)
    for n in range(0, x.shape[1], WIDTH):
        xv, vv, vy = splat(0), splat(0), load(v, len(v) - 1, n)
        for j in range(len(mix)):
            xv += load(mix, j, n) * load(x, j, n)
            vv += load(mix, j, n) * load(v, j, n)
        for j in range(len(on_target)):
            vy += load(mix, j, n) * load(on_target, j, n)
        store(dots, 0, n, load(before, NORM, n))
        store(dots, 1, n, xv)
        store(dots, 2, n, vv)
        store(v, len(v) - 1, n, vy)
    return combine(x[len(mix) :], v[len(mix) :], dots, c)


@kernel
def write_backward(
    x: Matrix, mix: Matrix, v: Matrix, on_target: Matrix, saved: Matrix, d_x: Matrix, d_dots: Matrix
) -> tuple[Matrix, Matrix]:
    """Gives d_v and the part of d_mix that does not pass through v; turns `on_target` into its own gradient."""
    width, d_v, d_mix = len(mix), np.empty_like(v), np.empty_like(mix)
    combine_backward(x[width:], v[width:], saved, d_x[width:], d_v[width:], d_dots)
    for n in range(0, x.shape[1], WIDTH):
        d_xv, d_vv, d_vy = load(d_dots, 1, n), load(d_dots, 2, n), load(d_v, len(v) - 1, n)
        for j in range(width):
            store(d_x, j, n, d_xv * load(mix, j, n))
            store(d_v, j, n, d_vv * load(mix, j, n))
            store(d_mix, j, n, d_xv * load(x, j, n) + d_vv * load(v, j, n))
        for j in range(len(on_target)):
            store(d_mix, j, n, load(d_mix, j, n) + d_vy * load(on_target, j, n))
            store(on_target, j, n, d_vy * load(mix, j, n))
    return d_v, d_mix
