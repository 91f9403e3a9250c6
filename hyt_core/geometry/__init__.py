"""The Poincaré ball of curvature −c, and addition of tangent vectors through it.

Tensors hold vectors along their last axis and broadcast over the others. `c` is at least 0, and at 0 every
function gives its Euclidean limit. It is a float, or a tensor of one number, which gets its gradient.
"""

from hyt_core.geometry.ball import (
    distance,
    expmap,
    expmap0,
    logmap,
    logmap0,
    mobius_add,
    mobius_centroid,
    mobius_scalar_mul,
)
from hyt_core.geometry.hyperbolicity import delta_hyperbolicity, gromov_product
from hyt_core.geometry.tangent import tangent_add

__all__ = [
    "delta_hyperbolicity",
    "distance",
    "expmap",
    "expmap0",
    "gromov_product",
    "logmap",
    "logmap0",
    "mobius_add",
    "mobius_centroid",
    "mobius_scalar_mul",
    "tangent_add",
]
