import numpy as np
import pytest
from scipy import stats

from hyt_core import InputError
from hyt_core.analysis import forecast
from hyt_core.analysis.comparisons import compare
from hyt_core.analysis.curves import Series
from hyt_core.analysis.stats.sample import complete_sample
from hyt_core.analysis.stats.tokens_needed import tokens_needed
from hyt_core.tasks.metrics import RMSE
from tests.analysis.test_fit import T, Y, noisy


@pytest.mark.parametrize(("floor", "alpha"), [(0, 0.1), (0, 0.5), (0.3, 0.3), (0.8, 1)])
def test_a_forecast_follows_a_known_law_within_its_band(floor, alpha):
    def law(t):
        return floor + (1 - floor) * (t / T[0]) ** -alpha

    at = T[-1] * np.array([2, 8])
    found = forecast(T, noisy(law(T), 5, 0.002, np.random.RandomState(0)), at)
    assert found.value == pytest.approx(law(at), rel=0.05)
    assert (found.low < law(at)).all()
    assert (law(at) < found.high).all()
    assert (np.diff(found.high / found.low) > 0).all(), "the band should widen with distance"


def test_a_forecast_does_not_depend_on_units_and_needs_three_points():
    assert forecast(T / 1e4, Y * 100, [64]).high == pytest.approx(100 * forecast(T, Y, [64e4]).high)
    with pytest.raises(InputError, match="3 token counts"):
        forecast(T[:2], Y[:, :2], [1e6])


def test_tokens_needed_inverts_the_forecast_and_says_never_only_below_a_proven_floor():
    sample = complete_sample(T, Y)
    needed = tokens_needed(sample, 0.48)
    assert forecast(T, Y, needed.tokens).value == pytest.approx([0.48], rel=1e-3)
    assert needed.low < needed.tokens < needed.high
    assert (tokens_needed(sample, 0.62).outcome, tokens_needed(sample, 0.62).reached_at) == ("reached", 80_000)
    assert tokens_needed(sample, 0.3).outcome == "never"
    pure = complete_sample(T, noisy((T / T[0]) ** -0.2, 5, 0.003, np.random.RandomState(0)))
    assert tokens_needed(pure, 1e-9).outcome == "unknown"


def series(curvature, values, **vary):
    return Series(
        curvature=curvature,
        vary=vary,
        metric=RMSE.metric("test"),
        tokens=T,
        seeds=list(range(len(values))),
        values=values,
    )


def test_comparisons_are_paired_t_tests_with_holm_s_adjustment():
    random = np.random.RandomState(0)
    flat = noisy(Y.mean(0), 5, 0.03, random)
    others = [flat * (factor + 0.002 * random.normal(size=flat.shape)) for factor in (0.99, 1.0)]
    better, same = compare([series(0.0, flat), series(1.0, others[0]), series(10.0, others[1])])
    tests = [stats.ttest_rel(values.mean(1), flat.mean(1)) for values in others]
    assert (better.rmse.low, better.rmse.high) == pytest.approx(tuple(tests[0].confidence_interval()))
    assert (better.rmse.p_adjusted, same.rmse.p_adjusted) == pytest.approx((2 * tests[0].pvalue, tests[1].pvalue))
    assert "its RMSE is lower" in better.summary
    assert "RMSE is not clearly different" in same.summary


def test_only_curves_that_agree_on_every_other_axis_are_compared():
    curves = [series(c, Y * (1 + c + dim), dim=dim) for dim in (2, 4) for c in (0.0, 1.0)]
    found = compare(curves, "dim")
    assert [(one.curvature, one.value, one.reference) for one in found] == [(0, 4, 2), (1, 4, 2)]
    assert [one.rmse.estimate for one in found] == pytest.approx([2 * Y.mean()] * 2)
    with pytest.raises(InputError, match="did you mean 'dim'"):
        compare(curves, "dims")
