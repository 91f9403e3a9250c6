"""A large finished sweep is submitted again without its trials being read, unless something has happened to them."""

import os
import time
from pathlib import Path

import pytest

from hyt_core.store import Store
from hyt_core.sweep.scheduling import lifecycle
from tests.filling import SPEC, fill, plan_of


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(lifecycle, "_ALWAYS_READ", 10)
    return Store(tmp_path)


def test_no_trial_is_read_and_nothing_is_rewritten_until_it_is_resumed(store, monkeypatch):
    sweep = fill(store)
    before, read, read_trial = store.files.stamps("sweeps"), [], store.read_trial
    monkeypatch.setattr(store, "read_trial", lambda trial: read.append(trial) or read_trial(trial))
    record = lifecycle.submit(store, plan_of(store, SPEC), None)
    assert (record.state, record.status().trials.ok, read) == ("succeeded", 30, [])
    assert store.files.stamps("sweeps") == before
    lifecycle.resume(store, sweep.id, None)
    assert len(set(read)) == 30


def overwrite(path):
    path.write_text("damaged")
    os.utime(path, (time.time() + 1,) * 2)


@pytest.mark.parametrize("harm", [Path.unlink, overwrite])
@pytest.mark.parametrize(
    "name", ["trials/*.json", *(f"sweeps/*/{one}.parquet" for one in ("trials", "history", "fits"))]
)
def test_a_lost_or_overwritten_file_is_made_again(store, tmp_path, name, harm):
    sweep = fill(store)
    path = next(tmp_path.glob(name))
    harm(path)
    record = lifecycle.submit(store, plan_of(store, SPEC), None)
    if path.suffix == ".json":
        assert (record.state, record.status().trials.pending) == ("queued", 1)
    else:
        assert len(store.read_table(sweep.id, path.stem)) == {"trials": 30, "history": 60, "fits": 2}[path.stem]
