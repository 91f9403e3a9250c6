"""Curves that could make a sentence, a number or a figure mislead."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hyt_core.analysis import fit_decay, forecast
from hyt_core.analysis.curves import Selection
from hyt_core.analysis.stats.fit import fit_sample
from hyt_core.analysis.stats.sample import Context, complete_sample
from hyt_core.analysis.stats.tokens_needed import tokens_needed
from hyt_core.results.documents import forecasts_document
from hyt_core.results.view import View
from hyt_core.store import Store
from hyt_core.training.result import Result
from hyt_service.cli import main
from tests.analysis.test_fit import T, Y, noisy
from tests.filling import SPEC, by_a_known_law, fill
from tests.support import ROOT, client_without_ray

FIGURE_2 = ROOT / "study/tables/paper_figure2.parquet"


def seeds_of(truth, noise=0.003, seeds=5):
    return noisy(np.array(truth, float), seeds, noise, np.random.RandomState(1))


@pytest.fixture
def hyt(capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) in (0, 1)
        return capsys.readouterr()

    return run


def test_figure_2_is_no_power_law_and_its_curves_cross(hyt):
    found = json.loads(hyt("fit", FIGURE_2, "--json").out)
    assert {fit["verdict"] for fit in found["fits"]} == {"poor_fit"}
    assert {point["fitted"] for curve in found["curves"] for point in curve["points"]} == {None}
    summary = found["comparisons"][1]["summary"]
    for words in (
        "400,000, the RMSE of c = 10 is lower",
        "cross between t = 260,000 and 360,000",
        "Averaged over the 20 token counts",
    ):
        assert words in summary
    assert not re.search(r"0\.023[56]|0\.025[45]|0\.028[89]", hyt("fit", FIGURE_2).out)  # the average slopes


def test_never_is_not_said_of_a_target_that_the_band_holds(hyt):
    (found,) = json.loads(hyt("fit", FIGURE_2, "--where", "curvature=1", "--rmse", 0.217, "--at", "10M", "--json").out)[
        "forecasts"
    ]
    assert (found["points"][0]["low"] < 0.217, found["tokens_needed"]["outcome"]) == (True, "unknown")
    sample, fit = complete_sample(T, Y), fit_decay(T, Y)
    assert fit.floor_low < 0.4 < fit.floor_high
    for target in np.linspace(0.1, 0.5, 17):
        in_band = forecast(T, Y, np.geomspace(T[-1], 1e12, 50)).low.min() <= target
        assert (tokens_needed(sample, target, at=[1e12]).outcome == "never") == (not in_band and target < fit.floor_low)


def test_a_law_that_holds_on_one_side_of_a_bend_gets_its_range():
    tokens = 1000 * 2.0 ** np.arange(9)
    fit = fit_decay(tokens, seeds_of(np.minimum(1, (tokens / 8000) ** -0.4)))
    assert (fit.verdict, fit.power_law_range, "bends near t = 8,000" in fit.advice) == (
        "poor_fit",
        [8000, 256000],
        True,
    )
    assert fit_decay(T, Y).power_law_range == [T[0], T[-1]]


def test_a_small_fall_does_not_hide_its_shape():
    assert fit_decay(T, seeds_of(1 - 0.06 * np.array([0, 0.3, 0.6, 0.9, 0.98, 1]), 0.0002)).verdict == "poor_fit"


def test_an_end_of_the_scan_is_no_estimate():
    assert fit_decay(T, seeds_of([2, 1, 1, 1, 1, 1], 1e-4)).alpha is None


@pytest.mark.parametrize(
    ("truth", "noise", "verdict", "words"),
    [
        ((T / T[0]) ** 0.011, 0.005, "rising", "grows"),
        ([1, 1, 0.9995, 0.998, 0.9975, 0.9975], 1e-5, "flat", "barely changes"),
        ([1, 0.6, 0.4, 0.7, 0.9, 0.95], 0.003, "poor_fit", "falls until t = 40,000 and then rises"),
        ([0.6, 0.9, 1, 0.7, 0.5, 0.4], 0.003, "poor_fit", "rises until t = 40,000 and then falls"),
    ],
)
def test_rises_turns_and_flat_curves_are_called_what_they_are(truth, noise, verdict, words):
    fit = fit_decay(T, seeds_of(truth, noise))
    assert (fit.verdict, words in fit.summary) == (verdict, True)


@pytest.mark.parametrize(
    ("token_range", "proposed"),
    [((1, 502_092), "3,334 to 502,092"), ((9000, 330_000), "would settle it."), (None, "if the data allow")],
)
def test_advice_proposes_only_token_counts_that_exist(token_range, proposed):
    sample = complete_sample(T, noisy((T / T[0]) ** -0.05, 4, 0.02, np.random.RandomState(1)))
    assert proposed in fit_sample(sample, Context(token_range=token_range))[0].advice


def test_one_short_run_gets_no_band_and_a_longer_one_gets_a_band_that_covers():
    short = forecast([1000, 2000, 4000], [1, 0.8, 0.7], [8000])
    assert (np.isnan([short.low, short.high]).all(), "no band" in short.warnings[0]) == (True, True)
    random, truth = np.random.RandomState(0), 0.4 + 0.6 * 2 ** (-0.3 * np.arange(7))
    bands = [forecast(T[:5], noisy(truth[:5], 1, 0.03, random), 4 * T[4]) for _ in range(100)]
    assert np.mean([band.low <= truth[6] <= band.high for band in bands]) >= 0.93


def test_a_target_that_was_reached_and_lost_again_says_so():
    values = seeds_of([1, 0.6, 0.4, 0.7, 0.9])
    assert "rises above it again at t = 80,000" in tokens_needed(complete_sample(T[:5], values), 0.5).summary
    assert "rises after t = 40,000" in " ".join(forecast(T[:5], values, 1e6).warnings)


@pytest.mark.parametrize("seeds", [1, 2, 3])
@pytest.mark.parametrize("column", [3, 5])
def test_a_run_that_blew_up_is_named_and_does_not_steer_the_forecast(seeds, column):
    values = Y[:seeds].copy()
    values[0, column] = 50
    found = forecast(T, values, 2 * T[-1])
    assert (found.value, "blew up: 50 at" in found.warnings[0]) == (pytest.approx([0.475], rel=0.05), True)
    assert "blew up" in fit_decay(T, values).notes[0]


@pytest.mark.parametrize("seeds", [1, 5])
def test_a_steepening_curve_gets_a_warning_and_a_band_that_allows_for_it(seeds):
    truth = np.exp(-0.02 * np.arange(8) ** 2)
    found = forecast(T, seeds_of(truth[:6], seeds=seeds), T[-1] * np.array([2, 4]))
    assert ("steepening" in found.warnings[0], (found.low < truth[6:]).all()) == (True, True)
    assert forecast(T, Y[:seeds], 1e6).warnings == []


def test_no_forecast_goes_below_the_task_s_noise(tmp_path, hyt):
    sweep = fill(Store(tmp_path), SPEC | {"task": {"kind": "holder", "noise": 0.1}})
    for one in forecasts_document(sweep.series(Selection()), [1e12], 0.09).forecasts:
        assert (one.tokens_needed.outcome, one.points[0].low) == ("never", 0.1)
    assert "Never: the noise" in hyt("fit", sweep.status.results, "--rmse", 0.09).out
    assert "About" in hyt("show", sweep.id, "--store", tmp_path, "--metric", "excess_rmse", "--rmse", 0.09).out


@pytest.mark.parametrize("rate", [0.001, 1000])
def test_a_curve_that_diverged_throughout_is_named_and_not_told_to_add_seeds(rate, tmp_path, hyt):
    def train(cell, corpus):
        return Result(status="diverged") if cell.settings.train.lr == rate else by_a_known_law(cell)

    sweep = fill(Store(tmp_path), SPEC | {"curvatures": [0], "vary": {"train.lr": [0.001, 0.1, 1000]}}, train)
    for arguments in (
        ("show", sweep.id, "--store", tmp_path, "--compare-by", "train.lr"),
        ("fit", sweep.status.results, "--compare-by", "train_lr"),
    ):
        found = json.loads(hyt(*arguments, "--json").out)
        (fit,) = (fit for fit in found["fits"] if fit["n_diverged"])
        assert (fit["summary"], fit["advice"][:23]) == ("All 15 finished runs diverged.", "Lower the learning rate")
        assert (len(found["comparisons"]), "every run diverged" in found["comparison_notes"][0]) == (1, True)


def test_a_wide_interval_stops_at_zero_and_its_band_is_drawn_whole(tmp_path):
    def train(cell, corpus):
        return replace(by_a_known_law(cell), scores={"test_rmse": (0.1 + cell.seed) * cell.tokens**-0.1})

    sweep = fill(Store(tmp_path), SPEC | {"curvatures": [0], "seeds": 2}, train)
    curves = client_without_ray(sweep._stored.store).get(f"/sweeps/{sweep.id}/curves").json()["curves"]
    assert {point["low"] for point in curves[0]["points"]} == {0}
    figure = sweep.plot(metric="test_rmse")
    assert figure.axes[0].collections[0].get_paths()[0].vertices[:, 1].min() < figure.axes[0].get_ylim()[0]
    assert "below the plot" in " ".join(figure.legends[0].get_title().get_text().split())


def two_models(path, second):
    """Model a is Y, and b is `second`."""
    rows = [
        (name, seed, t, y)
        for name, values in (("a", Y), ("b", second))
        for seed, row in enumerate(values)
        for t, y in zip(T, row, strict=True)
    ]
    pd.DataFrame(rows, columns=["model", "seed", "tokens", "rmse"]).to_csv(path, index=False)
    return path


def test_a_curve_without_values_is_named_and_not_dropped(tmp_path, hyt):
    path = two_models(tmp_path / "a.csv", np.nan * Y)
    assert "18 of 36 values are empty or NaN" in hyt("fit", path, "--pool", "model", "--json").out
    found = json.loads(hyt("fit", path, "--group", "model", "--compare-by", "model", "--json").out)
    assert (found["answer"][0][:14], found["answer"][1]) == (
        "model = a ends",
        "There is no finite value for model = b.",
    )


def test_a_lone_survivor_is_not_the_best_curve_and_an_uncompared_axis_is_pointed_out(tmp_path, hyt):
    second = Y / 2
    second[1:, -1] = np.inf
    path = two_models(tmp_path / "a.csv", second)
    found = json.loads(hyt("fit", path, "--group", "model", "--json", "--latex", tmp_path / "a.tex").out)
    assert (found["answer"][0][:14], "$n = 1$" in (tmp_path / "a.tex").read_text()) == ("model = a ends", True)
    assert found["comparison_notes"] == [
        "Nothing is compared along curvature. The curves differ in model: use --compare-by."
    ]


def test_a_score_that_rises_is_pointed_to_its_complement_first(tmp_path, hyt):
    pd.DataFrame({"tokens": T, "accuracy": 1.1 - Y[0]}).to_csv(tmp_path / "a.csv", index=False)
    assert (
        "--complement" in json.loads(hyt("fit", tmp_path / "a.csv", "--value", "accuracy", "--json").out)["answer"][0]
    )


def test_the_answer_keeps_to_the_metric_and_the_epoch_that_were_asked_for(tmp_path):
    answer = View((fill(Store(tmp_path))._stored,), Selection(metric="train_rmse", epoch=1)).document.answer
    assert ("ends with epoch 1's training RMSE 2 at" in answer[0], "test" in " ".join(answer)) == (True, False)
