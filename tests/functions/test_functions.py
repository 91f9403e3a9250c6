"""A function as a trial: what it is given, what it may return, and what is made of that."""

import json
import math

import numpy as np
import pytest

from hyt_core import InputError
from hyt_core.sweep.planning.placement import Capacity, placements
from hyt_core.sweep.planning.plan import Access, make_plan
from hyt_core.sweep.planning.spec import parse_spec
from hyt_core.sweep.run import estimate_sweep
from hyt_core.tasks.metrics import own_metric
from hyt_service.cli import main
from tests.filling import plan_of, run_here
from tests.functions.specs import SIZES, model, spec
from tests.models.functions import power_law
from tests.support import client_without_ray

ONE_CELL = {"train_sizes": [10], "seeds": 1}


def test_a_known_exponent_is_recovered_and_the_scores_are_those_of_a_call_by_hand(store):
    sweep = run_here(store, spec("power_law", model=model("power_law", exponent=0.3)))
    trials = sweep.trials
    assert list(trials.test_loss) == [power_law(n, seed, 0.3) for n in SIZES for seed in range(4)]
    assert (set(trials.unit), set(trials.curvature), list(trials.train_size)) == (
        {"examples"},
        {0},
        list(trials.tokens),
    )
    assert sweep.fits.exponent[0] == pytest.approx(0.3, abs=0.01)
    assert sweep.forecast([6400]).value[0] == pytest.approx(6400**-0.3, rel=0.05)
    assert sweep.status.warnings == []


@pytest.mark.parametrize("pilots", [{}, {"tune_seeds": 2}])
@pytest.mark.parametrize(
    ("score", "maximize", "best"), [("loss", [], 1), ("f1", [], 3), ("r2", ["r2"], 3), ("r2", [], 1)]
)
def test_tuning_chooses_on_validation_where_the_test_score_would_choose_otherwise(score, maximize, best, pilots, store):
    def train(train_size, seed, lr):
        return {f"test_{score}": 0.9 - lr / 10, f"validation_{score}": lr / 10, "validation_other": 1 / lr}

    tuned = spec(train, tune={"model.options.lr": [1, 2, 3]}, **pilots)
    tuned["model"]["maximize"] = maximize
    sweep = run_here(store, tuned)
    assert list(sweep.trials[sweep.trials.selected].model_options_lr) == [best] * 20
    first = sweep.candidates().iloc[0]
    assert (first.model_options_lr, first.wins, first[f"validation_{score}"]) == (best, 4, pytest.approx(best / 10))


def test_tuning_without_a_finite_validation_score_says_so(store):
    blind = spec(
        lambda train_size, seed, lr: {"test_loss": lr, "validation_loss": math.nan}, tune={"model.options.lr": [1, 2]}
    )
    assert "no finite validation_loss in 20 cells" in " ".join(run_here(store, blind).status.warnings)


def test_the_usual_names_of_scores_that_rise():
    rising = ["accuracy", "top5_acc", "macroF1", "f1score", "rocauc", "mAP50", "ndcg10", "mrr", "recall5"]
    falling = ["loss", "map_rmse", "acc_mae", "accuracy_gap", "heatmap", "acceleration", "r2"]
    assert [name for name in rising + falling if own_metric(f"test_{name}", (), 0.5).rises] == rising


def test_it_has_a_curve_for_each_curvature_only_if_it_names_that(store):
    curved = run_here(store, spec(lambda train_size, curvature: (1 + curvature) / train_size, curvatures=[0, 2]))
    assert list(curved.fits.label) == ["c = 0", "c = 2"]
    assert plan_of(store, spec("power_law", curvatures=[0, 2])).definition.variants[0].curvatures == [0]


def test_every_score_is_a_column_and_a_metric_and_report_fills_the_history(store):
    def train(train_size, seed, report):
        for step in (10, 20, 30):
            report(step, {"test_wer": 30 / step / train_size, "train_loss": np.float32(step)})
        return {"train_size_used": train_size, "test_wer": 1 / train_size, "test_cer": train_size**-0.5}

    sweep = run_here(store, spec(train))
    assert (sweep.headline_metric, sweep.fit("test_cer").exponent[0]) == ("test_wer", pytest.approx(0.5))
    history = sweep.history.query("tokens == 100 and seed == 0")
    assert (list(history.step), list(history.test_wer)) == ([10, 20, 30], pytest.approx([0.03, 0.015, 0.01]))
    http = client_without_ray(store)
    names = [metric["name"] for metric in http.get(f"/sweeps/{sweep.id}/metrics").json()["metrics"]]
    assert names == ["train_size_used", "test_wer", "test_cer", "train_loss"]
    (curve,) = http.get(f"/sweeps/{sweep.id}/curves?metric=test_wer&epoch=2").json()["curves"]
    assert curve["points"][0]["mean"] == pytest.approx(0.015)
    assert "did you mean 'test_cer'" in http.get(f"/sweeps/{sweep.id}/fits?metric=test_cerr").json()["detail"]


def test_a_long_history_is_thinned_and_keeps_its_end(store):
    def train(train_size, report):
        for step in range(1, 5001):
            report(step, {"train_loss": 1 / step})
        return 1

    steps = run_here(store, spec(train) | ONE_CELL).history.step
    assert (400 < len(steps) <= 1000, steps.iloc[-1]) == (True, 5000)


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (None, "it returned None"),
        ("0.3", "it returned '0.3'"),
        ((0.1, 0.2), "it returned (0.1, 0.2)"),
        ({"accuracy": 0.9}, "the key 'accuracy'"),
        ({"val_loss": 0.9, "test_loss": 1}, "the key 'val_loss'"),
        ({"train_loss": 0.9}, "no key that starts with test_"),
        ({"test_loss": [1, 2]}, "for test_loss, which is not a number"),
    ],
)
def test_a_wrong_return_value_gets_the_right_form(returned, cause, store):
    (error,) = run_here(store, spec(lambda train_size: returned) | ONE_CELL).trials.error
    assert cause in error
    assert '{"test_accuracy": 0.91' in error


def test_a_score_may_not_take_a_setting_s_column_and_a_nan_is_a_divergence(store):
    clash = run_here(store, spec(lambda train_size: {"test_loss": 1, "train_lr": 1}) | ONE_CELL)
    assert "already the column of a setting" in clash.trials.error[0]
    assert list(run_here(store, spec(lambda train_size: math.nan) | ONE_CELL).trials.status) == ["diverged"]


@pytest.mark.parametrize(
    ("train", "maximize", "warning"),
    [
        (lambda train_size, seed: 1 - 1 / train_size, [], "test_loss rises with data"),
        (lambda train_size, seed: -1 / train_size, [], "test_loss is below 0"),
        (lambda train_size, seed: {"test_r2": 0.5}, ["r_2"], "did you mean 'r2'"),
        (lambda seed: 0.5, [], "names neither train_size nor train"),
    ],
)
def test_what_is_probably_a_mistake_gets_a_warning(train, maximize, warning, store):
    given = spec(train)
    given["model"]["maximize"] = maximize
    sweep = run_here(store, given)
    assert warning in " ".join(sweep.status.warnings)


@pytest.mark.parametrize("score", [0.0, -3.0, 1e40, 1e-40])
@pytest.mark.parametrize("name", ["test_loss", "test_auc"])
def test_any_finite_score_can_be_shown(name, score, store, capsys):
    sweep = run_here(store, spec(lambda train_size, seed: {name: score * (1 + seed)}, seeds=2))
    assert main(["show", sweep.id, "--store", store.uri, "--json", "--at", "5k", "--target", "0.5"]) == 0
    assert json.loads(capsys.readouterr().out)["fits"][0]["metric"] == name
    (curve,) = client_without_ray(store).get(f"/sweeps/{sweep.id}/curves").json()["curves"]
    assert curve["points"][0]["mean"] == pytest.approx(1.5 * score)
    assert sweep.plot().axes


@pytest.mark.parametrize(
    ("function", "options", "reason"),
    [
        (lambda n, seed: 1, {}, "missing a required argument: 'n'"),
        (lambda train: 1, {}, "with a data.source train"),
        (lambda train_size, lr=1: 1, {"l_r": 1}, "did you mean 'lr'"),
        (lambda train_size, seed: 1, {"seed": 1}, "cannot be an option"),
        ("absent", {}, "has no function 'absent'"),
    ],
)
def test_a_call_that_would_fail_is_refused_before_any_trial(function, options, reason, store):
    with pytest.raises(InputError, match=reason):
        plan_of(store, spec(function, model=model(function, **options)))


@pytest.mark.parametrize(
    ("kind", "source", "reason"),
    [
        ("function", "import absent_module\ndef own(train_size): ...", "No module named 'absent_module'"),
        ("function", "own = 3", "cannot be called"),
        ("custom", "own = 3", "cannot be called"),
        ("custom", "def own(settings): ...", "too many positional arguments"),
    ],
)
def test_a_dry_run_loads_the_code(kind, source, reason, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(source)
    named = {"kind": kind, "factory" if kind == "custom" else "function": "mine:own"}
    with pytest.raises(InputError, match=reason):
        estimate_sweep({"model": named, "task": {"kind": "holder"}, "train_sizes": [10]}, store.uri)


def test_a_dry_run_says_that_the_time_is_unknown(store, tmp_path, capsys):
    (path := tmp_path / "spec.json").write_text(json.dumps(spec("power_law")))
    assert main(["run", str(path), "--store", store.uri, "--dry-run", "--train-sizes", "10", "20"]) == 0
    printed = capsys.readouterr().out
    assert ("unknown" in printed, "8, of which 0" in printed) == (True, True)


def test_the_service_runs_only_what_its_operator_lists(store):
    access = Access(confined=True, factories=["tests.models.functions:power_law"])
    assert make_plan(parse_spec(spec("power_law")), store, access).definition.total == 20
    stored_callable = run_here(store, spec(lambda train_size: 1) | ONE_CELL).spec
    in_an_arm = spec("power_law", arms={"a": {}, "b": {"model": model("instant")}})
    on_an_axis = spec("power_law", vary={"model.function": ["os:getpid"]})
    for refused in (spec("instant"), stored_callable, in_an_arm, on_an_axis):
        with pytest.raises(InputError, match="HYT_FACTORIES"):
            make_plan(parse_spec(refused), store, access)


@pytest.mark.parametrize(("resources", "gpus"), [({}, 0), ({"device": "cuda"}, 1), ({"gpus": 0.5}, 0.5)])
def test_it_gets_a_gpu_only_when_it_asks(resources, gpus, store):
    definition = plan_of(store, spec("power_law", resources=resources)).definition
    assert [one.gpus for one in placements(definition, Capacity([{"CPU": 4, "GPU": 2}])).values()] == [gpus]
