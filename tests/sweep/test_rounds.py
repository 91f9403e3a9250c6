"""Sweeps that decide their own size: tune_seeds and precision."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks import precision
from hyt_core import InputError
from hyt_core.store import Store
from hyt_core.sweep.dry_run import estimate
from hyt_core.training.result import Result
from tests.filling import SPEC, by_a_known_law, fill, plan_of
from tests.sweep.test_tuning import TUNED, best_rate_follows_c

PILOTED = TUNED | {"tune_seeds": 2}
PRECISE = SPEC | {"precision": {"half_width": 0.02, "max_seeds": 40}}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def noisy(cell, corpus=None):
    result = best_rate_follows_c(cell)
    noise = np.random.default_rng([cell.seed, cell.tokens, 7]).lognormal(0, 0.08)
    return replace(result, scores={name: score * noise for name, score in result.scores.items()})


def test_pilots_choose_and_the_reported_seeds_train_only_the_winners(store):
    planned = estimate(store, plan_of(store, PILOTED), None)
    sweep = fill(store, PILOTED, best_rate_follows_c)
    reported, pilots = (sweep.trials[sweep.trials.selected == wanted] for wanted in (True, False))
    assert (sweep.state, planned.to_run, len(pilots), len(reported)) == ("succeeded", 150, 120, 30)
    assert (set(reported.seed), set(pilots.seed) & {0, 1, 2}) == ({0, 1, 2}, set())
    assert set(zip(reported.curvature, reported.train_lr, strict=True)) == {(0, 0.01), (1, 0.1)}
    assert "on 2 pilot seeds" in sweep.methods()
    assert fill(store, PILOTED | {"seeds": 4}, best_rate_follows_c).status.trials.reused == 150


def test_no_winner_is_trained_while_a_pilot_has_failed(store):
    def one_fails(cell, _):
        return Result(status="failed") if cell.settings.train.lr == 0.1 else best_rate_follows_c(cell)

    assert not fill(store, PILOTED, one_fails).trials.selected.any()


def test_precision_stops_at_the_second_narrow_interval_in_a_row_and_reports_the_width_asked_for(store):
    sweep = fill(store, PRECISE, noisy)
    trials, seeds = sweep.trials, sweep.trials.seed.nunique()

    def widest(count):
        widths = []
        for metric, c in itertools.product(("test_rmse", "excess_rmse"), (0, 1)):
            table = trials[(trials.curvature == c) & (trials.seed < count)].pivot(index="tokens", columns="seed")[
                metric
            ]
            slopes = np.polyfit(np.log(table.index), np.log(table), 1)[0]
            widths.append(stats.sem(slopes) * stats.t.ppf(0.975, count - 1))
        return max(widths)

    assert seeds == next(n for n in range(6, seeds + 1) if max(widest(n - 1), widest(n)) <= 0.02) > 8
    assert (sweep.state, sweep.status.trials.total, len(trials)) == ("succeeded", 10 * seeds, 10 * seeds)
    for fits in (sweep.fits, sweep.fit("excess_rmse")):
        assert list(fits.exponent_high - fits.exponent) == pytest.approx([0.02, 0.02])


def test_quiet_curves_take_six_seeds_and_noisy_ones_say_that_the_limit_was_reached(store, tmp_path):
    assert set(fill(store, PRECISE, by_a_known_law).trials.seed) == set(range(6))
    sweep = fill(Store(tmp_path / "other"), SPEC | {"precision": {"half_width": 0.001, "max_seeds": 9}}, noisy)
    assert sweep.trials.seed.nunique() == 9
    assert any("with all 9 seeds" in warning for warning in sweep.status.warnings)


def test_neither_restarts_nor_trials_that_are_already_stored_change_the_result(store, tmp_path):
    spec = PILOTED | PRECISE | {"token_counts": [1000, 4000, 16000], "tune": {"train.lr": [0.01, 0.1]}}
    whole = fill(Store(tmp_path / "whole"), spec, noisy)
    fill(store, spec | {"precision": None, "seeds": [9, 30, 39]}, noisy)
    random = np.random.default_rng(0)
    while (
        sweep := fill(store, spec, lambda cell, _: noisy(cell) if random.random() < 0.9 else None)
    ).state == "queued":
        store.write_cancel(sweep.id, store.record(sweep.id).request.token)
        if not estimate(store, plan_of(store, spec), None).to_run:
            sweep = fill(store, spec, pytest.fail)
            break
    assert (sweep.trials.equals(whole.trials), sweep.history.equals(whole.history)) == (True, True)


def test_the_intervals_cover_where_the_stopping_rule_bites_most():
    random = np.random.default_rng(0)
    covered = [precision.by_our_rule(precision.draw(random, 15, "normal"))[0] for _ in range(400)]
    assert stats.binomtest(sum(covered), 400, 0.94, alternative="less").pvalue > 0.05


@pytest.mark.parametrize(
    ("more", "field"),
    [
        ({"tune_seeds": 2}, "tune_seeds"),
        ({"tune": TUNED["tune"], "tune_seeds": 0}, "tune_seeds"),
        ({"precision": {"half_width": 0}}, "precision.half_width"),
        ({"precision": {"max_seeds": 6}, "seeds": 7}, "precision.max_seeds"),
        ({"precision": {}, "token_counts": [1000]}, "precision"),
        ({"precision": {"max_seeds": 1000}, "curvatures": [0, 1, 2, 3, 4]}, "precision.max_seeds"),
    ],
)
def test_a_spec_that_cannot_work_is_refused(more, field, store):
    with pytest.raises(InputError) as raised:
        plan_of(store, SPEC | more)
    assert raised.value.field == field
