"""`ngrams` and the linear heads, against scikit-learn, HypLL and a plain Kneser-Ney model."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypll.manifolds.poincare_ball.math.diffgeom import expmap0
from hypll.manifolds.poincare_ball.math.linalg import poincare_hyperplane_dists
from scipy import sparse
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline, make_union

from hyt_core import InputError
from hyt_core.models.registry import model_kind, run_trial
from hyt_core.models.text import ball, kneser_ney
from hyt_core.models.text.heads import fit_head
from hyt_core.models.text.kept import pack, unpack
from hyt_core.models.text.logistic import fit_logistic
from hyt_core.store import Store
from hyt_core.tasks.confusions import macro_f1
from hyt_core.tasks.splits import tokens_of
from tests.filling import first_task, run_here
from tests.models.labelled import write_labelled

NGRAMS = {"kind": "ngrams"}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return write_labelled(tmp_path_factory.mktemp("labelled") / "rows.csv")


def by_examples(source, size, **more):
    return {"data": {"source": source}, "model": NGRAMS, "token_counts": None, "train_sizes": [size]} | more


def by_hand(head):
    words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    return make_pipeline(make_union(words, letters), head)


def test_ngrams_scores_as_scikit_learn_does_on_the_same_rows(labelled, tmp_path):
    spec = by_examples(labelled, 80, task={"kind": "classify"}, train={"keep_weights": True}, seeds=1)
    task, _, _ = first_task(spec)
    sweep = run_here(Store(tmp_path), spec)
    result = sweep.trials.iloc[0]
    table = pd.read_csv(labelled)
    train, test = table.iloc[task.train], table.iloc[task.test]
    model = by_hand(LogisticRegression(C=20, solver="newton-cg", tol=1e-8)).fit(train.text, train.label)
    probabilities = np.array(sweep.load_model(result.trial_id).predict(list(test.text)))
    assert probabilities == pytest.approx(model.predict_proba(test.text), abs=2e-3)  # the solver's tolerance

    predicted = model.classes_[probabilities.argmax(1)]  # ours, since two classes may tie within that tolerance
    assert 0.05 < result.test_error == pytest.approx(1 - metrics.accuracy_score(test.label, predicted))
    assert result.test_macro_f1 == pytest.approx(metrics.f1_score(test.label, predicted, average="macro"))
    assert result.test_loss == pytest.approx(metrics.log_loss(test.label, model.predict_proba(test.text)), 0.01)

    recalls = dict(zip(model.classes_, metrics.recall_score(test.label, predicted, average=None), strict=True))
    worst = json.loads(result.worst_classes)
    assert [one["error"] for one in worst] == pytest.approx(sorted(1 - r for r in recalls.values() if r < 1)[::-1])
    for one in worst:
        taken_for = Counter(predicted[(test.label == one["label"]) & (predicted != one["label"])])
        assert taken_for[one["mistaken_for"]] == one["mistaken_rows"] == max(taken_for.values())


@pytest.mark.parametrize("strength", [1e-3, 0.05, 10])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_logistic_regression_finds_the_minimum_that_scikit_learn_does(layout, classes, strength):
    chance = np.random.RandomState(0)
    labels = np.arange(200) % classes
    features = (chance.normal(size=(200, 8)) + 2 + labels[:, None] / 2) * (chance.rand(200, 8) < 0.5)
    features[0] = features[:, 0] = 0
    exact = LogisticRegression(C=1 / strength, solver="newton-cg", tol=1e-12).fit(features, labels)
    weight, bias, has_converged = fit_logistic(layout(features), labels, strength)
    assert has_converged
    assert weight == pytest.approx(exact.coef_, abs=1e-3)
    assert bias == pytest.approx(exact.intercept_, abs=1e-3)


def test_its_regression_is_scikit_learn_s_ridge(labelled):
    task, cell, corpus = first_task(by_examples(labelled, 80, task={"kind": "regress"}))
    table = pd.read_csv(labelled)
    train, test = table.iloc[task.train], table.iloc[task.test]
    predicted = by_hand(Ridge()).fit(train.text, train.score).predict(test.text)
    expected = metrics.root_mean_squared_error(test.score, predicted)
    assert run_trial(cell, corpus).scores["test_rmse"] == pytest.approx(expected, 1e-3)


def test_no_held_out_text_has_a_say_in_its_vocabulary_or_its_weights(labelled, tmp_path):
    def weights(test_text):
        (tmp_path / "test.csv").write_text(f"text,label\n{test_text},card\n")
        data = {"source": labelled, "test_source": str(tmp_path / "test.csv")}
        spec = by_examples(labelled, 60, data=data, task={"kind": "classify"}, train={"keep_weights": True})
        return run_trial(*first_task(spec)[1:]).weights

    assert weights("quite unheard of words") == weights("card card card")


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_a_class_that_training_lacks_is_never_predicted_and_costs_a_finite_loss(size, labelled, tmp_path):
    spec = by_examples(labelled, size, task={"kind": "classify"}, train={"keep_weights": True}, seeds=1)
    sweep = run_here(Store(tmp_path), spec)
    model = sweep.load_model(sweep.trials.trial_id[0])
    table = pd.read_csv(labelled)
    task = first_task(spec)[0]
    probabilities = model.predict(table.text[task.test].tolist())
    predicted = np.array(model.labels)[probabilities.argmax(1)]
    assert set(predicted) <= set(table.label[task.train])
    assert sweep.trials.test_accuracy[0] == pytest.approx(np.mean(predicted == table.label[task.test]))
    expected = metrics.log_loss(table.label[task.test], probabilities[:, np.argsort(model.labels)])
    assert sweep.trials.test_loss[0] == pytest.approx(expected, 1e-4)
    assert model.predict([]).shape == (0, 5)
    with pytest.raises(InputError, match="must be a text"):
        model.predict([[1, 2]])


def test_kept_arrays_come_back_as_they_were_whatever_their_strides(labelled):
    table = np.arange(12.0).reshape(3, 4)
    arrays = {"column": table[:, -1], "transposed": table.T, "scalar": np.array(2.0)}
    found, _ = unpack(pack(arrays, first_task(by_examples(labelled, 10))[0]))
    assert {name: array.tolist() for name, array in found.items()} == {
        name: array.tolist() for name, array in arrays.items()
    }


def test_macro_f1_is_scikit_learn_s_where_classes_are_missing_on_either_side():
    chance = np.random.RandomState(0)
    for _ in range(50):
        true, predicted = chance.randint(chance.randint(1, 9), size=(2, 12)) * 2
        assert macro_f1(true, predicted) == pytest.approx(metrics.f1_score(true, predicted, average="macro"))


@pytest.mark.parametrize("engine", ["reference", "compiled", "cohort"])
def test_hyt_reports_macro_f1_and_its_worst_classes_on_every_engine(engine, labelled, tokenizer, tmp_path):
    train = {"epochs": 3, "lr": 0.03, "engine": engine, "keep_weights": True}
    spec = by_examples(labelled, 80, model={"dim": 8}, task={"kind": "classify"}, train=train, seeds=1, curvatures=[1])
    spec["data"]["tokenizer"] = tokenizer
    sweep = run_here(Store(tmp_path), spec)
    test = pd.read_csv(labelled).iloc[first_task(spec)[0].test]
    model = sweep.load_model(sweep.trials.trial_id[0])
    predicted = np.array(model.labels)[model.predict(test.text.tolist()).argmax(1)]
    assert sweep.trials.test_macro_f1[0] == pytest.approx(metrics.f1_score(test.label, predicted, average="macro"))
    assert sweep.worst_classes().wrong.sum() == (predicted != test.label).sum()


# The ball


@pytest.mark.parametrize("c", [0.01, 1, 4])
def test_the_ball_s_scores_are_hypll_s(c):
    chance = torch.Generator().manual_seed(0)
    u, weight = (torch.randn(rows, 6, generator=chance, dtype=torch.float64) / 3 for rows in (20, 4))
    bias = torch.randn(4, generator=chance, dtype=torch.float64) / 3
    curvature = torch.tensor(c, dtype=torch.float64)
    theirs = poincare_hyperplane_dists(expmap0(u, curvature), weight.T / 4, -bias / weight.norm(dim=1), curvature)
    torch.testing.assert_close(ball.plane_scores(u, weight, bias, c), theirs, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("kind", "classes"), [("classify", 5), ("classify", 2), ("regress", 0)])
def test_the_ball_s_head_tends_to_the_flat_one_and_minimises_the_same_objective(kind, classes, labelled):
    task = first_task(by_examples(labelled, 80, task={"kind": kind}))[0]
    if classes:
        task = replace(task, train=task.train[task.targets.values(task.train)[:, 0] < classes])
    targets = task.targets.values(task.train)[:, 0]
    features = np.random.RandomState(0).normal(size=(len(targets), 6)) / 3
    features[:, 0] += targets / 4
    flat, nearly, curved = (fit_head(features, task, 0.3, c) for c in (0, 1e-9, 1))
    assert nearly.outputs(features) == pytest.approx(flat.outputs(features), abs=5e-3)

    # From a cold start too, or this would show only that it leaves the flat head alone.
    cold = ball.fit_planes(
        features, targets.astype(int if classes else float), flat.weight * 0 + 0.01, flat.bias * 0, 0.3, 1e-9
    )
    assert cold[0] == pytest.approx(flat.weight, abs=0.03)

    def objective(head):
        outputs = replace(head, curvature=1).outputs(features)
        loss = ((outputs[:, 0] - targets) ** 2).sum() / 2
        if classes:
            logits = torch.tensor(outputs[:, head.seen])
            loss = torch.nn.functional.cross_entropy(logits, torch.tensor(targets).long(), reduction="sum").item()
        return loss + 0.3 / 2 * (head.weight**2).sum()

    assert curved.has_converged
    assert objective(curved) < objective(flat) - 0.01


# Kneser-Ney


def plain_kneser_ney(windows, order, vocabulary):
    """Chen and Goodman's interpolated model with three discounts, on dictionaries."""
    grams = [
        tuple(padded[i - order : i])
        for w in windows
        for padded in [[-1] * order + w]
        for i in range(order + 2, len(padded) + 1)
    ]
    counts = {order: Counter(grams)}
    for n in range(order - 1, 0, -1):
        counts[n] = Counter(gram[1:] for gram in counts[n + 1])
    discounts, followers = {}, defaultdict(dict)
    for n, found in counts.items():
        having = Counter(found.values())
        y = having[1] / max(having[1] + 2 * having[2], 1)
        estimates = [
            k - (k + 1) * y * having[k + 1] / having[k] if having[k] and having[k + 1] else 0 for k in (1, 2, 3)
        ]
        discounts[n] = estimates if min(estimates) > 0 else [0.5, 1, 1.5]
        for gram, count in found.items():
            followers[gram[:-1]][gram[-1]] = count

    def probability(context, token):
        lower = probability(context[1:], token) if context else 1 / vocabulary
        seen = followers.get(context)
        if not seen:
            return lower
        taken = {word: discounts[len(context) + 1][min(count, 3) - 1] for word, count in seen.items()}
        return (seen.get(token, 0) - taken.get(token, 0) + sum(taken.values()) * lower) / sum(seen.values())

    return lambda window: np.array(
        [
            [probability(tuple(([-1] * order + window[:end])[end + 1 :]), token) for token in range(vocabulary)]
            for end in range(1, len(window) + 1)
        ]
    )


@pytest.mark.parametrize("order", [1, 2, 4])
def test_kneser_ney_agrees_with_a_plain_implementation_and_with_its_own_kept_model(order, tokenizer, tmp_path):
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijkl", k=chance.randint(1, 4))) for _ in range(60)]
    lines = (" ".join(chance.choices(words, range(60), k=chance.randint(2, 9))) for _ in range(200))
    (tmp_path / "lines.txt").write_text("\n".join(lines))
    data = {"source": str(tmp_path / "lines.txt"), "tokenizer": tokenizer, "max_length": 64}
    spec = {"data": data, "model": NGRAMS | {"order": order}, "train": {"keep_weights": True}}
    task, cell, corpus = first_task(spec)
    result = run_trial(cell, corpus)

    def windows(rows):
        return [task.inputs[tokens_of(np.array([row]), task.offsets)].tolist() for row in rows]

    expected = plain_kneser_ney(windows(task.train), order, task.outputs)
    tested = [window for window in windows(task.test) if len(window) > 1]
    distributions = np.concatenate([expected(window)[:-1] for window in tested])
    targets = np.concatenate([window[1:] for window in tested])
    likelihoods = distributions[np.arange(len(targets)), targets]
    assert distributions.sum(1) == pytest.approx(1)
    assert result.scores["test_loss"] == pytest.approx(-np.log(likelihoods).mean())
    assert result.scores["test_rmse"] ** 2 == pytest.approx(((distributions**2).sum(1) - 2 * likelihoods + 1).mean())
    assert result.scores["test_error"] == pytest.approx(np.mean(distributions.argmax(1) != targets), abs=0.01)

    model = model_kind(cell.settings).load(result.weights, cell, None, lambda: corpus)
    assert isinstance(model, kneser_ney.NgramModel)
    assert model.predict(tested[:1])[0] == pytest.approx(expected(tested[0]), rel=1e-5)
    assert model.predict(["ab c"])[0].shape == (3, len(model.labels))
