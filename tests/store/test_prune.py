"""`hyt prune`, and the list of uploads."""

import json
import threading

import pytest

from hyt_core import InputError
from hyt_core.store import Store, claims
from hyt_core.store.uploads import list_uploads
from hyt_core.sweep import prune as pruning
from hyt_core.sweep.prune import prune
from hyt_core.sweep.scheduling import lifecycle
from hyt_service.cli import main
from tests.filling import SPEC, by_a_known_law, fill, plan_of
from tests.store.test_archives import TEXT, with_weights
from tests.support import client_without_ray, wait_for


def counts(pruned):
    return {kind: amount.count for kind, amount in pruned.removed.items() if amount.count}


def stored_bytes(store):
    return sum(size for folder in ("trials", "weights", "inputs") for _, size in store.files.stamps(folder).values())


def test_exactly_what_no_sweep_uses_is_removed_and_counted(store, capsys):
    kept = fill(store, SPEC | {"seeds": 2})
    for unwanted in (fill(store), fill(store, TEXT, with_weights)):
        lifecycle.delete(store, unwanted.id)
    before = stored_bytes(store)
    assert main(["prune", "--dry-run", "--json", "--store", store.uri]) == 0
    assert stored_bytes(store) == before
    assert counts(pruned := prune(store)) == {"trials": 26, "weights": 16, "inputs": 1}
    assert pruned.bytes == before - stored_bytes(store) == json.loads(capsys.readouterr().out)["bytes"]
    assert (counts(prune(store)), lifecycle.resume(store, kept.id, None).state) == ({}, "succeeded")


def test_what_a_later_round_could_reuse_is_kept(tmp_path):
    lifecycle.delete(store := Store(tmp_path), fill(store, SPEC | {"seeds": 9}).id)
    lifecycle.submit(store, plan_of(store, SPEC | {"precision": {"half_width": 0.5, "max_seeds": 8}}), None)
    assert counts(prune(store)) == {"trials": 10}


def test_pruning_waits_for_a_sweep_that_is_being_added(store):
    lifecycle.delete(store, fill(store).id)
    plan, pruner = plan_of(store, SPEC | {"seeds": 4}), threading.Thread(target=prune, args=[store])

    def prune_once_the_trials_are_read():
        pruner.start()
        wait_for(lambda: len(store.files.stamps("claims")) == 2)
        pruner.join(1)

    lifecycle.submit(store, plan, None, prune_once_the_trials_are_read)
    pruner.join()
    assert len(store.files.stamps("trials")) == 30


def test_a_new_sweep_waits_for_pruning_and_a_dead_pruner_holds_nobody_up(tmp_path, monkeypatch):
    store = Store(tmp_path)
    with claims.pruning(store):
        (claim,) = store.files.stamps("claims")
        (adding := threading.Thread(target=fill, args=[store])).start()
        adding.join(1)
        assert store.records() == []
    adding.join()
    store.files.write(f"claims/{claim}", b'{"host": "elsewhere", "pid": 1, "seen": 0}')
    assert fill(store, SPEC | {"name": "next"}, by_a_known_law).state == "succeeded"


def test_nothing_is_pruned_while_a_sweep_cannot_be_read(tmp_path):
    (store := Store(tmp_path)).write(fill(store).id, "sweep.json", b"torn")
    with pytest.raises(InputError, match="nothing was pruned"):
        prune(store)
    assert len(store.files.stamps("trials")) == 30


def test_uploads_are_listed_by_name_and_pruned_only_when_old_and_unused(store, monkeypatch):
    http, uploads = client_without_ray(store), {}
    for name in ("used.csv", "../Spare <b>.csv", "deleted.csv"):
        content = "text\n" + "".join(f"{name} {i}\n" for i in range(50))
        uploads[name] = http.post("/datasets?tokenizer=bytes", files={"file": (name, content)}).json()
    assert [one["name"] for one in http.get("/datasets").json()["datasets"]] == sorted(uploads)

    specs = [
        {"data": {"source": one["source"], "tokenizer": "bytes"}, "token_counts": "all"} for one in uploads.values()
    ]
    paths = [http.post("/sweeps", json=specs[i]).headers["location"] for i in (0, 2)]
    assert [http.delete(f"/datasets/{uploads['deleted.csv']['id']}").status_code for _ in range(2)] == [204, 204]
    assert "no upload" in http.post("/sweeps", json=specs[2]).json()["detail"]
    assert [http.post(f"{paths[1]}/{verb}").json()["state"] for verb in ("cancel", "resume")] == ["cancelled", "queued"]

    assert counts(prune(store)) == {}
    monkeypatch.setattr(pruning, "UPLOAD_HOURS", -1)
    assert counts(prune(store)) == {"uploads": 1}
    assert [upload.name for upload in list_uploads(store)] == ["used.csv"]
