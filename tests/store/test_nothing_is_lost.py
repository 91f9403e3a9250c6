"""No action replaces a table with less than it held, or touches what a later release wrote."""

import json
import shutil
from dataclasses import replace

import pyarrow as pa
import pytest

from hyt_core import InputError, load_sweep
from hyt_core.store import Store, StoreError
from hyt_core.store.store import parquet_bytes
from hyt_core.sweep.scheduling import lifecycle
from hyt_core.sweep.scheduling.ledger import Ledger
from hyt_core.training import numerics
from hyt_core.training.result import Result
from tests.filling import SPEC, by_a_known_law, fill
from tests.support import client_without_ray, contents

FAILED = Result(status="failed", error="out of memory")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def tables(store, sweep_id):
    return [store.read_table(sweep_id, name) for name in ("trials", "history", "fits")]


def test_after_a_change_of_numerics_the_spec_is_a_new_sweep_and_the_old_one_stays_whole(store, monkeypatch):
    old = fill(store)
    before = tables(store, old.id)
    monkeypatch.setattr(numerics, "NUMERICS_VERSION", 2)
    new = fill(store, train=lambda *_: None)
    assert (new.id != old.id, new.status.trials.pending) == (True, 30)
    assert lifecycle.resume(store, old.id, None).state == "succeeded"
    assert tables(store, old.id) == before
    assert set(fill(store, SPEC | {"name": "again"}).trials.numerics_version) == {2}


def test_a_sweep_is_never_continued_with_other_numerics(store, monkeypatch):
    half = fill(store, train=lambda cell, _: by_a_known_law(cell) if cell.seed else None)
    monkeypatch.setattr(numerics, "NUMERICS_VERSION", 2)
    lifecycle.cancel(store, half.id)
    with pytest.raises(InputError, match="numerics version 1, and this release has 2"):
        lifecycle.resume(store, half.id, None)
    assert len(load_sweep(half.id, store.uri).trials) == 20


def test_a_copied_folder_keeps_its_rows_through_a_resume_and_through_failures(store, tmp_path):
    sweep = fill(store)
    before = tables(store, sweep.id)
    shutil.copytree(tmp_path / "store/sweeps", tmp_path / "other/sweeps")
    record = lifecycle.resume(other := Store(tmp_path / "other"), sweep.id, None)
    assert tables(other, sweep.id) == before
    ledger = Ledger(other, record.definition)
    for number, trial in enumerate(ledger.missing):
        ledger.add(trial, FAILED if number % 2 else by_a_known_law(trial.cell))
    ledger.publish()
    assert tables(other, sweep.id) == before


def test_a_failed_row_stays_until_its_cell_is_trained(store):
    record = store.record(fill(store, train=lambda *_: None).id)
    for result, statuses in ((FAILED, ["failed"]), (None, ["failed"]), (by_a_known_law, ["ok"])):
        ledger = Ledger(store, record.definition)
        if result:
            ledger.add(trial := ledger.missing[0], result(trial.cell) if callable(result) else result)
        ledger.publish()
        assert store.read_table(record.id, "trials")["status"].to_pylist() == statuses


@pytest.mark.parametrize("name", ["trials", "history"])
def test_a_later_release_s_columns_survive_a_rebuild(name, store):
    sweep = fill(store)
    table = store.read_table(sweep.id, name)
    table = table.append_column("novel", pa.array(range(len(table))))
    store.write(sweep.id, f"{name}.parquet", parquet_bytes(table))
    lifecycle.resume(store, sweep.id, None)
    assert store.read_table(sweep.id, name) == table


def test_a_trial_with_a_later_release_s_field_is_not_trained_again(store, monkeypatch):
    def later(cell, _):
        result = by_a_known_law(cell)
        return replace(result, scores=result.scores | {"test_novelty": 0.5, "reason": "new"})

    fill(store, train=later)
    assert fill(store, SPEC | {"name": "again"}, pytest.fail).status.trials.reused == 30


def test_a_store_that_a_later_release_migrates_meanwhile_is_left_alone(store, tmp_path):
    path, http = f"/sweeps/{fill(store, train=lambda *_: None).id}", client_without_ray(store)
    (tmp_path / "store/format.json").write_text('{"format": 2}')
    before = contents(tmp_path)
    assert "newer release" in http.get("/healthz").json()["store"]
    answers = [http.post("/sweeps", json=SPEC | {"seeds": 1}), http.post(f"{path}/cancel"), http.delete(path)]
    assert [answer.status_code for answer in answers] == [503] * 3
    with pytest.raises(StoreError, match="newer release"):
        store.check()
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("file", "place", "key", "value"),
    [
        ("sweep.json", ["variants", 0, "settings", "train"], "novel", 1),
        ("sweep.json", ["variants", 0, "settings", "train"], "optimizer", "novel"),
        ("sweep.json", ["variants", 0, "settings", "task"], "kind", "novel"),
        ("sweep.json", ["variants", 0], "novel", 1),
        ("sweep.json", ["spec", "resources"], "novel", 1),
        ("sweep.json", ["spec"], "novel", {}),
        ("sweep.json", [], "novel", 1),
        ("progress.json", ["counts"], "novel", 1),
    ],
)
def test_a_sweep_from_a_later_release_says_so_and_is_left_alone(file, place, key, value, store, tmp_path):
    sweep = fill(store)
    inner = stored = json.loads(store.read(sweep.id, file))
    for step in place:
        inner = inner[step]
    inner[key] = value
    store.write(sweep.id, file, json.dumps(stored).encode())
    before, http, path = contents(tmp_path), client_without_ray(Store(store.uri)), f"/sweeps/{sweep.id}"

    error = http.get("/sweeps").json()["sweeps"][0]["error"]
    assert ("needs a newer release" in error, "novel" in error) == (True, True)
    attempts = [http.post("/sweeps", json=SPEC), http.post(f"{path}/resume"), http.post(f"{path}/cancel")]
    for answer in [*attempts, http.delete(path), http.get(f"{path}/curves")]:
        assert (answer.status_code, "needs a newer release" in answer.json()["detail"]) == (422, True)
    assert contents(tmp_path) == before


def test_a_key_that_is_garbled_is_damage_and_not_a_later_release(store):
    sweep = fill(store)
    store.write(sweep.id, "sweep.json", store.read(sweep.id, "sweep.json").replace(b'"created"', b'"creaXed"'))
    assert "damaged" in Store(store.uri).record(sweep.id).status().error
