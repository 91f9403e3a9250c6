"""Every setting is honoured or refused, by each kind of model, task and engine. A released one may be warned of."""

from pathlib import Path

import pytest

from hyt_core import InputError
from hyt_core.models.registry import model_kind
from hyt_core.settings.trial import declared
from hyt_core.tasks.registry import TASKS
from tests.models.kinds import KINDS, SERVED, own_options, planned, simplest_task, small_spec, trained

pytestmark = pytest.mark.usefixtures("listed", "small_test_sets")

# A value for each setting that must change a trial. Those for reading a file do not fit it, so they must be refused.
OF_THE_TASK = {
    "data.tokenizer": "bytes",
    "data.max_length": 8,
    "data.test_fraction": 0.4,
    "data.split_seed": 1,
    "data.resplit": True,
    "data.test_source": "other.csv",
    **{name: "absent" for name in declared() if name.startswith("data.columns.")},
    "data.answers": "yes_no",
    "data.encoding": "utf-32",
    "data.separator": ";",
    "data.decimal": ",",
    "data.header": False,
    "data.vocabulary": 4,
    "data.unit": "examples",
    "data.passages": "files",
    "data.closure": "keep",
    "task.negatives": 3,
    "task.reconstruct": True,
    "task.noise": 0.5,
    "task.seed": 1,
    "task.curvature": 5,
    "task.beta": 0.5,
    "task.d": 2,
    "task.n": 4,
    "train.validate": True,
    "train.validation_fraction": 0.3,
}
OF_THE_MODEL = {
    "model.dim": 8,
    "model.heads": 1,
    "model.head_dim": 4,
    "model.hidden": 9,
    "model.depth": 2,
    "model.positions": "learned",
    "model.init_scale": 0.1,
    "model.truncate": 0.01,
    "model.factory": "absent:build",
    "model.function": "absent:train",
    "model.maximize": ["rmse"],
    "model.pretrained": "/absent",
    "model.revision": "other",
    "model.regularisation": 3,
    "model.order": 2,
    "model.node_bias": True,
    "model.norm": "layer",
    "model.learn_curvature": True,
    "model.options": {"dropout": 0.5},
    "train.epochs": 3,
    "train.batch_size": 9,
    "train.optimizer": "adamw",
    "train.lr": 0.005,
    "train.weight_decay": 0.1,
    "train.steps": 1,
    "train.min_steps": 17,
    "train.patience": 1,
    "train.keep_weights": True,
    "train.schedule": "linear",
    "train.warmup": 1,
    "train.clip": 1e-9,
    "train.dtype": "bfloat16",
}
CHOOSE_THE_CASE = ("data.source", "task.kind", "model.kind", "train.engine")
UP_TO_THE_FACTORY = {"model.heads", "model.head_dim", "model.hidden", "model.positions", "model.truncate", "model.norm"}

# The torch engines are slow, and test_engines.py holds them to each other on every task. So they get one of each head.
CASES = [
    (kind, task, engine)
    for kind, task in SERVED
    for engine in getattr(KINDS[kind], "engines", ["auto"])
    if engine == "auto" or engine in TASKS.named(task).engines
    if engine not in ("reference", "cohort") or task in ("regress", "next_token", "distance", "links")
]


def outcome(spec):
    """The warnings, and all that a trial gives but for its timings."""
    definition, cells, corpus, runtime = planned(spec)
    (result,) = trained(cells, corpus, runtime)
    return definition.notices, (result.scores, result.history, result.weights, result.learned_curvature)


def faults(kind, task_part, changes):
    """The settings that change nothing in silence, or are said to change nothing and do."""
    notices, usual = outcome(small_spec(kind, task_part))
    assert [notice for notice in notices if "no effect" in notice] == []
    found = []
    for name, value in changes.items():
        try:
            notices, changed = outcome(small_spec(kind, task_part, {name: value}))
        except InputError:
            continue
        is_warned_of = any(notice.startswith(f"{name} has no effect") for notice in notices)
        if is_warned_of != (changed == usual):
            found.append(f"{name} is {'used, and warned of' if is_warned_of else 'ignored in silence'}")
    return found


def test_no_setting_is_left_out():
    assert sorted(declared()) == sorted([*OF_THE_TASK, *OF_THE_MODEL, *CHOOSE_THE_CASE])


@pytest.mark.parametrize(("kind", "task", "engine"), CASES)
def test_the_settings_of_a_model(kind, task, engine, tasks):
    changes = OF_THE_MODEL | {name: KINDS[kind].defaults[name] + 1 for name in own_options(kind)}
    changes = {name: value for name, value in changes.items() if value != KINDS[kind].defaults.get(name)}
    if kind == "custom":
        changes = {name: value for name, value in changes.items() if name not in UP_TO_THE_FACTORY}
    if KINDS[kind].reads("model.maximize"):
        del changes["model.maximize"]  # it changes how results are read, which test_functions.py checks
    validation = {} if KINDS[kind].reads("train.patience") else {"train.validate": True}  # which patience implies
    assert faults(kind, tasks[task] | validation | {"train.engine": engine}, changes) == []


@pytest.mark.parametrize("context", [{}, {"train.validate": True}, {"data.test_source": "other.csv"}], ids=str)
@pytest.mark.parametrize("task", TASKS.all())
def test_the_settings_of_a_task(task, context, tasks, monkeypatch):
    monkeypatch.chdir(Path(tasks["answer"]["data.source"]).parent)
    if "data.test_source" in context and task in ("holder", "distance", "links"):  # they have no test file
        context = {"task.reconstruct": True} if task == "links" else {"task.noise": 0.2}
    changes = {name: value for name, value in OF_THE_TASK.items() if name not in context}
    assert faults("hyt", tasks[task] | context, changes) == []


@pytest.mark.parametrize("task", ["answer", "regress", "classify", "denoise", "next_token"])
def test_a_column_of_targets_is_used_or_warned_of(task, tasks):
    columns = {"data.columns.answer": "label", "data.columns.target": "length", "data.columns.label": "answer"}
    assert faults("hyt", tasks[task], columns) == []


@pytest.mark.parametrize("source", [None, "synthetic", "synthetic:tree"])
def test_the_settings_of_a_task_without_a_file(source):
    task = {"data.source": source, "task.kind": "distance" if source == "synthetic:tree" else "teacher"}
    small_test_set = {"data.test_fraction": 0.01} if source else {}
    assert faults("hyt", task | small_test_set, OF_THE_TASK) == []


@pytest.mark.parametrize("kind", KINDS)
def test_an_engine_is_used_or_refused_or_warned_of(kind, tasks):
    for engine in ("reference", "compiled", "cohort"):
        try:
            definition, (cell,), *_ = planned(small_spec(kind, tasks[simplest_task(kind)], {"train.engine": engine}))
        except InputError as error:
            assert error.field == "train.engine"
        else:
            is_used = model_kind(cell.settings).engine(cell.settings, "cpu") == engine
            assert is_used != any(notice.startswith("train.engine has no effect") for notice in definition.notices)


@pytest.mark.parametrize(
    ("changes", "vary", "reason"),
    [
        ({}, {"task.curvature": [1, 2]}, "the denoise task does not read it"),
        ({"train.steps": 5}, {"train.epochs": [1, 2]}, "train.steps is set"),
    ],
)
def test_a_released_axis_that_changes_nothing_keeps_its_trials_and_is_warned_of(changes, vary, reason, tasks):
    definition, cells, *_ = planned(small_spec("hyt", tasks["denoise"], changes, vary=vary))
    assert len(cells) == 2
    assert (
        f"Some trials differ in {next(iter(vary))} alone, and will be the same, since {reason}." in definition.notices
    )


@pytest.mark.parametrize("name", ["task.curvature", "train.lr", "model.options.other"])
def test_a_new_kind_refuses_what_it_would_ignore_unless_that_is_the_default(name, tasks):
    with pytest.raises(InputError, match=f"^{name.removesuffix('.other')}: (other )?has no effect, since the"):
        planned(small_spec("neighbours", tasks["holder"], {name: 2}))
    at_its_default = {name: declared()[name].default} if name in declared() else {}
    assert planned(small_spec("neighbours", tasks["holder"], at_its_default))[0].notices == []


def test_beside_other_kinds_each_gets_its_own_defaults_and_the_trials_that_it_has_alone(tasks):
    grid = {"task": {"kind": "holder"}, "curvatures": [0], "token_counts": [400], "seeds": 1}
    mixed, cells, *_ = planned(grid | {"vary": {"model.kind": ["hyt", "neighbours"], "train.lr": [0.1, 0.2]}})
    found = [(cell.settings.model.dim, cell.settings.train.lr, cell.settings.model.options) for cell in cells]
    assert (found, mixed.notices) == ([(128, 0.1, {}), (128, 0.2, {}), (6, 0.001, {"k": 5})], [])
    assert planned(grid | {"model": {"kind": "neighbours"}})[1] == cells[2:]
    assert planned(mixed.spec)[0].id == mixed.id
    assert planned(grid | {"model": {"kind": "neighbours", "dim": 128}})[1][0].settings.model.dim == 128
