"""The checks that every registered kind of model passes, on every task that it serves."""

import math
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hyt_core import InputError
from hyt_core.settings.trial import with_values
from hyt_core.store import Store
from hyt_core.store.tables import DERIVED_FROM
from hyt_core.tasks.prepare import build_task
from hyt_core.tasks.registry import TASKS, task_kind
from tests.filling import fill
from tests.models.kinds import KINDS, SERVED, WITH_THE_TASK_S_SCORES, planned, simplest_task, small_spec, trained

pytestmark = pytest.mark.usefixtures("listed", "small_test_sets")


@pytest.mark.parametrize(("kind", "task"), SERVED)
def test_a_trial_reports_every_metric_of_its_task_and_repeats_exactly(kind, task, tasks):
    _, cells, corpus, runtime = planned(small_spec(kind, tasks[task], {"train.validate": True}))
    (result,) = trained(cells, corpus, runtime)
    assert (result.status, result.device) == ("ok", "cpu")
    assert result.engine == KINDS[kind].engine(cells[0].settings, "cpu")
    if not KINDS[kind].is_opaque:
        assert set(result.scores) == {metric.name for metric in task_kind(task).metrics()} - DERIVED_FROM.keys()
    assert all(math.isfinite(score) and score >= 0 for score in result.scores.values())
    assert result.history[-1].scores.items() <= result.scores.items()
    assert 0 < result.tokens_used <= 400
    assert 0 <= result.train_seconds <= result.trial_seconds

    sent_to_a_worker = pickle.loads(pickle.dumps(cells))
    assert trained(sent_to_a_worker, corpus, runtime)[0].scores == result.scores
    assert trained([replace(cells[0], seed=1)], corpus, runtime)[0].scores != result.scores


@pytest.mark.parametrize(("kind", "task"), WITH_THE_TASK_S_SCORES)
def test_its_estimates_are_near_what_a_trial_then_has(kind, task, tasks):
    _, cells, corpus, runtime = planned(small_spec(kind, tasks[task]))
    (result,) = trained(cells, corpus, runtime)
    assert KINDS[kind].steps(cells[0], corpus) == pytest.approx(result.steps, abs=2)
    parameters = KINDS[kind].parameters(cells[0].settings, corpus)
    assert parameters is None or parameters == pytest.approx(result.parameters, rel=0.5)
    assert 0 < KINDS[kind].seconds(cells[0], corpus) <= KINDS[kind].seconds(replace(cells[0], tokens=10**6), corpus)


@pytest.mark.parametrize("kind", KINDS)
def test_the_test_targets_have_no_say_in_training(kind, tasks, monkeypatch):
    _, cells, corpus, runtime = planned(small_spec(kind, tasks[simplest_task(kind)]))
    (honest,) = trained(cells, corpus, runtime)
    built = build_task(cells[0].settings, corpus, cells[0].tokens, cells[0].seed)
    built.targets.table[built.test] += 5
    monkeypatch.setattr(task_kind(simplest_task(kind)), "build", lambda *_: built)
    (shifted,) = trained(cells, corpus, runtime)
    assert shifted.scores["train_rmse"] == honest.scores["train_rmse"]
    assert shifted.scores["test_rmse"] > honest.scores["test_rmse"] + 3 * built.unit


@pytest.mark.parametrize("kind", KINDS)
def test_it_has_a_curve_for_each_curvature_or_one_at_zero(kind, tasks):
    definition, *_ = planned(small_spec(kind, tasks[simplest_task(kind)], curvatures=[0.5, 2]))
    warned = any(notice.startswith("curvatures has no effect") for notice in definition.notices)
    expected = ([0.5, 2], False) if KINDS[kind].has_curvature else ([0], True)
    assert (definition.variants[0].curvatures, warned) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_its_stored_spec_is_the_same_sweep_and_it_has_a_methods_paragraph(kind, tasks, tmp_path):
    def train(cell, corpus):
        return trained([cell], corpus, runtime)[0]

    definition, *_, runtime = planned(small_spec(kind, tasks[simplest_task(kind)]))
    sweep = fill(Store(tmp_path), definition.spec, train)
    assert (sweep.id, sweep.state, set(sweep.trials.model_kind)) == (definition.id, "succeeded", {kind})
    assert f"We trained {KINDS[kind].describe(definition.variants[0].settings)}" in sweep.methods()


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.reads("train.keep_weights")])
def test_kept_weights_give_the_trial_s_test_score(kind, tasks):
    task = "distance" if simplest_task(kind) == "distance" else "regress"
    changes = {"train.keep_weights": True, "model.node_bias": task == "distance"}
    _, (cell,), corpus, runtime = planned(small_spec(kind, tasks[task], changes))
    (result,) = trained([cell], corpus, runtime)
    model = KINDS[kind].load(result.weights, cell, runtime.factory_source, lambda: corpus)
    rows = build_task(cell.settings, corpus, cell.tokens, cell.seed).test
    if KINDS[kind].reads_text("regress"):
        inputs = list(zip(corpus.texts("question", rows), corpus.texts("passage", rows), strict=True))
    elif task == "distance":
        inputs = np.array(corpus.names)[corpus.ids.reshape(-1, 2)[rows]].tolist()
    else:
        inputs = [corpus.ids[corpus.offsets[row] : corpus.offsets[row + 1]] for row in rows]
    predicted = model.predict(inputs)
    assert np.sqrt(np.mean((predicted - corpus.targets[rows]) ** 2)) == pytest.approx(result.scores["test_rmse"], 1e-4)


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.tasks])
def test_a_task_that_it_does_not_serve_is_refused(kind, tasks):
    for task in TASKS.all().keys() - KINDS[kind].tasks:
        with pytest.raises(InputError, match=f"task.kind: the {kind} model needs the"):
            planned(small_spec(kind, tasks[task]))


def test_a_kind_that_is_not_registered_trains_nothing(tasks):
    _, (cell,), corpus, runtime = planned(small_spec("hyt", tasks["holder"]))
    with pytest.raises(InputError, match=r"model\.kind: 'other' is not known"):
        trained([replace(cell, settings=with_values(cell.settings, {"model.kind": "other"}))], corpus, runtime)


def test_finding_the_kinds_imports_neither_torch_nor_ray():
    script = "import sys; from hyt_core.models.registry import MODELS; "
    script += "print(*MODELS.all(), {'torch', 'ray'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{' '.join(KINDS)} set()\n"
