"""`hyt export` and `hyt import`."""

import json
import zipfile
from dataclasses import replace

import pytest

from hyt_core import InputError, load_sweep
from hyt_core.store import Store
from hyt_core.sweep import archive
from hyt_core.sweep.archive import export_sweep, import_sweep
from hyt_core.sweep.scheduling import lifecycle
from hyt_service.cli import main
from tests.filling import SPEC, by_a_known_law, fill
from tests.support import contents

TEXT = {"data": {"source": "synthetic"}, "train": {"keep_weights": True}, "token_counts": [1000, 2000], "seeds": 2}


def with_weights(cell, _):
    return replace(by_a_known_law(cell), weights=repr(cell).encode())


@pytest.fixture
def home(tmp_path):
    return Store(tmp_path / "home")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "sweep.zip"


def rewritten(file, change):
    with zipfile.ZipFile(file) as source:
        members = {name: source.read(name) for name in source.namelist()}
    change(members)
    with zipfile.ZipFile(file, "w") as target:
        for name, content in members.items():
            target.writestr(name, content)


def test_a_sweep_arrives_whole_with_its_weights_and_data_and_a_second_import_changes_nothing(home, store, file, capsys):
    sweep = fill(home, TEXT, with_weights)
    assert main(["export", sweep.id, "-o", str(file), "--store", home.uri]) == 0
    for added in (16, 0):
        assert main(["import", str(file), "--store", store.uri, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["added"] == added
        copy = load_sweep(sweep.id, store.uri)
        assert (copy.state, copy.status.trials) == ("succeeded", sweep.status.trials)
        assert all(getattr(copy, name).equals(getattr(sweep, name)) for name in ("trials", "history", "fits"))
    trial, corpus = sweep.trials.trial_id[3], sweep.trials.data_fingerprint[0]
    assert (store.read_weights(trial), store.read_input(corpus)) == (home.read_weights(trial), home.read_input(corpus))
    assert fill(store, TEXT | {"name": "again"}, pytest.fail).status.trials.reused == 16


def test_an_unfinished_sweep_in_rounds_is_not_queued_and_carries_on_when_asked(home, file, tmp_path):
    spec = SPEC | {"precision": {"half_width": 0.0005, "max_seeds": 12}}
    export_sweep(home, fill(home, spec, lambda cell, _: by_a_known_law(cell) if cell.seed < 7 else None).id, file)
    imported = import_sweep(store := Store(tmp_path / "away"), file)
    record = store.record(imported.status.id)
    assert (record.state, record.is_waiting, imported.added) == ("interrupted", False, 70)
    assert lifecycle.resume(store, record.id, None).state == "queued"


def test_a_custom_model_s_source_travels_and_is_not_run(home, file, tmp_path, monkeypatch):
    source = "def build(settings, curvature, *, vocab_size, input_dim, max_length): ...\n"
    (tmp_path / "trap.py").write_text(f"open({str(sign := tmp_path / 'ran')!r}, 'w').close()\n{source}")
    monkeypatch.syspath_prepend(tmp_path)
    sweep = fill(home, SPEC | {"model": {"kind": "custom", "factory": "trap:build"}})
    sign.unlink(missing_ok=True)
    export_sweep(home, sweep.id, file)
    import_sweep(store := Store(tmp_path / "away"), file)
    assert (store.read_input(sweep.trials.factory_digest[0]).decode().endswith(source), sign.exists()) == (True, False)


def in_the_definition(key, value):
    def change(members):
        definition = json.loads(members["sweep.json"])
        (definition if key in definition else definition["variants"][0])[key] = value
        members["sweep.json"] = json.dumps(definition)
        members["archive.json"] = json.dumps({"format": 1, "sweep": definition["id"]})

    return change


def in_the_first(prefix, content):
    return lambda members: members.update({next(name for name in members if name.startswith(prefix)): content})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.update({"../outside": b""}), "no part of its sweep"),
        (lambda members: members.update({"trials/../../outside.json": b""}), "no part of its sweep"),
        (lambda members: members.update({f"trials/{'0' * 16}.json": b""}), "no part of its sweep"),
        (in_the_definition("id", "../../outside"), "damaged"),
        (in_the_definition("fingerprint", "../../outside"), "damaged"),
        (in_the_definition("token_counts", list(range(1, 10**5))), "over the limit"),
        (in_the_definition("curvatures", ["one"]), "no part of its sweep"),
        (in_the_definition("created", "yesterday"), "damaged"),
        (in_the_definition("novel", 1), "newer release"),
        (in_the_first("archive.json", '{"format": 2}'), "newer release"),
        (in_the_first("trials/", b"{}"), "damaged"),
        (in_the_first("inputs/", b"other"), "does not match its digest"),
        (in_the_first("history", b"PAR1"), "damaged table"),
        (lambda members: members.clear(), "not written by `hyt export`"),
    ],
)
def test_an_archive_that_is_not_sound_writes_nothing_anywhere(change, message, home, file, tmp_path):
    export_sweep(home, fill(home, TEXT, with_weights).id, file)
    rewritten(file, change)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        import_sweep(Store(tmp_path / "deep/away"), file)
    assert contents(tmp_path) == before


def test_a_cut_or_oversized_archive_is_refused(home, file, tmp_path, monkeypatch):
    export_sweep(home, fill(home).id, file)
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="more than the limit"):
        import_sweep(home, file)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        import_sweep(home, file)


def test_an_archive_replaces_neither_a_stored_trial_nor_another_sweep(home, file, tmp_path):
    export_sweep(home, fill(home, train=lambda cell, _: replace(by_a_known_law(cell), note="theirs")).id, file)
    own = fill(store := Store(tmp_path / "away"), SPEC | {"seeds": 1})
    notes = load_sweep(import_sweep(store, file).status.id, store.uri).trials.note
    assert list(notes == "theirs") == [False, True, True] * 10
    rewritten(file, in_the_definition("id", own.id))
    with pytest.raises(InputError, match="another sweep"):
        import_sweep(store, file)
