"""The HyT paper's counts, bounds and conditions. They overflow any float, so they are computed as logarithms.

The paper's unknown constant C is taken as 1, and its bounds count one block. Its pseudo-dimension bound cites results
for piecewise-linear networks, which softmax and tanh are not: read every figure as "up to C, unverified".
"""

import math
from dataclasses import dataclass

from hyt_core.settings import InputError
from hyt_core.settings.fields import Checked, setting


@dataclass(frozen=True, kw_only=True)
class TheorySettings(Checked):
    dim: int = setting(128, "d: width of the model.", ge=1, le=10**6)
    heads: int = setting(2, "h: attention heads.", ge=1, le=10**6)
    head_dim: int = setting(1, "s: size of a head.", ge=1, le=10**6)
    hidden: int = setting(4, "r: hidden units.", ge=1, le=10**6)
    depth: int = setting(1, "Blocks; it changes only the true parameter count.", ge=1, le=10**6)
    vocab_size: int = setting(30522, "v: size of the vocabulary.", ge=0, le=10**9)
    length: int = setting(512, "L: the longest sequence.", ge=1, le=10**6)
    curvature: float = setting(1.0, "c: the ball has curvature −c.", ge=0, le=10**6)
    tokens: float = setting(400_000.0, "t: training tokens.", ge=3, le=1e100)
    theta: float | None = setting(None, "θ, below 1/(2d). Default 1/(2d+1).", gt=0)
    radius: float | None = setting(None, "M′: the truncation level of tangent values. Default ln t.", ge=1e-9, le=1e9)
    epsilon: float | None = setting(None, "ε of the covering number, at most M. Default M/10.", ge=1e-100)


@dataclass(frozen=True, kw_only=True)
class Condition:
    name: str
    log_value: float | None  # at these settings, of the quantity that must vanish; None where it is undefined
    holds_in_the_limit: bool  # as t grows with M′ = ln t
    note: str


@dataclass(frozen=True, kw_only=True)
class Theory:
    settings: TheorySettings
    n_param: int
    n_param_without_embedding: int
    n_param_true: int  # with every block
    n_param_true_with_learned_positions: int
    n_neuron: int
    pseudo_dimension: float
    log_packing_number: float  # for d outputs
    log_covering_number: float  # as printed, with exponent dt
    log_covering_number_repaired: float  # with dL
    conditions: list[Condition]
    reference_exponent: float
    limit_exponent: float
    note: str


def evaluate(given: TheorySettings) -> Theory:
    d, h, s, r, t, k = given.dim, given.heads, given.head_dim, given.hidden, given.tokens, math.sqrt(given.curvature)
    theta, tangent_radius = given.theta or 1 / (2 * d + 1), given.radius or math.log(t)
    if theta >= 1 / (2 * d):
        raise InputError(f"must be below 1/(2d) = {1 / (2 * d):.6g}", "theta")
    radius = math.tanh(k * tangent_radius) / k if k else tangent_radius
    epsilon = given.epsilon or radius / 10
    if epsilon > radius:
        raise InputError(f"must be at most M = {radius:.6g}", "epsilon")

    block, neurons = 4 * s * d * h + 2 * d * r + d + r, h * (3 * (d + s) + d) + 2 * d + r
    parameters = block + d * given.vocab_size
    pseudo_dimension, log_ratio = parameters * math.log2(neurons), math.log(2 * radius / epsilon)

    def log_x_log_x(log_x: float) -> float:
        return log_x + math.log(log_x) if log_x > 0 else math.nan

    def log_covering(exponent: float) -> float:
        return d * parameters * math.log(neurons) * log_x_log_x(math.log(exponent) + exponent * log_ratio)

    def log_third(exponent: float) -> float | None:
        log_q = log_x_log_x(math.log(exponent) + exponent * (math.log(tangent_radius) + theta * math.log(t)))
        if d == 1 or not log_q > 0:  # P has a factor ln d
            return None
        log_p = 4 * math.log(tangent_radius) + math.log(d * math.log(d))
        return math.log(d) + log_p + math.log(log_q) - (1 - 2 * theta * d) * math.log(t)

    # 1/k − M = 2/(k(e^(2kM′) + 1)); at c = 0, M must grow, so 1/M must vanish.
    twice = 2 * k * tangent_radius
    log_gap = math.log(2 / k) - twice - math.log1p(math.exp(-twice)) if k else -math.log(radius)
    log_second = 2 * math.log(radius + tangent_radius) - theta * math.log(t)
    conditions = [
        ("1", log_gap, True, "1/√c − M, or 1/M at c = 0."),
        ("2", log_second, True, "t^(−θ)(M + M′)². It vanishes, but only once ln t is far beyond 1/θ."),
        ("3 as printed", log_third(d * t), d == 1, "With exponent dt, ln Q outgrows t, so this diverges for every θ."),
        ("3 repaired", log_third(d * given.length), True, "With dL for dt and L fixed, ln Q grows like ln t."),
    ]
    return Theory(
        settings=given,
        n_param=parameters,
        n_param_without_embedding=block,
        n_param_true=parameters + (given.depth - 1) * block,
        n_param_true_with_learned_positions=parameters + (given.depth - 1) * block + d * given.length,
        n_neuron=neurons,
        pseudo_dimension=pseudo_dimension,
        log_packing_number=math.log(2) + pseudo_dimension * log_x_log_x(1 + math.log(2 * d) + d * log_ratio),
        log_covering_number=log_covering(d * t),
        log_covering_number_repaired=log_covering(d * given.length),
        conditions=[
            Condition(name=n, log_value=v, holds_in_the_limit=holds, note=note) for n, v, holds, note in conditions
        ],
        reference_exponent=1 / (2 * d + 1),
        limit_exponent=1 / (2 * d),
        note=(
            "Logarithms are natural. Bounds are for one block and hold up to an unknown constant, taken as 1; they are "
            "unverified for softmax and tanh. The covering bound keeps the paper's leading factor d, which its own "
            f"lemmas do not give. The reference rate asks for a {1 - 10 ** (-1 / (2 * d + 1)):.1%} fall in error for "
            "ten times the data."
        ),
    )
