"""Exponents, intervals and verdicts, against worked cases, scipy and known truths."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from hyt_core import InputError
from hyt_core.analysis import fit_decay

T = 1e4 * np.array([1, 2, 4, 8, 16, 32])
Y = np.array(
    [
        [1.010, 0.828, 0.705, 0.611, 0.556, 0.507],
        [0.985, 0.817, 0.692, 0.609, 0.545, 0.503],
        [1.004, 0.829, 0.702, 0.618, 0.551, 0.509],
    ]
)


def numbers(fit):
    return [fit.alpha, fit.alpha_low, fit.alpha_high, fit.exponent, fit.exponent_low, fit.exponent_high]


def noisy(truth, seeds, noise, random):
    """Relative noise, half of it shared along t as nested subsets make it."""
    shape = (seeds, len(truth))
    return truth * (1 + noise * (random.normal(size=shape) + random.normal(size=(seeds, 1))) / math.sqrt(2))


@pytest.mark.parametrize(("t_unit", "y_unit"), [(1, 1), (1e-4, 1), (1e9, 1e-6), (1, 1e8)])
def test_the_worked_case_in_any_units(t_unit, y_unit):
    fit = fit_decay(T * t_unit, Y * y_unit)
    assert numbers(fit) == pytest.approx([0.4995, 0.4752, 0.5228, 0.1956, 0.1914, 0.1998], abs=6e-5)
    assert (fit.verdict, fit.alpha_bounded, fit.floor / y_unit) == ("identified", True, pytest.approx(0.4004, abs=6e-5))


def test_estimates_agree_with_scipy():
    fit, mean = fit_decay(T, Y), Y.mean(0)
    slopes = [-stats.linregress(np.log(T), np.log(row)).slope for row in Y]
    assert (fit.exponent_low, fit.exponent_high) == pytest.approx(
        tuple(stats.ttest_1samp(slopes, 0).confidence_interval())
    )
    (floor, _, alpha), _ = optimize.curve_fit(lambda t, e, a, p: e + a * t**-p, T / T[0], mean, (0.4, 0.6, 0.5), mean)
    assert (fit.floor, fit.alpha) == pytest.approx((floor, alpha), abs=1e-5)


def test_repeated_or_shuffled_columns_change_nothing():
    order = np.random.RandomState(0).permutation(24) % 6
    assert fit_decay(T[order], Y[:, order]) == fit_decay(T, Y)


def test_a_missing_value_is_disclosed():
    y = Y.copy()
    y[-1, -1] = np.nan
    fit = fit_decay(T, y)
    assert numbers(fit)[:3] == pytest.approx([0.5020, 0.4317, 0.5667], abs=6e-5)
    assert (fit.n_seeds, fit.n_points, fit.notes) == (3, 5, ["Left out for missing runs: t = 320000."])
    assert fit_decay(T, np.ma.masked_equal(Y, Y[-1, -1])) == fit_decay(T, pd.DataFrame(y).convert_dtypes()) == fit


@pytest.mark.parametrize(
    ("tokens", "rmse", "message"),
    [
        ([0, 1], [[1, 1]], "entry 0 is 0"),
        ([1, 2], [[1, 1], [1, -3]], "row 1 has -3 at t = 2"),
        ([1, 2], [[0, 1]], "row 0 has 0"),
        ([1, 1], [[1, 2]], "two different values"),
        (T, Y.T, r"shape \[seeds, 6\]"),
        ([1, 2], [[1, 2], [1]], "rectangular"),
    ],
)
def test_bad_input_is_named(tokens, rmse, message):
    with pytest.raises(InputError, match=message):
        fit_decay(tokens, rmse)


@pytest.mark.parametrize(
    ("verdict", "tokens", "truth", "noise"),
    [
        ("rising", T, Y.mean(0)[::-1], 0.003),
        ("exponent_only", T[:3], Y.mean(0)[:3], 0.003),
        ("poor_fit", T, np.array([1, 0.98, 0.9, 0.6, 0.52, 0.5]), 0.003),
        ("flat", T, np.ones(6), 0.001),
        ("no_decay_detected", T, np.ones(6), 0.2),
        ("not_identifiable", T, (T / T[0]) ** -0.05, 0.02),
        ("insufficient_data", T, Y.mean(0), 0),
        ("insufficient_data", T[:1], np.ones(1), 0.01),
    ],
)
def test_each_verdict_comes_with_a_sentence_and_no_invented_floor(verdict, tokens, truth, noise):
    fit = fit_decay(tokens, noisy(truth, 4, noise, np.random.RandomState(1)))
    assert (fit.verdict, fit.floor, fit.summary[-1]) == (verdict, None, ".")
    assert (fit.advice is None) == (verdict in ("rising", "flat"))


def test_reversed_seeds_are_rising_and_one_seed_has_no_interval():
    assert fit_decay(T, Y[:, ::-1]).verdict == "rising"
    alone = fit_decay(T, Y[0])
    assert (alone.verdict, alone.exponent_low, alone.exponent) == (
        "insufficient_data",
        None,
        pytest.approx(0.2, abs=0.01),
    )


@pytest.mark.parametrize("floor", [0, 0.6])
def test_intervals_cover_the_truth_and_a_pure_power_law_gets_no_floor(floor):
    random, tokens = np.random.RandomState(0), np.geomspace(1, 100, 8)
    fits = [fit_decay(tokens, noisy(floor + (1 - floor) * tokens**-0.3, 3, 0.01, random)) for _ in range(300)]
    assert 0.92 <= np.mean([fit.alpha_low <= 0.3 <= fit.alpha_high for fit in fits]) <= 0.985
    assert floor or np.mean([fit.floor is not None for fit in fits]) < 0.05
