"""next_token and masked: what is predicted, that nothing leaks, and that a known entropy is reached and not beaten."""

import math
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from hyt_core import InputError
from hyt_core.models.registry import run_trial
from hyt_core.store import Store
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.splits import tokens_of
from hyt_core.training import reference
from tests.building import build_engine, build_model
from tests.filling import fill, first_task, train_one

MODEL = {"dim": 16, "heads": 2, "head_dim": 4, "hidden": 16}
TRAIN = {"optimizer": "adamw", "lr": 0.03, "weight_decay": 0, "schedule": "linear", "batch_size": 32}
KINDS = ["next_token", "masked"]


def text_spec(path, lines, kind, **data):
    path.write_text("\n".join(lines))
    data = {"source": str(path), "tokenizer": "bytes", "max_length": 16} | data
    return {"data": data, "task": {"kind": kind}, "model": MODEL, "train": TRAIN | {"epochs": 3}}


def chain(count, length=32):
    """Each letter of a–h is followed by the next or by the one after that, so the entropy is ln 2."""
    random = np.random.RandomState(0)
    walks = (random.randint(8, size=(count, 1)) + random.randint(1, 3, (count, length)).cumsum(1)) % 8
    return ["".join("abcdefgh"[letter] for letter in walk) for walk in walks]


def test_long_passages_are_used_whole_and_once_and_split_before_they_are_cut(tmp_path):
    lines = [f"passage {number:03} " + "é" * (number % 20) for number in range(100, 160)]
    task, _, corpus = first_task(text_spec(tmp_path / "a.txt", lines * 2, "next_token"))
    assert bytes(corpus.ids.tolist()).decode() == "".join(line.strip() for line in lines)
    assert not set(corpus.passages[task.train]) & set(corpus.passages[task.test])
    windows = np.flatnonzero(corpus.passages == corpus.passages[-1])
    assert bytes(task.batch(windows).targets[:, 0].tolist()) == lines[-1].encode()[1:]


def test_a_text_on_one_line_is_split_in_sections(tmp_path):
    task, _, corpus = first_task(text_spec(tmp_path / "a.txt", chain(1, 16 * 100), "next_token"))
    assert (len(task.train), len(task.test), "50 consecutive sections" in corpus.report.notes[0]) == (80, 20, True)
    assert not set(task.train // 2) & set(task.test // 2)


def test_the_vocabulary_and_the_baseline_come_from_training_alone(tmp_path):
    (tmp_path / "test.txt").write_text("zzzzzzzzzzzzzzab\n")
    lines = ["aaaab", "aaabc", "abbcd"]
    spec = text_spec(tmp_path / "a.txt", lines, "next_token", vocabulary=4, test_source=str(tmp_path / "test.txt"))
    task, *_ = first_task(spec)
    assert (bytes(task.kept_ids.tolist()), task.vocab_size) == (b"abc", 4)
    assert task.padded(task.test)[0].tolist() == [[3] * 14 + [0, 1]]
    counts, scores = Counter("".join(line[1:] for line in lines)), train_one(spec).scores
    expected = -(13 * math.log(counts["d"] / 12) + math.log(counts["a"] / 12) + math.log(counts["b"] / 12)) / 15
    assert (scores["baseline_loss"], scores["baseline_error"]) == pytest.approx((expected, 14 / 15))


@pytest.mark.parametrize("curvature", [0, 1])
def test_next_token_reaches_a_known_entropy_and_does_not_beat_it(curvature, tmp_path):
    result = train_one(text_spec(tmp_path / "a.txt", chain(500), "next_token") | {"curvatures": [curvature]})
    assert result.scores["baseline_loss"] == pytest.approx(math.log(8), abs=0.01)
    assert math.log(2) - 0.005 < result.scores["test_loss"] < math.log(2) + 0.05
    assert (result.scores["test_error"], result.scores["test_rmse"]) == pytest.approx((0.5, 0.5**0.5), abs=0.03)


def test_masked_learns_from_the_other_tokens(tmp_path):
    lines = [letter * length for letter in "abcdefgh" for length in range(8, 17)]
    scores = train_one(text_spec(tmp_path / "a.txt", lines, "masked") | {"train": TRAIN | {"steps": 100}}).scores
    assert (scores["test_error"], scores["baseline_error"] > 0.7) == (0, True)


@pytest.mark.parametrize("kind", KINDS)
def test_no_model_beats_the_entropy_of_independent_tokens(kind):
    data = {"source": "synthetic", "vocabulary": 16, "test_fraction": 0.05}
    spec = {
        "data": data,
        "task": {"kind": kind},
        "model": MODEL,
        "train": TRAIN | {"epochs": 2},
        "token_counts": ["40k"],
    }
    task, cell, corpus = first_task(spec)
    zipf = 1 / np.arange(1, 4001) / (1 / np.arange(1, 4001)).sum()
    truth = np.append(zipf[task.kept_ids], 1 - zipf[task.kept_ids].sum())
    best = -np.log(truth[task.batch(task.test).targets]).mean()
    assert best - 0.003 < run_trial(cell, corpus).scores["test_loss"] < best + 0.03


def test_masks_hide_15_percent_and_are_fixed_for_testing_and_fresh_for_training():
    task, cell, corpus = first_task({"data": {"source": "synthetic"}, "task": {"kind": "masked"}})
    other_seed, rows = build_task(cell.settings, corpus, 1000, 1), task.test
    batch, tokens = task.batch(rows), task.inputs[tokens_of(rows, task.offsets)]
    assert batch.scored.mean() == pytest.approx(0.15, abs=0.002)
    assert (batch.inputs[batch.mask] == np.where(batch.scored, 4000, tokens)).all()
    assert (batch.targets[:, 0] == tokens[batch.scored]).all()
    assert (other_seed.batch(rows[:9]).scored == batch.scored[: task.count_tokens(rows[:9])]).all()
    masks = [batch.scored, task.batch(rows, 1).scored, task.batch(rows, 2).scored, other_seed.batch(rows, 1).scored]
    assert {mask.sum() for mask in masks} == {task.count_targets(rows)}
    assert np.abs(np.corrcoef(masks) - np.eye(4)).max() < 0.02


@pytest.mark.parametrize("model", [{}, {"norm": "layer", "depth": 2, "positions": "learned", "learn_curvature": True}])
def test_hyt_sees_neither_later_tokens_nor_padding(model):
    spec = {"data": {"source": "synthetic"}, "task": {"kind": "next_token"}, "model": MODEL | model, "curvatures": [1]}
    task, cell, _ = first_task(spec)
    body, ids = build_model(cell, task).body, torch.arange(12)[None]
    assert torch.allclose(body(ids)[:, :5], body(ids[:, :5]), atol=1e-6)


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


def test_logits_are_taken_in_chunks_with_the_gradient_of_the_whole(monkeypatch):
    task, cell, _ = first_task({"data": {"source": "synthetic"}, "task": {"kind": "next_token"}, "model": MODEL})
    monkeypatch.setitem(reference._OUTPUTS_AT_ONCE, "cpu", 50 * 4000)
    whole, chunked, rows = build_model(cell, task), build_model(cell, task), task.train[:32]
    inputs, mask, scored, targets = map(torch.from_numpy, task.batch(rows))
    loss = torch.nn.functional.cross_entropy(whole(inputs, mask)[scored], targets[:, 0].long())
    loss.backward()
    engine = build_engine("reference", chunked, task, cell.settings)
    with LargestTensor() as largest:
        evaluated, trained = engine.evaluate(rows)["loss"], engine.train([rows])[0]
    assert (evaluated, trained) == pytest.approx((loss.item() * len(targets),) * 2)
    assert largest.size == 50 * 4000
    for ours, theirs in zip(chunked.parameters(), whole.parameters(), strict=True):
        assert torch.allclose(ours.grad, theirs.grad, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_kept_model_gives_probabilities_of_named_tokens(kind, tmp_path):
    spec = text_spec(tmp_path / "a.txt", chain(300), kind, vocabulary=100)
    spec |= {"train": TRAIN | {"epochs": 2, "keep_weights": True}, "curvatures": [0], "token_counts": "all", "seeds": 1}
    sweep = fill(Store(tmp_path / "store"), spec, run_trial)
    model = sweep.load_model(sweep.trials.trial_id[0])
    first, second = model.predict(["acd", "ac?"])
    assert (sorted(model.labels), first.shape) == (["<unknown>", *"abcdefgh"], (3, 9))
    assert first.sum(1) == pytest.approx(1)
    if kind == "next_token":
        assert {model.labels[i] for i in first[2].argsort()[-2:]} == {"e", "f"}
    else:
        assert first[2] == pytest.approx(second[2])  # a token's prediction does not depend on the token


def test_noise_on_classes_and_passages_of_one_token_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"task\.noise: .* classes"):
        first_task({"data": {"source": "synthetic"}, "task": {"kind": "masked", "noise": 0.1}})
    with pytest.raises(InputError, match="every passage is a single token"):
        first_task(text_spec(tmp_path / "a.txt", "abcdef", "next_token"))
