"""A trial's kernels are compiled before its clock starts, and those of other models are not."""

import json
import subprocess
import sys

import pytest

from hyt_core.models.compiling import compile_kernels
from hyt_core.models.registry import model_kind
from hyt_core.store import Store
from hyt_core.sweep import head_start
from tests.filling import plan_of
from tests.programs import ROOT

# A process of its own starts with no kernel loaded.
SCRIPT = """
import gc, json, sys
from numba.core.registry import CPUDispatcher
from hyt_core.models.compiling import compile_kernels
from hyt_core.models.registry import model_kind, run_trial
from tests.training.test_engines import cell_and_corpus

def loaded():
    kernels = [one for one in gc.get_objects() if type(one) is CPUDispatcher and one.stats.cache_path]
    return sorted(one.__name__ for one in kernels for _ in one.signatures)

cell, corpus = cell_and_corpus(sys.argv[1], shape=sys.argv[2], epochs=1)
compile_kernels(model_kind(cell.settings), cell.settings)
before = loaded()
run_trial(cell, corpus)
print(json.dumps([before, loaded()]))
"""


@pytest.mark.parametrize(
    ("task", "shape", "needed", "spared"),
    [
        ("regress", "paper", "attend", "cross_entropy"),
        ("classify", "lorentz", "residual_backward", "attend"),
        ("links", "table with terms", "ranking_loss", "attend"),
    ],
)
def test_the_stand_in_loads_all_that_the_trial_needs(task, shape, needed, spared):
    before, after = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, task, shape], cwd=ROOT))
    assert before == after
    assert (needed in before, spared in before) == (True, False)


def test_a_head_start_is_taken_only_for_kernels_that_this_machine_lacks(tmp_path, monkeypatch):
    monkeypatch.setenv("HYT_CACHE", str(tmp_path / "cache"))
    spec = {"task": {"kind": "holder"}, "curvatures": [0], "token_counts": [400], "tune": {"train.lr": [0.1, 0.2]}}
    compiled, plain = (
        plan_of(Store(tmp_path / "store"), spec | {"train": {"engine": engine}}).definition
        for engine in ("auto", "reference")
    )
    (settings,) = head_start._missing(compiled)
    assert head_start._missing(plain) == []
    compile_kernels(model_kind(settings), settings)
    assert head_start._missing(compiled) == []
