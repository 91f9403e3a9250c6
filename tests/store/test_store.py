"""One suite for a folder and for a real S3 server."""

import errno
import io
import os
import subprocess
import sys
import threading
import time
from unittest.mock import MagicMock

import pandas as pd
import pytest

from hyt_core import InputError, load_sweep
from hyt_core.settings import Cell, Settings
from hyt_core.store import NoSuchSweep, Store, StoreError
from hyt_core.store.bucket import Bucket
from hyt_core.store.records import Counts, Heartbeat, Progress
from hyt_core.sweep.scheduling import lifecycle
from hyt_core.sweep.scheduling.ledger import Ledger
from tests.filling import SPEC, by_a_known_law, fill, plan_of

RESULT = by_a_known_law(Cell(settings=Settings(), curvature=0, tokens=1000, seed=0))


def test_a_trial_reads_back_exactly_and_damage_is_noticed(store):
    assert store.read_trial("a") is None
    store.write_trial("a", RESULT, "origin")
    assert store.read_trial("a") == (RESULT, "origin")
    whole = store.files.read("trials/a.json")
    for damaged in (b"", whole[:-9], whole.replace(b"2.0", b"3.0")):
        store.files.write("trials/a.json", damaged)
        with pytest.raises(ValueError, match=r"trials/a\.json is damaged"):
            store.read_trial("a")


def test_a_reader_never_sees_half_a_write(store):
    versions = [bytes([i]) * (1000 if i % 2 else 300_000) for i in range(30)]
    store.files.write("file", versions[0])
    writer = threading.Thread(target=lambda: [(store.files.write("file", v), time.sleep(0.1)) for v in versions[1:]])
    writer.start()
    while writer.is_alive():
        assert store.files.read("file") in versions


def test_an_empty_sweep_has_the_whole_schema_and_pandas_reads_it(store):
    sweep = fill(store, train=lambda *_: None)
    empty, full = pd.read_parquet(sweep.status.results), fill(store, SPEC | {"name": "full"}).trials
    assert (sweep.state, len(empty), len(full)) == ("queued", 0, 30)
    assert list(empty.columns) == list(full.columns)
    assert list(empty.columns[:6]) == ["trial_id", "curvature", "tokens", "seed", "status", "test_rmse"]
    assert (empty.curvature.dtype, {"model_dim", "train_lr", "data_fingerprint"} <= set(empty)) == ("float64", True)


def test_exactly_a_deleted_or_damaged_trial_is_missing_again(store):
    sweep = fill(store)
    deleted, damaged = sweep.trials.trial_id[[4, 20]]
    store.files.delete(f"trials/{deleted}.json")
    store.files.write(f"trials/{damaged}.json", b"{")
    record = lifecycle.resume(store, sweep.id, None)
    assert (record.state, record.status().trials.pending) == ("queued", 2)
    assert {trial.id for trial in Ledger(store, record.definition).missing} == {deleted, damaged}


def test_damaged_tables_and_records_are_rebuilt_from_the_trials(store):
    sweep = fill(store)
    expected = sweep.trials
    store.write(sweep.id, "trials.parquet", b"torn")
    with pytest.raises(StoreError, match="Resume the sweep"):
        _ = load_sweep(sweep.id, store.uri).trials
    lifecycle.resume(store, sweep.id, None)
    assert load_sweep(sweep.id, store.uri).trials.equals(expected)
    store.write(sweep.id, "sweep.json", b"torn")
    assert [record.state for record in store.records()] == ["failed"]
    assert fill(store, train=pytest.fail).trials.equals(expected)


def test_a_larger_grid_reuses_trials_and_deleting_a_sweep_harms_no_other(store):
    small, trained = fill(store), []
    large = fill(store, SPEC | {"seeds": 4}, lambda cell, _: trained.append(cell.seed) or by_a_known_law(cell))
    assert trained == [3] * 10
    lifecycle.delete(store, small.id)
    with pytest.raises(NoSuchSweep):
        store.record(small.id)
    assert [record.id for record in store.records()] == [large.id]
    assert lifecycle.resume(store, large.id, None).status().trials.ok == 40


def test_a_sweep_whose_scheduler_died_after_its_last_trial_says_so_and_then_succeeds(store):
    record = lifecycle.submit(store, plan_of(store, SPEC), None)
    silent = Heartbeat(host="elsewhere", pid=1, seen=time.time() - 60)
    for writer, state in ((Heartbeat.now(), "running"), (silent, "interrupted")):
        progress = Progress(token=record.request.token, state="running", counts=Counts(), writer=writer)
        store.write_progress(record.id, progress)
        assert store.record(record.id).state == state
    ledger = Ledger(store, record.definition)
    for trial in ledger.missing:
        ledger.add(trial, RESULT)
    assert store.record(record.id).awaits_the_service
    assert lifecycle.resume(store, record.id, None).state == "succeeded"
    assert len(load_sweep(record.id, store.uri).trials) == 30


def test_a_newer_format_is_refused_and_an_id_is_never_a_path(store):
    with pytest.raises(NoSuchSweep):
        store.record("../trials")
    store.files.write("format.json", b'{"format": 2}')
    with pytest.raises(StoreError, match="upgrade"):
        Store(store.uri)


def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (store := Store(tmp_path)).files.write("file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match="No space left"):
        store.files.write("file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_only_folders_and_s3_are_stores():
    for location in ("gs://bucket", "s3://key:secret@bucket", __file__):
        with pytest.raises(InputError, match="store"):
            Store(location)


def test_results_are_read_without_torch_or_ray(tmp_path):
    sweep = fill(Store(tmp_path))
    script = (
        "import sys, hyt_core; sweep = hyt_core.load_sweep(*sys.argv[1:]); sweep.plot(); "
        "print(len(sweep.fits), {'torch', 'ray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, sweep.id, tmp_path], text=True) == "2 set()\n"


def test_a_mistyped_bucket_is_not_an_empty_store(s3_server):
    with pytest.raises(StoreError, match="NO_SUCH_BUCKET") as raised:
        Store(f"{s3_server}-mistyped/prefix")
    assert not raised.value.may_pass


def test_a_wrong_key_is_not_taken_for_an_outage(s3_server, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreError, match=r"SIGNATURE|ACCESS_DENIED") as raised:
        Store(s3_server)
    assert not raised.value.may_pass


@pytest.mark.parametrize("setting", ["endpoint_url = {}", "services = own\n[services own]\ns3 =\n  endpoint_url = {}"])
def test_a_profile_s_endpoint_is_used(setting, s3_server, tmp_path, monkeypatch):
    text = "[default]\nendpoint_url = http://127.0.0.1:9\n[profile lab]\nregion = us-east-1\n" + setting
    (config := tmp_path / "config").write_text(text.format(os.environ["AWS_ENDPOINT_URL"]))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert Store(s3_server).files.read("ready") == b"ready"


def test_only_a_key_turns_instance_roles_off(monkeypatch):
    """The SDK is replaced, so nothing looks for a role."""
    monkeypatch.setattr("pyarrow.fs.S3FileSystem", MagicMock())
    monkeypatch.setattr(os, "environ", environment := {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"})
    Bucket("s3://results")
    assert "AWS_EC2_METADATA_DISABLED" not in environment
    environment["AWS_ACCESS_KEY_ID"] = "key"
    Bucket("s3://results")
    assert environment["AWS_EC2_METADATA_DISABLED"] == "true"


def test_a_write_that_is_interrupted_leaves_the_old_file(store):
    class Interrupted(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise KeyboardInterrupt
            return super().read(3)

    store.write_file("kept", b"the old content")
    with pytest.raises(KeyboardInterrupt):
        store.write_file("kept", Interrupted(b"the new content"))
    assert store.files.read("kept") == b"the old content"
