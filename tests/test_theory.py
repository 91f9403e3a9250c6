"""The log-space bounds against the same formulas written out in mpmath, which does not overflow."""

import mpmath
import pytest
from mpmath import log, mpf

from hyt_core import InputError
from hyt_core.models.hyt import HyT
from hyt_core.settings import ModelSettings
from hyt_core.theory import TheorySettings, evaluate


def test_the_paper_s_counts():
    found = evaluate(TheorySettings())
    assert (found.n_param, found.n_param_without_embedding, found.n_neuron) == (3_908_996, 2180, 1290)
    assert (found.reference_exponent, found.limit_exponent) == (1 / 257, 1 / 256)


def test_the_true_count_is_that_of_the_torch_model():
    shape = {"dim": 6, "heads": 3, "head_dim": 2, "hidden": 5, "depth": 3}
    model = HyT(ModelSettings(**shape, positions="learned"), 1.0, vocab_size=11, max_length=7)
    found = evaluate(TheorySettings(**shape, vocab_size=11, length=7))
    assert found.n_param_true_with_learned_positions == sum(weight.numel() for weight in model.parameters())


@pytest.mark.parametrize(("d", "c", "t"), [(128, 1.0, 4e5), (2, 100.0, 1e3), (8, 1e-4, 1e9)])
def test_bounds_and_conditions_match_mpmath(d, c, t):
    found = evaluate(TheorySettings(dim=d, curvature=c, tokens=t))
    with mpmath.workdps(200):
        k, t, theta, tangent = mpmath.sqrt(c), mpf(t), mpf(1) / (2 * d + 1), log(t)
        ball = mpmath.tanh(k * tangent) / k
        g = 2 * mpmath.e * d * mpf(20) ** d
        packing = log(2 * (g * log(g)) ** (found.n_param * log(found.n_neuron, 2)))

        def covering(length):
            h = d * length * mpf(20) ** (d * length)
            return d * found.n_param * log(found.n_neuron) * log(h * log(h))

        def third(length):
            r = d * length * (tangent * t**theta) ** (d * length)
            return d * tangent**4 * d * log(d) * log(r * log(r)) / t ** (1 - 2 * theta * d)

        conditions = [1 / k - ball, t**-theta * (ball + tangent) ** 2, third(t), third(512)]
        expected = [float(value) for value in (packing, covering(t), covering(512), *map(log, conditions))]
    bounds = [found.log_packing_number, found.log_covering_number, found.log_covering_number_repaired]
    assert bounds + [condition.log_value for condition in found.conditions] == pytest.approx(expected, rel=1e-9)


def test_the_third_condition_fails_as_printed_and_holds_repaired():
    early, late = (evaluate(TheorySettings(dim=2, theta=0.05, tokens=t)).conditions for t in (1e20, 1e80))
    assert [b.log_value < a.log_value for a, b in zip(early, late, strict=True)] == [True, True, False, True]
    assert [condition.holds_in_the_limit for condition in late] == [True, True, False, True]
    with pytest.raises(InputError, match="theta"):
        evaluate(TheorySettings(dim=2, theta=0.25))
