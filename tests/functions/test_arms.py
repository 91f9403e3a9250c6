"""Arms: whole methods, on the same rows, any two of which can be compared."""

import json

import pytest

from hyt_core import InputError
from hyt_core.sweep.planning.grid import trials_of
from hyt_service.cli import main
from tests.filling import SPEC, fill, plan_of, run_here
from tests.functions.specs import SIZES, model
from tests.support import client_without_ray

SPEEDS = {"slow": 1, "fast": 3, "faster": 6}
ARMS = {name: {"model": model("power_law", speed=speed)} for name, speed in SPEEDS.items()}
GRID = {"train_sizes": SIZES, "seeds": 5}
HOLDER = {"task": {"kind": "holder"}, "token_counts": [100], "seeds": 2}


def trial_ids(store, spec):
    return {trial.id for trial in trials_of(plan_of(store, spec).definition)}


def test_known_multipliers_are_recovered_against_the_first_arm_or_any_other(store):
    sweep = run_here(store, GRID | {"arms": ARMS})
    found = sweep.compare()
    assert list(found.label) == ["fast against slow", "faster against slow"]
    assert list(found.data_multiplier_estimate) == pytest.approx([3, 6], rel=0.03)
    assert list(sweep.compare(reference="fast").data_multiplier_estimate) == pytest.approx([1 / 3, 2], rel=0.03)
    assert (list(sweep.fits.arm), set(sweep.trials.arm)) == (list(SPEEDS), set(SPEEDS))
    with pytest.raises(InputError, match="reference: 'fats' is no curve's label; did you mean 'fast'"):
        sweep.compare(reference="fats")


def test_a_flat_baseline_trains_once_and_is_compared_with_every_curvature_and_width(store):
    curved = {"curvatures": [0.1, 1], "vary": {"model.dim": [4, 8]}}
    sweep = fill(store, SPEC | {"arms": {"flat": {"model": {"kind": "kst"}}, "hyt": curved}})
    assert sweep.trials.arm.value_counts().to_dict() == {"flat": 15, "hyt": 60}
    assert list(sweep.compare().label) == [
        f"hyt, model.dim = {d}, c = {c} against flat" for d in (4, 8) for c in (0.1, 1)
    ]
    assert list(sweep.compare("model.dim").label) == [
        f"hyt, model.dim = 8, c = {c} against model.dim = 4" for c in (0.1, 1)
    ]
    assert list(sweep.compare(reference="hyt, model.dim = 8, c = 1").value)[:2] == [
        "flat",
        "hyt, model.dim = 4, c = 0.1",
    ]
    assert list(sweep.fits.model_dim.fillna(0)) == [0, 4, 4, 8, 8]
    assert "The method flat was the Kolmogorov-Arnold transformer." in sweep.methods()
    assert "with curvatures {0.1, 1} and model.dim {4, 8}." in sweep.methods()


def test_arms_are_compared_on_the_same_task_only(store):
    arms = {"flat": {"curvatures": [0]}, "curved": {"curvatures": [1]}}
    found = fill(store, SPEC | {"arms": arms, "vary": {"task.noise": [0.1, 0.2]}}).compare()
    assert list(found.reference_label) == ["flat, task.noise = 0.1, c = 0", "flat, task.noise = 0.2, c = 0"]


def test_an_arm_s_trials_are_those_of_a_sweep_without_arms_at_equal_validation(store):
    plain, tuned = {"model": {"dim": 4}, "curvatures": [1]}, {"curvatures": [0], "tune": {"train.lr": [0.1, 0.2]}}
    assert trial_ids(store, HOLDER | {"arms": {"plain": plain}}) == trial_ids(store, HOLDER | plain)
    both = trial_ids(store, HOLDER | {"arms": {"plain": plain, "tuned": tuned}})
    assert both == trial_ids(store, HOLDER | plain | {"train": {"validate": True}}) | trial_ids(store, HOLDER | tuned)
    assert both.isdisjoint(trial_ids(store, HOLDER | plain))


def test_their_order_is_part_of_the_id_and_a_stored_spec_is_the_same_sweep(store):
    first = run_here(store, GRID | {"arms": ARMS})
    again = run_here(store, GRID | {"arms": dict(reversed(ARMS.items()))})
    assert (again.id != first.id, again.status.trials.reused) == (True, 75)
    assert set(again.compare().reference) == {"faster"}
    draft = client_without_ray(store).get(f"/page/sweeps/{again.id}/draft").json()
    assert {plan_of(store, given).definition.id for given in (again.spec, draft)} == {again.id}


def test_two_arms_with_the_same_trials_both_have_their_curve(store):
    sweep = run_here(store, GRID | {"arms": {"one": ARMS["slow"], "twin": ARMS["slow"]}})
    assert (len(sweep.trials), sweep.trials.trial_id.nunique(), sweep.compare().rmse_estimate[0]) == (50, 25, 0)


def test_an_arm_changes_single_settings_and_replaces_axes(store):
    arms = {"a": {}, "b": {"train": {"lr": 0.5}, "tune": {}}, "c": {"tune": {"train.epochs": [1, 2]}}}
    shared = {"train": {"batch_size": 4}, "tune": {"train.lr": [0.1, 0.2]}, "curvatures": [0]}
    variants = plan_of(store, HOLDER | shared | {"arms": arms}).definition.variants
    assert [list(variant.candidates[0]) if variant.candidates else [] for variant in variants] == [
        ["train.lr"],
        [],
        ["train.epochs"],
    ]
    assert [(variant.settings.train.batch_size, variant.settings.train.lr) for variant in variants][1] == (4, 0.5)


@pytest.mark.parametrize(
    ("arms", "reason"),
    [
        (["a"], "arms: must map names"),
        ({"a": {"data": {"source": "x"}}}, r"arms\.a\.data: is shared by all arms"),
        ({"a": {"vary": {"task.noise": [1]}}}, "is shared by all arms"),
        ({"a": {"model": {"dim": 0}}}, r"arms\.a\.model\.dim: must be at least 1"),
        ({"a": {"model": {"kind": "other"}}}, r"arms\.a\.model\.kind"),
        ({"a": {}, "b": {"model": model("power_law") | {"dim": 4}}}, r"arms\.b\.model\.dim: has no effect"),
        ({name: {"train": {"validation_fraction": share}} for name, share in (("a", 0.2), ("b", 0.3))}, "same rows"),
        ({f"arm{n}": {} for n in range(33)}, "the limit is 32"),
    ],
)
def test_a_fault_names_its_arm(arms, reason, store):
    with pytest.raises(InputError, match=reason):
        plan_of(store, HOLDER | {"arms": arms})


def test_the_default_metric_is_one_that_a_function_and_hyt_share(store, tickets, capsys):
    hyt = {"model": {"dim": 4}, "train": {"epochs": 1, "engine": "reference"}, "curvatures": [0]}
    mine = {
        "model": {"kind": "function", "function": "examples.own_training.tfidf:train"},
        "tune": {"model.options.C": [1, 9]},
    }
    data = {"source": tickets, "tokenizer": "bytes", "unit": "examples_per_class"}
    sweep = run_here(store, {"data": data, "arms": {"hyt": hyt, "tfidf": mine}, "train_sizes": [4, 16, 64], "seeds": 2})
    (found,) = sweep.compare().itertuples()
    means = sweep.trials[sweep.trials.selected].groupby("arm").test_accuracy.mean()
    assert (found.metric, found.rmse_estimate) == ("test_accuracy", pytest.approx(means["tfidf"] - means["hyt"]))
    assert found.notes == ["Only tfidf was tuned, which favours it."]
    assert main(["show", sweep.id, "--store", store.uri, "--json", "--metric", "test_loss"]) == 0
    assert "There is no finite value for tfidf." in json.loads(capsys.readouterr().out)["answer"]


def test_a_score_that_one_arm_maximizes_rises_in_all_and_in_the_table(store, capsys):
    def train(train_size, seed, lr):
        return dict.fromkeys(("test_loglik", "validation_loglik"), -lr * train_size**-0.3)

    arms = {"a": {"model": {"maximize": ["loglik"]}}, "b": {}}
    sweep = run_here(store, GRID | {"model": model(train), "tune": {"model.options.lr": [5, 9]}, "arms": arms})
    assert set(sweep.trials[sweep.trials.selected].model_options_lr) == {5}
    assert main(["fit", sweep.status.results, "--json"]) == 0
    assert [fit["exponent"] for fit in json.loads(capsys.readouterr().out)["fits"]] == pytest.approx(
        list(sweep.fits.exponent)
    )


def test_arms_that_cannot_be_compared_fairly_get_a_warning(store):
    def train(train_size, seed, scale):
        return {"test_accuracy": scale * (1 - train_size**-0.5)}

    scales = {name: {"model": model(train, scale=scale)} for name, scale in (("share", 1), ("percent", 100))}
    assert "percent passes 1, and share does not" in " ".join(run_here(store, GRID | {"arms": scales}).status.warnings)
    widths = {f"d{dim}": {"model": {"dim": dim}} for dim in (4, 8)}
    (notice,) = plan_of(store, GRID | {"data": {"source": "synthetic"}, "arms": widths}).definition.notices
    assert "scored on different targets" in notice


def test_our_own_table_is_fitted_by_arm(store, capsys):
    arms = {name: {"model": model("accuracy", speed=speed)} for name, speed in SPEEDS.items()}
    sweep = run_here(store, GRID | {"arms": arms})
    assert main(["fit", sweep.status.results, "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["unit"], [fit["vary"] for fit in document["fits"]]) == (
        "examples",
        [{"arm": name} for name in arms],
    )
    assert [fit["exponent"] for fit in document["fits"]] == pytest.approx(list(sweep.fits.exponent))
    assert [one["data_multiplier"]["estimate"] for one in document["comparisons"]] == pytest.approx([3, 6], rel=0.03)
