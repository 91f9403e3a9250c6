"""x ← T(x, v) = αx + βv on dot products alone, sixteen tokens at a time.

α, β and the new |x|² are functions of |x|², ⟨x,v⟩ and |v|², through the hyperbolic law of cosines
cosh r = cosh s·cosh t + g(A)·g(B)·P, where A = s² = 4c|x|², B = t² = 4c|v|², P = 4c⟨x,v⟩ and g(A) = sinh(s)/s.
They are computed in double precision, times e^(−s−t) against overflow, along with their Jacobian.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyt_core.models.hyt.compiled.lanes import (
    WIDTH,
    add_to,
    exp,
    if_below,
    inlined,
    kernel,
    load,
    log,
    maximum,
    pick,
    splat,
    sqrt,
    store,
    total,
    widen,
)

Matrix = NDArray[np.float32]

# Rows of the matrix that `combine` saves: α, β, |T|², then the derivatives of each by |x|², ⟨x,v⟩ and |v|².
NORM, _JACOBIAN, _SAVED = 2, 3, 12


@inlined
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


@inlined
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
        alpha, beta, d_alpha, d_beta, d_norm = (
            load(saved, 0, n),
            load(saved, 1, n),
            splat(0),
            splat(0),
            load(d_dots, 0, n),
        )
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
def dot_products(x: Matrix, v: Matrix) -> Matrix:
    """|x|², ⟨x,v⟩ and |v|² of each column."""
    dots = np.zeros((3, x.shape[1]), np.float32)
    for m in range(len(x)):
        for n in range(0, x.shape[1], WIDTH):
            a, b = load(x, m, n), load(v, m, n)
            add_to(dots, 0, n, a * a)
            add_to(dots, 1, n, a * b)
            add_to(dots, 2, n, b * b)
    return dots


@kernel
def add_backward(x: Matrix, v: Matrix, saved: Matrix, d_x: Matrix) -> tuple[Matrix, Matrix]:
    """Turn d_x from the gradient of the output into that of x. Returns those of v and of the three dot products."""
    d_v, d_dots = np.empty_like(v), np.zeros((3, x.shape[1]), np.float32)
    combine_backward(x, v, saved, d_x, d_v, d_dots)
    for m in range(len(x)):
        for n in range(0, x.shape[1], WIDTH):
            a, b, d_cross = load(x, m, n), load(v, m, n), load(d_dots, 1, n)
            add_to(d_x, m, n, 2 * load(d_dots, 0, n) * a + d_cross * b)
            add_to(d_v, m, n, 2 * load(d_dots, 2, n) * b + d_cross * a)
    return d_v, d_dots


@kernel
def write(
    x: Matrix, before: Matrix, mix: Matrix, gram: Matrix, on_target: Matrix, c: float
) -> tuple[Matrix, Matrix, Matrix]:
    """Adds v = Σ_j mix[j]·W_j, where x holds products with the last vectors of a basis, of which the W_j come first.

    `before` is what the previous `combine` saved. `on_target` [j, N] holds ⟨W_j, y⟩ when the last row is a product
    with each token's own target y, and has no rows otherwise. Gives the new x without the W_j, v's products, and saved.
    """
    top, v, dots = len(gram) - len(x), np.empty_like(x), np.empty((3, x.shape[1]), np.float32)
    for n in range(0, x.shape[1], WIDTH):
        for m in range(len(x)):
            product = splat(0)
            for j in range(len(mix)):
                product += pick(gram, top + m, top + j) * load(mix, j, n)
            store(v, m, n, product)
        for j in range(len(on_target)):
            add_to(v, len(v) - 1, n, load(mix, j, n) * load(on_target, j, n))
        xv, vv = splat(0), splat(0)
        for j in range(len(mix)):
            xv += load(mix, j, n) * load(x, j, n)
            vv += load(mix, j, n) * load(v, j, n)
        store(dots, 0, n, load(before, NORM, n))
        store(dots, 1, n, xv)
        store(dots, 2, n, vv)
    out, saved = combine(x[len(mix) :], v[len(mix) :], dots, c)
    return out, v, saved


@kernel
def write_backward(
    x: Matrix,
    mix: Matrix,
    gram: Matrix,
    v: Matrix,
    on_target: Matrix,
    saved: Matrix,
    d_x: Matrix,
    d_dots: Matrix,
    d_gram: Matrix,
) -> Matrix:
    """Gives mix's gradient, fills the W_j's part of d_gram, and turns `on_target` into its own gradient."""
    top, width, d_v, d_mix = len(gram) - len(x), len(mix), np.empty_like(v), np.empty_like(mix)
    combine_backward(x[width:], v[width:], saved, d_x[width:], d_v[width:], d_dots)
    for n in range(0, x.shape[1], WIDTH):
        d_xv, d_vv, d_vy = load(d_dots, 1, n), load(d_dots, 2, n), load(d_v, len(v) - 1, n)
        for j in range(width):
            store(d_x, j, n, d_xv * load(mix, j, n))
            store(d_v, j, n, d_vv * load(mix, j, n))
        for j in range(width):
            gradient = d_xv * load(x, j, n) + d_vv * load(v, j, n)
            for m in range(len(x)):
                gradient += pick(gram, top + j, top + m) * load(d_v, m, n)
            store(d_mix, j, n, gradient)
        for j in range(len(on_target)):
            add_to(d_mix, j, n, d_vy * load(on_target, j, n))
            store(on_target, j, n, d_vy * load(mix, j, n))
    for m in range(len(x)):
        for j in range(width):
            product = splat(0)
            for n in range(0, x.shape[1], WIDTH):
                product += load(d_v, m, n) * load(mix, j, n)
            d_gram[top + m, top + j] = total(product)
    return d_mix
