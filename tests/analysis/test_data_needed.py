"""The data needed for a target, and the size at which two curves cross, on curves whose law is known."""

import math

import numpy as np
import pytest
from scipy import stats

from hyt_core import InputError
from hyt_core.analysis import compare_curves, data_needed, forecast

SIZES = 100 * 2.0 ** np.arange(6)


def law(size):
    return 0.05 + 0.5 * (size / 100) ** -0.5


def runs(truth, noise=0.03, seeds=5, seed=0):
    """Half of a run's noise is its seed's, at every size."""
    chance = np.random.RandomState(seed)
    return truth * (1 + noise * (chance.normal(size=(seeds, 1)) + chance.normal(size=(seeds, len(truth)))) / 2**0.5)


@pytest.mark.parametrize("size", [130, 400, 1000, 2900])
def test_between_measured_sizes_it_is_the_crossing_and_not_a_point_of_the_grid(size):
    found = data_needed(SIZES, runs(law(SIZES), 1e-4), law(size))
    assert (found.outcome, found.estimate) == ("reached", pytest.approx(size, rel=0.003))
    assert size / 1.03 < found.low < size < found.high < 1.03 * size


def test_a_plateau_after_a_fall_does_not_move_the_crossing_out_of_that_fall():
    assert 200 < data_needed(SIZES, [0.6, 0.5, 0.01, 0.012, 0.011, 0.013], 0.1).estimate < 350


def test_on_a_straight_line_the_interval_inverts_student_s():
    offsets = np.array([0.97, 0.99, 1, 1.01, 1.03])
    found = data_needed(SIZES, offsets[:, None] * SIZES**-0.5, 600**-0.5)
    half_width = stats.t.ppf(0.975, 4) * stats.sem(offsets)
    expected = 600 * np.exp(np.array([-2, 0, 2]) * half_width)
    assert [found.low, found.estimate, found.high] == pytest.approx(expected, rel=0.004)


def test_the_interval_covers_the_true_size_and_is_not_needlessly_wide():
    sizes = np.exp(np.random.RandomState(0).uniform(math.log(150), math.log(2000), 150))
    found = [data_needed(SIZES, runs(law(SIZES), seed=seed), law(size)) for seed, size in enumerate(sizes)]
    covered = np.mean([one.low <= size <= one.high for one, size in zip(found, sizes, strict=True)])
    assert 0.92 < covered < 0.99


def test_beyond_the_range_it_inverts_the_forecast_and_its_band():
    errors = runs(law(SIZES), 0.005)
    found = data_needed(SIZES, errors, law(5000))
    band = forecast(SIZES, errors, [found.low, found.estimate, found.high])
    assert [band.low[0], band.value[1], band.high[2]] == pytest.approx([law(5000)] * 3, rel=0.005)
    assert (found.outcome, found.low < 5000 < found.high) == ("forecast", True)


def test_an_end_that_nothing_bounds_is_none():
    errors = runs(law(SIZES))
    early = data_needed(SIZES, errors, 0.9)
    assert (early.estimate, early.low, early.high) == (100, None, 100)
    assert "less may do" in early.summary
    assert data_needed(SIZES[:4], np.zeros((5, 4)), 0.1).summary.endswith("so less may do.")
    late = data_needed(SIZES, errors, 0.001)
    assert (late.estimate, late.high) == (None, None)
    alone = data_needed(SIZES[:4], errors[0, :4], 0.3)
    assert (alone.low, alone.high, "no interval" in alone.summary) == (None, None, True)
    short = data_needed(SIZES[:2], errors[:, :2], 0.1)
    assert (short.outcome, short.estimate, short.low, short.high) == ("unknown", None, 200, None)


def test_any_results_give_an_ordered_answer_that_does_not_depend_on_units_or_order():
    chance = np.random.RandomState(0)
    for _ in range(60):
        sizes = SIZES[: chance.randint(1, 7)]
        errors = chance.binomial(20, law(sizes) * chance.rand(), (chance.randint(1, 5), len(sizes))) / 20
        target = chance.uniform(0.01, 0.5)
        found = data_needed(sizes, errors, target)
        ends = [found.low, found.estimate, found.high]
        assert [end for end in ends if end] == sorted(filter(None, ends))
        scaled = data_needed(7 * sizes[::-1], 100 * errors[:, ::-1], 100 * target)
        assert [end or 0 for end in (scaled.low, scaled.estimate, scaled.high)] == pytest.approx(
            [7 * (end or 0) for end in ends], rel=0.02
        )


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ((SIZES, law(SIZES), 0), "target"),
        ((SIZES, law(SIZES), "0.1"), "target"),
        ((SIZES, law(SIZES), math.nan), "target"),
        ((SIZES, law(SIZES)[:, None], 0.1), "errors"),
        ((SIZES, -law(SIZES), 0.1), "errors"),
        ((SIZES - 100, law(SIZES), 0.1), "train_sizes"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, field):
    with pytest.raises(InputError, match=f"^{field}: "):
        data_needed(*arguments)


def test_curves_that_cross_say_at_what_size_and_others_do_not():
    reference = runs(law(SIZES), 0.01)
    steeper = runs(law(SIZES) * (SIZES / 550) ** -0.2, 0.01, seed=1)
    found = compare_curves(SIZES, reference, steeper)
    (crossing,) = found.crossings
    assert 480 < crossing.low < 550 < crossing.high < 630
    assert (crossing.leads_after, crossing.is_clear) == (True, True)
    assert "curve = other overtakes curve = reference at about 5" in found.short_summary
    (mirrored,) = compare_curves(SIZES, steeper, reference).crossings
    assert (mirrored.tokens, mirrored.leads_after) == (pytest.approx(crossing.tokens), False)
    assert compare_curves(SIZES, reference, runs(0.9 * law(SIZES), 0.01, seed=1)).crossings == []
    assert compare_curves(SIZES, reference, runs(law(SIZES), 0.01, seed=1)).crossings == []


def test_a_crossing_near_the_end_is_given_as_unclear_and_unbounded():
    other = runs(law(SIZES), seed=1)
    other *= runs(law(SIZES)).mean(0) / other.mean(0) * (SIZES / 3000) ** -0.2
    found = compare_curves(SIZES, runs(law(SIZES)), other)
    (crossing,) = found.crossings
    assert (crossing.tokens, crossing.high, crossing.is_clear) == (pytest.approx(3000, 0.01), None, False)
    assert "the lead on one side is not clear" in found.short_summary
