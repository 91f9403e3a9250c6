"""A user's own target and model, and the weights that a trial keeps."""

import itertools

import numpy as np
import pandas as pd
import pytest

from hyt_core import InputError
from hyt_core.geometry import distance, expmap0
from hyt_core.models.registry import run_trial
from hyt_core.store import Store
from tests.filling import fill, plan_of, train_one

FACTORY = "examples.layer_norm_transformer:build"
ONE_STEP = {"train": {"steps": 1}, "token_counts": [200]}


@pytest.fixture(scope="module")
def reviews(tmp_path_factory, tokenizer):
    """The price is 100 plus 50 times the share of a's."""
    folder, letters = tmp_path_factory.mktemp("reviews"), np.random.RandomState(0).choice(list("abc"), (700, 9))
    frame = pd.DataFrame({"review": map(" ".join, letters), "price": 100 + 50 * (letters == "a").mean(1)})
    frame.drop_duplicates().to_csv(folder / "reviews.csv")
    spec = {
        "data": {"source": str(folder / "reviews.csv"), "tokenizer": tokenizer, "columns": {"target": "price"}},
        "model": {"dim": 8, "factory": FACTORY},
        "train": {"epochs": 4, "lr": 0.02, "keep_weights": True},
        "curvatures": [0.5],
        "token_counts": "all",
        "seeds": 1,
        "vary": {"model.kind": ["hyt", "custom"]},
    }
    return fill(Store(folder / "store"), spec, run_trial)


def test_hyt_and_a_custom_model_learn_the_user_s_target_on_the_same_split(reviews):
    trials = reviews.trials
    assert (list(trials.engine), set(trials.task_kind)) == (["compiled", "reference"], {"regress"})
    assert trials.baseline_rmse[0] == trials.baseline_rmse[1] == pytest.approx(50 * (2 / 81) ** 0.5, rel=0.2)
    assert (trials.test_rmse < trials.baseline_rmse / 4).all()
    for trial_id in trials.trial_id:
        predicted = reviews.load_model(trial_id).predict(["a b c a b c a b c", "a a a b a c a b c"])
        assert predicted == pytest.approx([100 + 50 * 3 / 9, 100 + 50 * 5 / 9], abs=3)


def test_delta_equals_the_four_point_condition_written_out(reviews):
    model, ids = reviews.load_model(reviews.trials.trial_id[0]), range(2, 9)
    points = expmap0(model.module.body.embedding.weight.detach().double()[ids], 0.5)
    d = distance(points[:, None], points[None], 0.5).reshape(7, 7)
    sums = (
        sorted([d[w, x] + d[y, z], d[w, y] + d[x, z], d[w, z] + d[x, y]])
        for w, x, y, z in itertools.combinations(range(7), 4)
    )
    assert model.delta_hyperbolicity(ids) == pytest.approx(max((c - b).item() / 2 for _, b, c in sums))
    with pytest.raises(InputError, match="no weights"):
        reviews.load_model("0" * 16)


PEEKING = """
from hyt_core.models.hyt import HyT

class Peeking(HyT):
    pass

def build(settings, curvature, *, vocab_size, input_dim, max_length):
    return Peeking(settings, curvature, vocab_size=vocab_size, max_length=max_length)  # and not causal
"""


def test_a_subclass_of_hyt_is_probed_for_looking_ahead_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "peeking.py").write_text(PEEKING)
    model = {"kind": "custom", "factory": "peeking:build", "dim": 8}
    with pytest.raises(InputError, match="needs a causal model"):
        train_one({"data": {"source": "synthetic"}, "task": {"kind": "next_token"}, "model": model} | ONE_STEP)


def test_a_custom_model_is_not_sized_by_hyt_s_formula():
    huge_for_hyt = {"dim": 2048, "hidden": 8192, "depth": 48}
    spec = {"task": {"kind": "holder"}, "token_counts": [100]}
    plan = plan_of(Store(), spec | {"model": huge_for_hyt | {"kind": "custom", "factory": FACTORY}})
    assert plan.definition.total == 20
    with pytest.raises(InputError, match="parameters, and the limit is"):
        plan_of(Store(), spec | {"model": huge_for_hyt})
