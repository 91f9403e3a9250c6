"""The examples of functions, trained in this process. `test_on_ray.py` runs two more on Ray."""

import runpy

import pytest

from hyt_core.store import Store
from tests.filling import run_here


@pytest.mark.parametrize(("example", "exponents"), [("sklearn_pipeline", (0.3, 0.9)), ("torch_loop", (0.3, 2))])
def test_the_examples_run(example, exponents, tmp_path, monkeypatch):
    monkeypatch.setattr("hyt_core.run_sweep", lambda spec: run_here(Store(tmp_path), spec))
    sweep = runpy.run_path(f"examples/own_training/{example}.py", run_name="__main__")["sweep"]
    assert sweep.state == "succeeded"
    assert sweep.fits.exponent.between(*exponents).all(), sweep.fits.exponent
