"""A changed function never reuses old trials, and an unchanged one always does."""

import os
import subprocess
import sys
import threading

import pytest

from hyt_core import InputError
from hyt_core.store import Store
from hyt_core.sweep.archive import export_sweep, import_sweep
from tests.filling import plan_of, run_here
from tests.functions.specs import model, spec

NOTEBOOK = """
import functools
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

SCALE = 2
WEIGHTS = np.arange(5000.0)
TABLE = pd.DataFrame({"text": ["a", "b"], "x": [1, 2]})
STOP = {"the", "of", "and"}
ESTIMATOR = Ridge(alpha=1)
ESTIMATOR.words = TfidfVectorizer().fit(["some words"])

class Net:
    depth = 3
    def size(self):
        return self.depth + 10

@functools.cache
def helper(x):
    return x + 7

def make(offset):
    def inner(train_size, seed, lr=0.1, *, more=4):
        return SCALE * helper(offset) + WEIGHTS[0] + len(TABLE) + len(STOP) + Net().size() + ESTIMATOR.alpha + more
    return inner

train = functools.partial(make(11), more=5)
"""
EDITS = [
    ("SCALE = 2", "SCALE = 2.5"),
    ("arange(5000.0)", "arange(5000.0); WEIGHTS[2500] = 0"),
    ('"b"]', '"c"]'),
    ('"of"', '"to"'),
    ("alpha=1", "alpha=2"),
    ("depth = 3", "depth = 4"),
    ("+ 10", "+ 20"),
    ("x + 7", "x - 7"),
    ("lr=0.1", "lr=0.2"),
    ("SCALE * helper", "SCALE / helper"),
    ("make(11)", "make(12)"),
    ("more=5", "more=6"),
]


def id_of(store, source):
    exec(compile(source, "<cell>", "exec"), names := {"__name__": "__main__"})
    return plan_of(store, spec(names["train"])).definition.variants[0].factory_digest


def test_each_change_to_what_a_callable_reaches_gives_new_trials(store):
    sources = [NOTEBOOK, *(NOTEBOOK.replace(old, new) for old, new in EDITS)]
    assert len({id_of(store, source) for source in sources}) == len(sources)


def test_all_of_that_reaches_a_worker(store):
    exec(compile(NOTEBOOK, "<cell>", "exec"), names := {"__name__": "__main__"})
    assert set(run_here(store, spec(names["train"])).trials.test_loss) == {names["train"](1, 0)}


def test_comments_and_unused_names_do_not(store):
    assert id_of(store, "# Some remarks\n\nunused = object()\n" + NOTEBOOK) == id_of(store, NOTEBOOK)


def test_a_script_has_the_same_id_in_every_run_and_another_when_its_own_module_changes(tmp_path):
    ending = "from hyt_core.sweep.run import plan_sweep\nimport mine\n"
    ending += "model = {'kind': 'function', 'function': lambda train_size: train(train_size, 0) + mine.rate()}\n"
    ending += "print(plan_sweep({'model': model, 'train_sizes': [1]}, 'store')[1].definition.id)"
    (tmp_path / "script.py").write_text(NOTEBOOK + ending)

    def run(hash_seed, rate):
        (tmp_path / "mine.py").write_text(f"RATE = {rate}\ndef rate(): return RATE")
        environment = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=environment)

    assert run("1", 1) == run("2", 1) != run("1", 2)


def test_an_edit_of_a_named_module_gives_new_trials(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    named = spec("", model={"kind": "function", "function": "mine:train"})
    found = []
    for value in (1, 2, 1):
        (tmp_path / "mine.py").write_text(f"def train(train_size, seed): return {value}")
        found.append(set(run_here(store, named).trials.test_loss))
    assert found == [{1}, {2}, {1}]


def test_a_whole_number_and_a_float_are_different_options(store):
    def train(train_size, max_features):
        return 1 + isinstance(max_features, float)

    found = [run_here(store, spec(train, model=model(train, max_features=value))) for value in (1, 1.0)]
    assert [set(sweep.trials.test_loss) for sweep in found] == [{1}, {2}]
    assert plan_of(store, found[1].spec).definition.id == found[1].id != found[0].id


def test_a_trial_cannot_change_what_the_next_one_closes_over(store):
    calls = []
    sweep = run_here(store, spec(lambda train_size: calls.append(1) or len(calls)))
    assert set(sweep.trials.test_loss) == {1}


def test_what_cannot_be_sent_is_refused_with_the_cause(store):
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"model\.function: cannot be sent to the workers .*lock"):
        plan_of(store, spec(lambda train_size: lock.locked()))


def test_an_archive_holds_the_callable_and_the_text_so_its_sweep_can_grow_elsewhere(store, tickets, tmp_path):
    sizes = {"data": {"source": tickets}, "train_sizes": [5, 10]}
    sweep = run_here(
        store, spec(None, model=model(lambda train: {"test_letters": train.text.str.len().sum()}), **sizes)
    )
    export_sweep(store, sweep.id, tmp_path / "sweep.zip")
    import_sweep(other := Store(tmp_path / "other"), tmp_path / "sweep.zip")
    larger = run_here(other, sweep.spec | {"seeds": 5})
    assert (larger.status.trials.reused, larger.status.trials.ok) == (8, 10)
    assert larger.trials.query("seed < 4").test_letters.tolist() == sweep.trials.test_letters.tolist()
