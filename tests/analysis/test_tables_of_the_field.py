"""`hyt fit` on few-shot tables, trackers' logs, logs of every step, and a sweep's own trials."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from hyt_core.analysis import fit_decay, forecast
from hyt_core.analysis.stats import sample
from hyt_core.results.imported import table as imported
from hyt_core.store import Store
from tests.analysis.test_real_tables import CURVE, GRID, SEEDS, T, csv, exponents
from tests.filling import fill

SHOTS = 4 * 2 ** np.arange(5)


def wide(header, rows):
    return "\n".join(",".join(map(str, row)) for row in [header, *rows])


def said(found):
    return " ".join([*found["reading"], *(note for fit in found["fits"] for note in fit["notes"])])


def first_advice(error):
    return shlex.split(re.search(r"`(--.*?)`", error)[1])


def test_numbers_in_the_header_are_amounts_of_data_although_a_column_is_called_size(fit):
    sizes = {"s": 1e7, "m": 1e8, "l": 1e9}
    rows = [[name, 9, *(1 + 50 * size**-0.3 + 4 * T**-0.3), size] for name, size in sizes.items()]
    text = wide(["config name", 0, *T, "size"], rows)
    assert [one["vary"] for one in fit(text)["fits"]] == [{"config name": name} for name in sizes]
    assert exponents(fit(f"```csv\n{text}\nTotal,27,1,2,3,4,5,6,\n```\n")) == exponents(fit(text))
    law = fit(text, "--size", "size")["law"]
    assert (law["size_exponent"], law["data_exponent"]) == pytest.approx((0.3, 0.3), abs=1e-3)
    assert len(fit(text, "--seed", "row", "--pool", "size", "config name")["fits"]) == 1


@pytest.mark.parametrize("seeds", [(1, 2, 3), (42, 123, 456), (13, 21, 42, 87)])
def test_numbers_of_seeds_in_the_header_stay_seeds(fit, seeds):
    rows = [[t, *(4 * t**-0.3 * (1 + np.arange(len(seeds)) / 100))] for t in T]
    assert exponents(fit(wide(["size", *seeds], rows))) == [0.3]


@pytest.mark.parametrize(
    "form", ["{}-shot", "{}_avg", "{} shots", "k={}", "acc@{}", "n_{}", "{}shot", "F1 ({} examples)"]
)
def test_a_header_may_wrap_the_amount_in_words(fit, form):
    rows = [[name, *(100 - 70 * SHOTS**-rate)] for name, rate in (("a", 0.3), ("b", 0.2))]
    assert exponents(fit(wide(["dataset", *map(form.format, SHOTS)], rows), "--complement")) == [0.3, 0.2]


def test_a_wide_table_s_spreads_give_an_interval_and_its_metrics_a_choice(fit):
    cells = {f"{k}_{what}": value for k in SHOTS for what, value in (("mean", k**-0.3), ("std", 0.01))}
    (found,) = fit(wide(["task", *cells], [["a", *cells.values()]]), "--runs", "5")["fits"]
    assert found["exponent_low"] < 0.3 < found["exponent_high"] < 0.33
    cells = {f"{what}@{k}": k**-rate for k in SHOTS for what, rate in (("loss", 0.3), ("wer", 0.1))}
    text = wide(["task", *cells], [["a", *cells.values()]])
    assert exponents(fit(text, *first_advice(fit(text)))) == [0.3]
    assert exponents(fit(text, "--value", "wer")) == [0.1]


def test_a_negative_loss_is_refused_with_advice_that_gives_its_alpha(fit):
    negative = SEEDS.assign(loss=SEEDS.loss - 2)
    constant = re.search(r"negative and falls.* more than ([\d.]+)", fit(csv(negative)))[1]
    (found,) = fit(csv(negative.assign(loss=negative.loss + float(constant) + 0.1)))["fits"]
    assert found["alpha"] == pytest.approx(0.3, abs=1e-3)


def test_values_that_rise_like_an_accuracy_get_a_hint_and_a_target_says_what_it_stands_for(fit):
    text = csv(pd.DataFrame({"n_samples": T, "val_mean": 1 - 0.1 * T**-0.3}))
    assert "`--complement`" in said(fit(text, "--value", "val_mean"))
    for flags, error in ((["--rmse", "0.9"], 0.9), (["--target", "0.99"], 0.01)):
        needed = fit(text, "--value", "val_mean", "--complement", *flags)["forecasts"][0]["tokens_needed"]
        assert f"stands for val_mean = {100 * (1 - error):g}%" in needed["summary"]
    assert needed["tokens"] == pytest.approx(10 ** (1 / 0.3), rel=0.01)


@pytest.mark.parametrize("column", ["params_active", "weights"])
def test_a_column_of_parameters_is_offered_as_the_size(fit, column):
    text = csv(
        pd.DataFrame({"run_name": GRID.N.map("net-{}".format), column: GRID.N, "tokens": GRID.D, "loss": GRID.loss})
    )
    assert first_advice(fit(text)) == ["--size", column]
    assert fit(text, "--size", column)["law"]["size_exponent"] == pytest.approx(0.32, abs=1e-3)


def test_a_tracker_s_runs_are_told_apart_by_their_ids_and_its_metrics_by_their_names(fit):
    log = pd.DataFrame(
        {"run_uuid": SEEDS.seed.map("f{}e".format), "key": "val_loss", "value": SEEDS.loss, "step": SEEDS.tokens}
    )
    assert (exponents(fit(csv(log))), fit(csv(log))["fits"][0]["n_seeds"]) == ([0.3], 3)
    both = csv(pd.concat([log, log.assign(key="lr", value=0.1, step=log.step + 1)]))
    assert exponents(fit(both, *first_advice(fit(both)))) == [0.3]


@pytest.mark.parametrize("order", ["Wall time", "Step"])
def test_a_resumed_run_keeps_its_later_values_and_a_second_run_is_no_resumption(fit, order):
    steps = np.r_[1:16, 11:31] * 100
    crashed = (np.arange(len(steps)) >= 10) & (np.arange(len(steps)) < 15)
    log = pd.DataFrame({"Wall time": 1.7e9 + np.arange(len(steps)), "Step": steps, "Value": steps**-0.3 + crashed})
    found = fit(csv(log.sort_values([order, "Value"])))
    assert (exponents(found), found["fits"][0]["n_points"], "resumed" in said(found)) == ([0.3], 30, True)
    assert "--seed row" in fit(csv(pd.concat([log[:10], log[:10].assign(Value=log.Value + 0.1)])))


def test_a_column_that_follows_t_is_no_setting_unless_it_is_named_as_one(fit):
    assert "pooled" not in said(fit(csv(SEEDS.assign(share=SEEDS.tokens / T[-1]))))
    assert "pooled" in said(fit(csv(SEEDS.assign(lr=SEEDS.tokens / T[-1]))))


@pytest.mark.parametrize(
    ("test", "validation", "flags"),
    [("test_error", "val_error", []), ("test_acc", "dev_acc", ["--complement"]), ("test_loss", "val_accuracy", [])],
)
def test_the_best_setting_is_chosen_on_validation(fit, test, validation, flags):
    lucky = pd.DataFrame({"tokens": T, "lr": 0.1, test: T**-0.5, validation: T**-0.2})
    sound = pd.DataFrame({"tokens": T, "lr": 0.2, test: T**-0.3, validation: T**-0.3})
    table = pd.concat([lucky, sound])
    table = table.assign(**{name: 1 - table[name] for name in (test, validation) if "acc" in name})
    found = fit(csv(table), "--best-over", "lr", *flags)
    assert (exponents(found), f"chosen on '{validation}'" in said(found)) == ([0.3], True)


def test_labels_are_kept_as_written_and_near_twins_are_pointed_out(fit):
    labels = ["wd 10²", "L²", "L₂", "µP", "misc", "misc."]
    found = fit(csv(pd.concat([CURVE.assign(method=label) for label in labels])))
    assert [one["vary"]["method"] for one in found["fits"]] == labels
    assert "'misc' and 'misc.' differ only by a final full stop" in said(found)


def test_seeds_whose_amounts_of_data_differ_a_little_share_their_points(fit):
    amounts = (SEEDS.tokens * (1 + 0.04 * (SEEDS.seed - 1))).round()
    (found,) = fit(csv(SEEDS.assign(tokens=amounts)))["fits"]
    assert (found["n_seeds"], found["n_points"], round(found["exponent"], 3)) == (3, len(T), 0.3)


def test_our_own_trials_are_fitted_by_any_column(fit, tmp_path):
    spec = {"data": {"source": "synthetic"}, "token_counts": [1000, 2000, 4000, 8000], "seeds": 3}
    curved = fill(Store(tmp_path), spec | {"curvatures": [1]}).trials
    other = fill(Store(tmp_path), spec | {"curvatures": [0]}).trials.assign(model_kind="kst")
    both = pd.concat([curved, other]).assign(sequences=lambda rows: rows.tokens // 25 + 3 * rows.seed).to_parquet()
    (compared,) = fit(both, "--compare-by", "model_kind", name="trials.parquet")["comparisons"]
    assert (compared["n_seeds"], "also differ in curvature" in compared["notes"][-1]) == (3, True)
    by_rows = fit(both, "--tokens", "sequences", name="trials.parquet")["curves"]
    assert [[(point["tokens"], point["n"]) for point in one["points"]] for one in by_rows] == 2 * [
        [(43, 3), (83, 3), (163, 3), (323, 3)]
    ]


def test_a_log_of_every_step_is_fitted_whole_and_listed_in_part(fit, monkeypatch):
    steps = np.arange(1, 5001)
    losses = (1 + 4 * steps**-0.3) * np.exp(0.01 * np.random.default_rng(0).standard_normal((3, len(steps))))
    at_once = fit_decay(steps, losses)
    monkeypatch.setattr(sample, "_AT_ONCE", 10_000)
    monkeypatch.setattr(imported, "MOST_LISTED", 100)
    log = pd.DataFrame({"step": np.tile(steps, 3), "seed": np.repeat(range(3), len(steps)), "loss": losses.ravel()})
    found = fit(csv(log), "--at", "20000")
    (curve,) = found["curves"]
    assert curve["fit"]["exponent"] == pytest.approx(-np.polyfit(np.log(steps), np.log(losses).mean(0), 1)[0])
    assert (curve["fit"]["alpha"], curve["fit"]["alpha_low"]) == pytest.approx((at_once.alpha, at_once.alpha_low))
    assert (len(curve["points"]) <= 100, curve["points"][-1]["tokens"], curve["fit"]["n_points"]) == (True, 5000, 5000)
    assert found["forecasts"][0]["points"][0]["value"] == pytest.approx(1 + 4 * 20000**-0.3, rel=0.01)


@pytest.mark.parametrize(("knee", "beta"), [(3000, 0.5), (20_000, 0.7), (1000, 0.4)])
def test_a_curve_that_starts_flat_and_steepens_is_forecast_to_go_on(knee, beta):
    sizes = 200 * 2.0 ** np.arange(14)
    truth = 4 * (1 + (sizes / knee) ** beta) ** -0.3
    noisy = truth[:11] * np.exp(0.002 * np.random.default_rng(0).standard_normal(11))
    found = forecast(sizes[:11], noisy, at=sizes[-1:])
    assert found.value[0] == pytest.approx(truth[-1], rel=0.04)
    assert found.low[0] < truth[-1] < found.high[0]
