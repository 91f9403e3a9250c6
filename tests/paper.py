"""The paper's formulas, as printed on the ball, in mpmath. Slow, and independent of the product."""

from mpmath import mp, mpf


def vector(values):
    return mp.matrix([mpf(float(value)) for value in values])


def inner(x, y):
    return mp.fsum(a * b for a, b in zip(x, y, strict=True))


def mobius_add(x, y, c):
    c, xy, xx, yy = mpf(c), inner(x, y), inner(x, x), inner(y, y)
    return ((1 + 2 * c * xy + c * yy) * x + (1 - c * xx) * y) / (1 + 2 * c * xy + c * c * xx * yy)


def _radial(function, x, c):
    z = mp.sqrt(c) * mp.norm(x)
    return x * (function(z) / z) if z else x


def expmap0(v, c):
    return _radial(mp.tanh, v, c)


def logmap0(y, c):
    return _radial(mp.atanh, y, c)


def mobius_scalar_mul(r, x, c):
    return expmap0(r * logmap0(x, c), c)


def expmap(x, v, c):
    return mobius_add(x, expmap0(v / (1 - c * inner(x, x)), c), c)


def logmap(x, y, c):
    return (1 - c * inner(x, x)) * logmap0(mobius_add(-x, y, c), c)


def distance(x, y, c):
    return mp.matrix([2 * mp.norm(logmap0(mobius_add(-x, y, c), c))])


def tangent_add(u, v, c):
    return logmap0(mobius_add(expmap0(u, c), expmap0(v, c), c), c)
