"""tune and data.resplit: winners come from validation alone, and everything downstream uses them."""

import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hyt_core import InputError
from hyt_core.models.registry import run_trial
from hyt_core.store import Store
from hyt_core.sweep.dry_run import estimate
from hyt_core.sweep.planning.grid import trials_of
from hyt_core.sweep.scheduling import lifecycle
from hyt_core.tasks.prepare import build_task
from hyt_core.training.result import Result
from hyt_service.cli import main
from tests.filling import SPEC, by_a_known_law, fill, first_task, plan_of
from tests.models.labelled import write_labelled
from tests.support import client_without_ray

TUNED = SPEC | {"tune": {"train.lr": [0.001, 0.01, 0.1], "train.weight_decay": [0, 0.1]}}
TIMES = ["train_seconds", "trial_seconds"]


def best_rate_follows_c(cell, corpus=None):
    """On validation the best rate is 0.01 at c = 0 and 0.1 at c = 1, with no decay. Losers have better test scores."""
    train, result = cell.settings.train, by_a_known_law(cell)
    regret = abs(math.log10(train.lr) + 2 - cell.curvature) + train.weight_decay
    scores = {"validation_rmse": 1 + regret, "test_rmse": result.scores["test_rmse"] / (1 + regret)}
    return replace(result, scores=result.scores | scores)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    return fill(Store(tmp_path_factory.mktemp("tuned")), TUNED, best_rate_follows_c)


def test_each_cell_reports_the_test_score_of_its_best_on_validation(tuned, tmp_path, capsys):
    trials, untuned = pd.read_parquet(tuned.status.results), fill(Store(tmp_path))
    winners = trials[trials.selected]
    assert (len(trials), len(winners), tuned.status.trials.total, untuned.trials.selected.all()) == (180, 30, 180, True)
    assert set(zip(winners.curvature, winners.train_lr, winners.train_weight_decay, strict=True)) == {
        (0, 0.01, 0),
        (1, 0.1, 0),
    }
    assert list(tuned.fits.exponent) == pytest.approx(list(untuned.fits.exponent))
    assert list(tuned.compare().rmse_estimate) == pytest.approx(list(untuned.compare().rmse_estimate))
    trials.to_csv(tmp_path / "trials.csv")
    for path in (tuned.status.results, tmp_path / "trials.csv"):
        assert main(["fit", str(path), "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert [fit["exponent"] for fit in found["fits"]] == pytest.approx(list(untuned.fits.exponent))
        assert [comparison["tuned"] for comparison in found["comparisons"]] == [True]
    assert ("untuned" in untuned.compare().summary[0], "untuned" in tuned.compare().summary[0]) == (True, False)


def test_winners_are_shown_with_validation_scores_and_an_open_end_is_a_warning(tuned, capsys):
    choices = client_without_ray(tuned._stored.store).get(f"/sweeps/{tuned.id}/tuning").json()["choices"]
    best = {"settings": {"train.lr": 0.1, "train.weight_decay": 0}, "wins": 3, "validation": 1, "diverged": 0}
    assert (len(choices), choices[-1]["candidates"][0], "test" in json.dumps(choices)) == (10, best, False)
    assert (len(tuned.candidates()), tuned.candidates().wins.sum()) == (60, 30)
    (warning,) = tuned.status.warnings
    assert (
        "of c = 1 sit at the end of a tuned range: overall or at the largest t, most have the highest train.lr, 0.1"
        in warning
    )
    assert main(["show", tuned.id, "--store", tuned._stored.store.uri]) == 0
    assert "train.lr = 0.1, train.weight_decay = 0" in capsys.readouterr().out


def test_a_diverged_candidate_loses_and_a_cell_with_one_missing_has_no_winner(tmp_path):
    def train(cell, corpus):
        best = (cell.settings.train.lr, cell.settings.train.weight_decay) == (0.01, 0)
        if cell.tokens == 1000 or (best and cell.tokens == 2000):
            return Result(status="diverged")
        if best and cell.tokens > 4000:
            return Result(status="failed") if cell.tokens == 8000 else None
        return best_rate_follows_c(cell)

    trials = fill(Store(tmp_path), TUNED | {"curvatures": [0], "seeds": 1}, train).trials
    found = trials[trials.selected][["tokens", "status", "candidate"]].to_numpy().tolist()
    assert found == [[1000, "diverged", 0], [2000, "ok", 3], [4000, "ok", 2]]


def reviews(folder, test_scores):
    letters = np.random.RandomState(0).choice(list("abc"), (260, 9))
    frame = pd.DataFrame({"text": map("".join, letters), "score": (letters == "a").mean(1)}).drop_duplicates("text")
    frame[50:].to_csv(folder / "train.csv")
    frame[:50].assign(score=lambda rows: test_scores(rows.score)).to_csv(folder / "test.csv")
    return {
        "data": {"source": str(folder / "train.csv"), "test_source": str(folder / "test.csv"), "tokenizer": "bytes"},
        "task": {"kind": "regress"},
        "model": {"dim": 4},
        "train": {"epochs": 2, "keep_weights": True},
        "tune": {"train.lr": [0.003, 0.03, 0.3], "model.hidden": [2, 4]},
        "curvatures": [0, 1],
        "token_counts": [400, 1600],
        "seeds": 2,
    }


def test_changing_the_test_targets_changes_no_winner(tmp_path):
    honest = fill(Store(tmp_path / "a"), reviews(tmp_path, lambda scores: scores), run_trial).trials
    reversed_ = fill(Store(tmp_path / "b"), reviews(tmp_path, lambda scores: 1 - 3 * scores), run_trial).trials
    assert (list(honest.selected), honest.candidate[honest.selected].nunique() > 1) == (list(reversed_.selected), True)
    by_test = [
        list(trials.groupby(["curvature", "tokens", "seed"]).test_rmse.idxmin()) for trials in (honest, reversed_)
    ]
    assert by_test[0] != by_test[1]


def test_a_resumed_sweep_equals_an_undisturbed_one_and_a_wider_range_reuses_it(tmp_path):
    spec, store, random = reviews(tmp_path, lambda scores: scores), Store(tmp_path / "b"), np.random.RandomState(0)
    whole = fill(Store(tmp_path / "a"), spec, run_trial)
    assert (
        fill(store, spec, lambda *given: run_trial(*given) if random.rand() < 0.7 else None).trials.selected.sum() < 8
    )
    lifecycle.cancel(store, whole.id)
    resumed = fill(store, spec, run_trial)
    assert resumed.trials.drop(columns=TIMES).equals(whole.trials.drop(columns=TIMES))
    assert (resumed.history.equals(whole.history), resumed.fit().to_json() == whole.fit().to_json()) == (True, True)
    assert [
        resumed.load_model(key).module.body.blocks[0].hidden.out_features for key in resumed.trials.trial_id[:4]
    ] == [2, 2, 2, 4]
    wider = estimate(store, plan_of(store, spec | {"tune": spec["tune"] | {"model.hidden": [2, 4, 8]}}), None)
    assert (wider.candidates, wider.cells, wider.reused) == (9, 72, 48)


def test_tuned_trials_are_not_the_untuned_ones():
    untuned = trials_of(plan_of(Store(), SPEC).definition)
    same_rate = trials_of(plan_of(Store(), SPEC | {"tune": {"train.lr": [0.001]}}).definition)
    assert not {trial.id for trial in same_rate} & {trial.id for trial in untuned}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"tune": {"task.noise": [0, 1]}}, "changes the holder task"),
        ({"tune": {"data.max_length": [8, 16]}}, "changes the holder task"),
        ({"tune": {"model.dim": [4, 8]}, "task": {"kind": "teacher"}}, "changes the teacher task"),
        ({"tune": {"train.validation_fraction": [0.1, 0.2]}}, "changes the validation set"),
        ({"tune": {"train.lr": [1, 2]}, "vary": {"train.lr": [1, 2]}}, "also under vary"),
        ({"tune": {"train.epochs": [1, 2]}, "train": {"steps": 5}}, "no effect"),
        ({"tune": {"train.lr": [0]}}, "must be above 0"),
        ({"tune": {"train.rl": [1]}}, "did you mean 'train.lr'"),
        ({"tune": {"train.lr": list(range(1, 201))}, "seeds": 11}, "counting each candidate"),
    ],
)
def test_what_cannot_be_tuned_is_refused(changes, reason):
    with pytest.raises(InputError, match=f"tune.*{reason}"):
        plan_of(Store(), SPEC | changes)


@pytest.mark.parametrize(
    "spec",
    [
        {"data": {"source": "synthetic"}},
        {"data": {"source": "synthetic:tree"}},
        {"task": {"kind": "holder"}, "token_counts": [100]},
    ],
)
@pytest.mark.parametrize("resplit", [False, True])
def test_with_resplit_each_seed_has_a_test_set_of_its_own(spec, resplit):
    spec = spec | {"data": spec.get("data", {}) | {"resplit": resplit}, "train": {"validate": True}, "seeds": 3}
    _, cell, corpus = first_task(spec)
    tasks = [build_task(cell.settings, corpus, cell.tokens, seed) for seed in range(3)]
    for part in ("test", "validation"):
        assert len({task.batch(getattr(task, part)).inputs.tobytes() for task in tasks}) == (3 if resplit else 1)
    for task in tasks:
        rows = np.concatenate([task.train, task.validation, task.test])
        assert (len(set(rows)), cell.tokens - task.count_tokens(task.train) < 40) == (len(rows), True)


@pytest.fixture
def labelled(tmp_path):
    data = {"source": str(write_labelled(tmp_path / "a.csv")), "tokenizer": "bytes"}
    spec = {"data": data, "task": {"kind": "classify"}, "curvatures": [0], "train_sizes": [20], "seeds": 2}
    return spec | {"tune": {"train.lr": [0.001, 0.01, 0.1, 1]}}


def where_loss_and_accuracy_disagree(cell, corpus):
    """The lowest rate has the best loss. The others tie in accuracy, and of them 0.1 has the best loss."""
    loss, error = {0.001: (1.0, 0.4), 0.01: (1.3, 0.25), 0.1: (1.2, 0.25), 1: (1.4, 0.25)}[cell.settings.train.lr]
    scores = {"validation_loss": loss, "validation_error": error, "test_loss": 1.0, "test_error": 0.5}
    return Result(status="ok", scores=scores)


@pytest.mark.parametrize("pilots", [None, 2])
@pytest.mark.parametrize(
    ("tune_by", "rate", "noun"),
    [(None, 0.001, "loss"), ("validation_accuracy", 0.1, "accuracy"), ("validation_error", 0.1, "error rate")],
)
def test_tune_by_ranks_the_candidates_and_the_loss_breaks_its_ties(labelled, tmp_path, pilots, tune_by, rate, noun):
    spec = labelled | {"tune_seeds": pilots, "tune_by": tune_by}
    sweep = fill(Store(tmp_path / "store"), spec, where_loss_and_accuracy_disagree)
    assert list(sweep.trials.query("selected").train_lr) == [rate, rate]
    choices = client_without_ray(sweep._stored.store).get(f"/sweeps/{sweep.id}/tuning").json()["choices"]
    assert [choice["metric"] for choice in choices] == [tune_by or "validation_loss"]
    assert f"the one with the best {noun} on a validation set" in sweep.methods()


def test_tune_by_makes_another_sweep_of_the_same_trials(labelled, tmp_path):
    store = Store(tmp_path / "store")
    usual, by_accuracy = (plan_of(store, labelled | {"tune_by": by}).definition for by in (None, "validation_accuracy"))
    assert usual.id != by_accuracy.id
    assert [trial.id for trial in trials_of(usual)] == [trial.id for trial in trials_of(by_accuracy)]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"tune_by": "test_accuracy"}, "no validation score of the classify task; choose from .*validation_macro_f1"),
        ({"tune_by": "validation_map"}, "no validation score of the classify task"),
        ({"tune_by": "validation_accuracy", "tune": {}}, "has nothing to rank"),
    ],
)
def test_a_tune_by_that_cannot_rank_is_refused(labelled, tmp_path, changes, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        plan_of(Store(tmp_path / "store"), labelled | changes)
    assert refusal.value.field == "tune_by"
