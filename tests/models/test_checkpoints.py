"""A trial that goes on from any checkpoint ends as it would have, bit for bit, on every engine."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

from hyt_core.models.hyt import cohorts
from hyt_core.models.kind import Runtime
from hyt_core.settings.trial import with_values
from hyt_core.sweep.cluster.attempt import attempt
from hyt_core.training import checkpoints
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.monitor import Monitor
from tests.models.kinds import KINDS, planned, small_spec

pytestmark = pytest.mark.usefixtures("small_test_sets", "listed")

EARLY_STOPPING = {"train.patience": 1, "train.epochs": 3, "train.keep_weights": True}
DROPOUT = {"model.options": {"dropout": 0.3}}


class EveryFewSteps(Monitor):
    def took(self, steps, seconds):
        self.steps_at_once = 2


def without_times(results):
    return [replace(result, train_seconds=None, trial_seconds=None) for result in results]


def run(cells, corpus, runtime, resume=None, monitor=Monitor):
    """Return the results and the checkpoints."""
    sent = []
    results = attempt(cells, corpus, replace(runtime, monitor=monitor(sent.append, 0, resume))).results
    return without_times(results), [one for one in sent if isinstance(one, Checkpoint)]


def some_of(taken):
    return taken[:2] + taken[len(taken) // 2 :][:1] + taken[-2:]


@pytest.mark.parametrize(
    ("kind", "task", "changes"),
    [
        ("hyt", "next_token", {"train.engine": "compiled", "train.schedule": "cosine", "model.learn_curvature": True}),
        ("hyt", "masked", {"train.engine": "compiled"} | EARLY_STOPPING),
        ("hyt", "classify", {"train.engine": "reference", "train.steps": 11}),
        ("hyt", "denoise", {"train.lr": 1e30}),
        ("lorentz", "masked", {"model.learn_curvature": True}),
        ("transformer", "regress", EARLY_STOPPING),
        ("embedding", "links", {"train.batch_size": 40}),
        ("embedding", "distance", {"train.batch_size": 40, "model.node_bias": True}),
        ("custom", "regress", DROPOUT),
        ("finetune", "classify", {}),
    ],
)
def test_a_resumed_trial_ends_as_an_undisturbed_one(kind, task, changes, tasks):
    _, cells, corpus, runtime = planned(small_spec(kind, tasks[task], {"train.batch_size": 5} | changes))
    undisturbed = without_times(attempt(cells, corpus, runtime).results)
    watched, taken = run(cells, corpus, runtime, monitor=EveryFewSteps)
    assert (watched, undisturbed[0].status != "failed") == (undisturbed, True)
    for checkpoint in some_of(taken):
        resumed, later = run(cells, corpus, runtime, checkpoint)
        assert resumed == undisturbed
        assert all(one.is_past(checkpoint) for one in later)


@pytest.mark.parametrize("fit_at_once", [6, 4])
@pytest.mark.parametrize("task", ["classify", "masked"])
def test_a_resumed_cohort_ends_as_an_undisturbed_one(task, fit_at_once, tasks, monkeypatch):
    monkeypatch.setattr(cohorts, "members_that_fit", lambda *_: fit_at_once)
    changes = {"train.engine": "cohort", "train.batch_size": 6} | EARLY_STOPPING
    _, cells, corpus, runtime = planned(small_spec("hyt", tasks[task], changes, seeds=3, curvatures=[0, 1]))
    cells[1] = replace(cells[1], settings=with_values(cells[1].settings, {"train.lr": 1e30}))
    undisturbed = without_times(attempt(cells, corpus, runtime).results)
    watched, taken = run(cells, corpus, runtime, monitor=EveryFewSteps)
    assert (watched, [one.status for one in watched].count("ok")) == (undisturbed, 5)
    monkeypatch.setattr(cohorts, "members_that_fit", lambda *_: 1 if fit_at_once == 6 else 4)  # as on another card
    for checkpoint in some_of(taken)[1::2]:
        assert run(cells, corpus, runtime, checkpoint)[0] == undisturbed


@pytest.mark.parametrize("saves", ["before", "after", "rarely"])
def test_a_function_goes_on_from_its_folder_with_its_history(saves):
    model = {"kind": "function", "function": "tests.models.functions:in_steps", "options": {"saves": saves}}
    _, cells, corpus, runtime = planned({"model": model, "train_sizes": [12], "seeds": 1})
    undisturbed, taken = run(cells, corpus, runtime)
    assert [epoch.step for epoch in undisturbed[0].history] == list(range(1, 13))
    for checkpoint in some_of(taken):
        resumed, later = run(cells, corpus, runtime, checkpoint)
        assert resumed == undisturbed
        assert len(later) <= 12 - checkpoint.step + 4


def test_a_short_trial_sends_nothing_and_a_long_one_its_position(tasks, monkeypatch):
    _, cells, corpus, runtime = planned(small_spec("hyt", tasks["classify"], {"train.batch_size": 5}))
    attempt(cells, corpus, runtime)
    sent = []
    (result,) = attempt(cells, corpus, replace(runtime, monitor=EveryFewSteps(sent.append, 300))).results
    assert sent == []
    monkeypatch.setattr("hyt_core.training.monitor._POSITION_SECONDS", 0)
    attempt(cells, corpus, replace(runtime, monitor=EveryFewSteps(sent.append, 300)))
    early, last = sent[1][0], sent[-1][0]
    assert (early.step, early.steps, list(early.scores), early.seconds_left >= 0) == (
        3,
        result.steps,
        ["train_loss"],
        True,
    )
    assert (last.step, last.seconds_left, last.scores) == (result.steps, 0, result.history[-1].scores)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a checkpoint ran code",)


def test_a_checkpoint_that_cannot_be_used_is_dropped_with_a_note_and_runs_no_code(tasks):
    def trial(**changes):
        return planned(small_spec("hyt", tasks["regress"], changes))[1:]

    np.save(pickled := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    (expected,), (sound, *_, last) = run(*trial())
    unusable = {
        "it cannot be read": [replace(sound, content=one) for one in (pickled.getvalue(), pickle.dumps(Trap()), b"")],
        "it is of the reference engine": run(*trial(**{"train.engine": "reference"}))[1][:1],
        "it does not fit the model": run(*trial(**{"model.hidden": 9}))[1][:1],
    }
    for why, found in unusable.items():
        for checkpoint in found:
            (result,), later = run(*trial(), checkpoint)
            assert (replace(result, note=None), why in result.note, later[0].is_past(last)) == (expected, True, True)


def test_weights_that_are_asked_for_only_after_a_checkpoint_are_still_kept(tasks):
    changes = {"train.patience": 2, "train.epochs": 3}
    last = run(*planned(small_spec("hyt", tasks["regress"], changes))[1:])[1][-1]
    (result,), _ = run(*planned(small_spec("hyt", tasks["regress"], changes | {"train.keep_weights": True}))[1:], last)
    assert result.weights


def test_a_state_past_the_limit_is_told_of_and_the_trial_goes_on(tasks, monkeypatch):
    monkeypatch.setattr(checkpoints, "MAX_BYTES", 100)
    (result,), taken = run(*planned(small_spec("hyt", tasks["regress"]))[1:])
    assert (result.status, taken, "could not take a checkpoint" in result.note) == ("ok", [], True)


def test_a_function_s_files_cannot_be_laid_outside_its_folder(tmp_path):
    model = {"kind": "function", "function": "tests.models.functions:in_steps"}
    _, *trial = planned({"model": model, "train_sizes": [3], "seeds": 1})
    sound = run(*trial)[1][0]
    state = checkpoints.decode_state(sound.content)
    state["trial"]["files"] = {str(tmp_path / "outside"): b"x"}
    (result,), _ = run(*trial, replace(sound, content=checkpoints.encode_state(state)))
    assert ("was dropped" in result.note, list(tmp_path.iterdir())) == (True, [])


def test_every_kind_with_epochs_is_covered_above():
    stepped = {name for name, kind in KINDS.items() if kind.has_epochs}
    assert stepped == {"hyt", "lorentz", "transformer", "embedding", "custom", "finetune", "function"}


def test_a_trial_has_no_tf32_in_cudnn(tasks, monkeypatch):
    seen = []
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setattr(Monitor, "took", lambda *_: seen.append(torch.backends.cudnn.allow_tf32))
    _, cells, corpus, _ = planned(small_spec("hyt", tasks["regress"]))
    attempt(cells, corpus, Runtime())
    assert set(seen) == {False}
