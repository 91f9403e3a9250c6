"""The data multiplier and local exponents, against known truths."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.verdicts import simulate
from hyt_core import InputError
from hyt_core.analysis import compare_curves, fit_decay
from tests.analysis.test_fit import T, Y, noisy


def law(t):
    return 0.2 + (t / T[0]) ** -0.4


def curve(values, seed, noise=0.002):
    return noisy(values, 5, noise, np.random.RandomState(seed))


@pytest.mark.parametrize("k", [0.25, 1.5, 4])
def test_a_curve_with_k_times_the_data_has_multiplier_k_at_every_level(k):
    found = compare_curves(T, curve(law(T), 0), curve(law(k * T), 1))
    assert found.data_multiplier.low < k < found.data_multiplier.high < 1.05 * k
    assert [level.estimate for level in found.data_multiplier_by_level] == pytest.approx([k] * 21, rel=0.03)
    assert ("saves data" if k > 1 else "costs data") in found.summary.partition("At the largest t")[0]
    assert "depends on the level" not in found.summary
    swapped = compare_curves(T / 7, 3 * curve(law(k * T), 1), 3 * curve(law(T), 0)).data_multiplier
    assert (swapped.low, swapped.high) == pytest.approx((1 / found.data_multiplier.high, 1 / found.data_multiplier.low))


def test_curves_that_cross_get_a_multiplier_for_each_level_and_a_sentence():
    x = T / (T[0] * 2**2.5)
    found = compare_curves(T, curve(x**-0.2, 0), curve(x**-0.4, 1))
    for at in found.data_multiplier_by_level:
        assert at.estimate == pytest.approx(at.level**-2.5, rel=0.02)
    for words in (
        "depends on the level",
        "cross between t = 40,000 and 80,000",
        "At the largest t, 320,000, the error of curve = other is lower",
    ):
        assert words in found.summary


def test_curves_that_share_no_level_get_only_a_bound():
    high, low = curve(law(T), 0), curve(law(T) / 10, 1)
    assert vars(compare_curves(T, high, low).data_multiplier) == {"estimate": None, "low": 32, "high": None}
    assert vars(compare_curves(T, low, high).data_multiplier) == {"estimate": None, "low": None, "high": 1 / 32}
    assert "more than 32×" in compare_curves(T, high, low).summary


def test_there_is_no_multiplier_without_a_fall_and_no_interval_without_seeds():
    assert compare_curves(T, curve(np.ones(6), 0), curve(np.ones(6), 1)).data_multiplier is None
    assert compare_curves(T[:1], Y[:, :1], Y[:, :1] / 2).data_multiplier is None
    assert vars(compare_curves(T, law(T), law(2 * T)).data_multiplier) == {
        "estimate": pytest.approx(2, rel=0.002),
        "low": None,
        "high": None,
    }
    assert compare_curves(T, Y, Y).data_multiplier.estimate == 1


@pytest.mark.parametrize("factor", [0.9, 0.1])
def test_rising_curves_get_neither_a_multiplier_nor_a_bound(factor):
    assert compare_curves(T, curve(T**0.1, 0), curve(factor * T**0.1, 1)).data_multiplier is None


def test_falling_curves_that_overlap_only_by_a_wiggle_are_not_said_to_lack_a_fall():
    high, low = np.array([2, 1.6, 1.3, 1.1, 0.95, 1.1]), np.array([1, 0.8, 0.7, 0.6, 0.5, 0.45])
    found = compare_curves(T, curve(high, 0), curve(low, 1))
    assert (found.data_multiplier, "once they are made monotone" in found.summary) == (None, True)


def test_rows_are_pairs():
    with pytest.raises(InputError, match="other: must have a row for each"):
        compare_curves(T, Y, Y[:2])
    with pytest.raises(InputError, match="reference: must be positive"):
        compare_curves(T, -Y, Y)
    gappy = Y.copy()
    gappy[0] = np.nan
    assert compare_curves(T, Y, 0.9 * gappy).data_multiplier == compare_curves(T, Y[1:], 0.9 * Y[1:]).data_multiplier


def test_local_exponents_are_each_seed_s_slopes_with_student_s_interval():
    third = fit_decay(T, Y).local_exponents[2]
    interval = stats.ttest_1samp(np.log2(Y[:, 2] / Y[:, 3]), 0).confidence_interval()
    assert (third.tokens_from, third.tokens_to, third.low, third.high) == pytest.approx((T[2], T[3], *interval))


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_intervals_cover_and_true_laws_pass(seeds):
    """216 draws, so the limits are wider than those of the benchmark's full run."""
    shares = simulate(seeds, 3, np.random.RandomState(seeds), forecasts=False)
    assert (0.91 <= shares["Multiplier"] <= 0.99, 0.93 <= shares["Local exponent"] <= 0.97) == (True, True)
    assert shares["Called poor_fit"] <= 0.05


@pytest.mark.parametrize("unit", [1, 1e-14])
def test_rounding_is_no_difference_in_slope_and_a_small_unit_hides_none(unit):
    tokens = np.array([1e4, 2e4, 4e4, 8e4, 16e4])
    errors = unit * tokens**-0.3 * np.random.default_rng(0).normal(1, 0.01, (5, 5))
    found = compare_curves(tokens, errors, 0.8 * errors)
    assert (found.exponent.sign, found.rmse.sign, found.points[-1].rmse.sign) == (0, -1, -1)


def test_the_multiplier_comes_with_its_test():
    tokens = np.array([1e4, 2e4, 4e4, 8e4, 16e4])
    noise = np.random.default_rng(1).normal(1, 0.03, (2, 6, 5))
    found = compare_curves(tokens, tokens**-0.3 * noise[0], (1.1 * tokens) ** -0.3 * noise[1])
    ends = np.log([found.data_multiplier.low, found.data_multiplier.high])
    statistic = ends.mean() / (np.ptp(ends) / 2 / stats.t.ppf(0.975, 5))
    assert found.log_data_multiplier.p_value == pytest.approx(2 * stats.t.sf(abs(statistic), 5))
