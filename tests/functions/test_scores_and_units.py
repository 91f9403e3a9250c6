"""Scores that rise are shown as they are and fitted as errors, and every output names what t counts."""

import json
import re

import pytest

from hyt_core import InputError
from hyt_core.analysis import compare_curves, fit_decay, forecast
from hyt_core.store import Store
from hyt_service.cli import main
from tests.filling import fill, run_here
from tests.functions.specs import SIZES, model, spec
from tests.support import client_without_ray


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def sweep(store):
    """The accuracies are 1 − n^−0.5 and 1 − (4n)^−0.5."""
    arms = {"slow": {}, "fast": {"model": model("accuracy", speed=4)}}
    return run_here(store, spec("accuracy", arms=arms, data={"unit": "examples_per_class"}))


def errors(sweep, arm):
    return (
        1
        - sweep.trials[sweep.trials.arm == arm]
        .pivot(index="seed", columns="train_size", values="test_accuracy")
        .to_numpy()
    )


def test_points_and_forecasts_are_scores_and_fits_are_of_their_errors(sweep, store):
    curve = client_without_ray(store).get(f"/sweeps/{sweep.id}/curves").json()["curves"][0]
    assert [point["mean"] for point in curve["points"]] == pytest.approx(1 - errors(sweep, "slow").mean(0))
    assert all(point["low"] < point["mean"] < point["high"] < 1 for point in curve["points"])
    assert [point["fitted"] for point in curve["points"]] == pytest.approx([1 - n**-0.5 for n in SIZES], abs=0.002)
    assert curve["fit"]["exponent"] == pytest.approx(fit_decay(SIZES, errors(sweep, "slow")).exponent)
    band, found = forecast(SIZES, errors(sweep, "slow"), [5000]), sweep.forecast([5000]).iloc[0]
    assert [found.value, found.low, found.high] == pytest.approx([1 - band.value[0], 1 - band.high[0], 1 - band.low[0]])


def test_a_comparison_is_in_scores(sweep):
    of_errors, (found,) = (
        compare_curves(SIZES, errors(sweep, "slow"), errors(sweep, "fast")),
        sweep.compare().itertuples(),
    )
    assert (
        found.data_multiplier_estimate
        == pytest.approx(of_errors.data_multiplier.estimate)
        == pytest.approx(4, rel=0.03)
    )
    assert (found.rmse_estimate, found.rmse_low) == pytest.approx((-of_errors.rmse.estimate, -of_errors.rmse.high))
    assert re.search(r"same accuracy \(averaged over 0\.95\d* to 0\.97\d*\), so fast saves data", found.summary)
    assert "the accuracy of fast is higher" in found.summary


def test_a_target_is_a_score(sweep, store, capsys):
    assert main(["show", sweep.id, "--store", store.uri, "--json", "--target", "0.985"]) == 0
    document = json.loads(capsys.readouterr().out)
    slow, fast = (one["tokens_needed"] for one in document["forecasts"])
    assert (slow["outcome"], slow["rmse"], fast["outcome"], fast["reached_at"]) == ("forecast", 0.985, "reached", 1600)
    assert slow["low"] < 0.015**-2 < slow["high"]
    assert document["answer"][0].startswith("fast, the best of 2 curves, ends with test accuracy 0.98")
    http = client_without_ray(store)
    assert http.get(f"/sweeps/{sweep.id}/forecast?target=0.985").json()["forecasts"] == document["forecasts"]
    assert "for 90%, write 0.9" in http.get(f"/sweeps/{sweep.id}/forecast?target=90").json()["detail"]


def test_a_percentage_has_the_same_exponent_and_perfect_runs_reach_a_target(store):
    percent = run_here(store, spec(lambda train_size, seed: {"test_acc": 100 - 100 * train_size**-0.5}))
    assert percent.fits.exponent[0] == pytest.approx(0.5)
    with pytest.raises(InputError, match="for 95%, write 95"):
        percent.forecast(target=0.95)
    perfect = run_here(store, spec(lambda train_size, seed: {"test_accuracy": min(train_size / 400, 1)}))
    found = perfect.forecast(target=0.99).iloc[0]
    assert (found.outcome, 300 < found.needed < 400) == ("reached", True)


def test_a_table_s_target_is_the_score_that_it_holds(tmp_path, capsys):
    (table := tmp_path / "runs.csv").write_text("examples,accuracy\n100,60\n400,80\n1600,90\n6400,95\n")
    assert main(["fit", str(table), "--value", "accuracy", "--complement", "--target", "90", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["forecasts"][0]["tokens_needed"]["tokens"] == 1600


def test_the_figure_plots_the_score(sweep):
    (axes,) = sweep.plot().axes
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("Test accuracy", "Training examples per class t")
    assert 0.85 < axes.get_ylim()[0] < axes.get_ylim()[1] < 1.01


def test_no_output_speaks_of_tokens_and_every_size_has_its_unit(sweep, store, capsys):
    http = client_without_ray(store)
    assert main(["show", sweep.id, "--store", store.uri, "--at", "5k", "--target", "0.99"]) == 0
    report = re.sub(r'src="[^"]*"', "", sweep.report()).partition("<h2>Spec")[0]
    texts = [capsys.readouterr().out, report]
    for name in ("answer", "exponents", "comparisons", "forecast"):
        texts.append(http.get(f"/page/sections/{name}?sweep={sweep.id}&at=5000&target=0.99").text)
    for text in (" ".join(text.split()) for text in texts):
        assert "token" not in text.replace(store.uri, "").lower()
        assert "xamples per class" in text
        assert re.findall(r"t = [\d,]+\d(?![\d,]| examples per class| to | and )", text) == []
    for route in ("", "/curves", "/fits", "/forecast", "/tuning"):
        assert http.get(f"/sweeps/{sweep.id}{route}").json()["unit"] == "examples_per_class"


def test_sweeps_of_different_units_are_not_overlaid(sweep, store):
    other = run_here(store, spec("accuracy"))
    answer = client_without_ray(store).get(f"/page/overview?sweep={sweep.id}&sweep={other.id}").json()
    assert answer["detail"].endswith("these sweeps count examples per class and examples, so they share no axis")


def test_a_sweep_with_arms_is_overlaid_with_one_without(sweep, store):
    other = run_here(store, spec("accuracy", name="alone", data={"unit": "examples_per_class"}))
    overview = client_without_ray(store).get(f"/page/overview?sweep={sweep.id}&sweep={other.id}").json()
    assert {axis["name"]: axis["values"] for axis in overview["axes"]}["arm"] == ["slow", "fast", "–"]


def test_a_metric_that_no_function_gave_is_refused(sweep):
    with pytest.raises(InputError, match="does not measure test_rmse; it has test_accuracy"):
        sweep.fit("test_rmse")


def test_a_function_that_has_no_result_yet_can_be_looked_at(store):
    waiting = fill(store, spec("instant"), lambda cell, corpus: None)
    http = client_without_ray(store)
    for route in ("curves", "fits", "forecast", "metrics", "methods", "tuning", "plot.png"):
        assert http.get(f"/sweeps/{waiting.id}/{route}").status_code == 200, route
    assert http.get(f"/page/overview?sweep={waiting.id}").json()["answer"] == ["No cell has a result yet."]
