"""Programs written against a release keep working, and what it stored opens whole."""

import io
import json
import math
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from hyt_core import load_sweep
from hyt_core.models.registry import run_trial
from hyt_core.settings.first_defaults import ADDED, FIRST_RELEASE, SECOND_RELEASE
from hyt_core.settings.sweep import Spec
from hyt_core.settings.trial import declared
from hyt_core.store import Store
from hyt_core.sweep.planning.grid import trials_of
from tests.compatibility.record import predicted
from tests.compatibility.surface import surface
from tests.filling import fill, plan_of
from tests.support import ROOT, client_without_ray, contents

PROSE = {"summary", "advice", "notes", "note", "warnings", "reference_note"}  # may be reworded
NOISE = 0.1  # of the recorded sweeps that have any

# Another processor rounds differently. Fits of stored numbers are in float64, and end at their optimiser's tolerance.
FLOAT64 = {"rel": 1e-4, "abs": 1e-7}
# A forward pass in float32 adds terms of about 1, each rounded to 6e-8, so a sum near 0 has no relative accuracy.
FLOAT32 = {"rel": 1e-4, "abs": 1e-5}


def was_wrong(path, recorded):
    """The first release got these wrong: an end of α's scan, a negative RMSE, and a forecast below the noise."""
    if type(recorded) is not float:
        return False
    if path.endswith(".alpha"):
        return recorded in (pytest.approx(-1), pytest.approx(3))
    return ".points[" in path and recorded < {"/forecast": NOISE, "/curves": 0}.get(
        re.match(r"/?\w*", path)[0], -math.inf
    )


def assert_holds(found, recorded, path="", corrected=lambda path, recorded: False, tolerance=FLOAT64):
    """`found` may have further fields, and further metrics after the recorded ones."""
    if path == "/metrics.metrics":
        found = found[: len(recorded)]
    if isinstance(recorded, dict) and "neither curve clearly beats its baseline" in found.get("short_summary", ""):
        # The second release gave a data multiplier for curves that had learned nothing. Its test is still given.
        recorded = recorded | {"data_multiplier": None, "data_multiplier_by_level": []}
        recorded.pop("short_summary", None)
    if path == "/fits.answer":  # sentences, which may be reworded
        assert len(found) == len(recorded), path
        return
    if isinstance(recorded, dict):
        for key in recorded.keys() - PROSE:
            assert_holds(found[key], recorded[key], f"{path}.{key}", corrected, tolerance)
    elif isinstance(recorded, list):
        for i, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{path}[{i}]", corrected, tolerance)
    elif corrected(path, recorded):
        assert found in (None, 0, NOISE), path
    else:
        assert found == (pytest.approx(recorded, **tolerance) if type(recorded) is float else recorded), path


def test_every_released_name_argument_flag_route_field_and_column_is_still_there(release):
    openapi = client_without_ray(release.store).get("/openapi.json").json()
    now = surface(openapi, load_sweep(release.sweeps["answer"]["id"], release.root))
    assert sorted(set((release.folder / "surface.txt").read_text().splitlines()) - set(now)) == []


def test_the_store_gives_the_recorded_answers_and_reading_changes_nothing(release):
    before, http = contents(release.root), client_without_ray(release.store)
    corrected = was_wrong if release.folder.name == "9b0d13c" else lambda path, recorded: False
    for sweep in release.sweeps.values():
        for route, recorded in sweep["answers"].items():
            assert_holds(http.get(f"/sweeps/{sweep['id']}{route}").json(), recorded, route, corrected)
        assert http.get(f"/sweeps/{sweep['id']}/plot.png").status_code == 200
    assert http.get("/healthz").json()["store"] == "ok"
    assert contents(release.root) == before


def test_kept_weights_predict_what_they_did(release):
    predictions = [(one["id"], *item) for one in release.sweeps.values() for item in one["predictions"].items()]
    assert len(predictions) >= 18
    for sweep_id, trial_id, recorded in predictions:
        assert_holds(predicted(load_sweep(sweep_id, release.root), trial_id), recorded, tolerance=FLOAT32)


def test_an_old_sweep_has_the_columns_of_a_new_one(release):
    old, new = load_sweep(release.sweeps["answer"]["id"], release.root), fill(release.store)
    download = client_without_ray(release.store).get(f"/sweeps/{old.id}/trials?format=parquet").content
    assert list(old.trials) == list(pd.read_parquet(io.BytesIO(download))) == list(pd.read_parquet(new.status.results))
    assert (list(old.history), old.trials.validation_rmse.isna().all()) == (list(new.history), True)


def test_specs_have_their_pinned_ids(release):
    definitions = [plan_of(release.store, sweep["spec"]).definition for sweep in release.sweeps.values()]
    pinned = json.loads((release.folder / "ids.json").read_text())
    assert {one.id for one in definitions} == set(pinned)
    for one in definitions:
        planned = {trial.id for trial in trials_of(one)}
        trained = set(pinned[one.id])
        assert trained < planned if one.spec.get("tune_seeds") else trained == planned  # pilots rule some out


def test_resubmitting_trains_nothing_and_the_trial_files_give_the_same_tables(release):
    for recorded in release.sweeps.values():
        old = load_sweep(recorded["id"], release.root)
        trials, history = old.trials, old.history
        for name in ("trials", "history"):
            release.store.delete_file(old.id, f"{name}.parquet")
        for spec in (recorded["spec"], old.spec):  # as it was written, and as the store resolved it
            again = fill(release.store, spec, train=pytest.fail)
            assert (again.id, again.state) == (old.id, "succeeded")
            assert again.trials.equals(trials)
            assert again.history.equals(history)


def test_enlarging_trains_only_the_new_cells(release):
    trained = []

    def train(cell, corpus):
        trained.append(cell.seed)
        return run_trial(cell, corpus)

    larger = fill(release.store, release.sweeps["answer"]["spec"] | {"seeds": 3}, train)
    assert (trained, larger.status.trials.reused, len(larger.trials)) == ([2] * 8, 16, 24)


@pytest.mark.parametrize("name", ["answer", "teacher", "kst", "diverged"])
def test_the_same_ids_still_mean_the_same_numbers(name, release, tmp_path):
    """These runs take at most a few dozen steps, so another processor's rounding stays near float32's 1e-7.

    Any real change of the numerics moves them by far more than the tolerance, and needs a new NUMERICS_VERSION.
    """
    old = load_sweep(release.sweeps[name]["id"], release.root).trials
    new = fill(Store(tmp_path / "empty"), release.sweeps[name]["spec"], run_trial).trials
    columns = ["trial_id", "status", "steps", "test_rmse", "train_rmse", "baseline_rmse", "excess_rmse", "radius"]
    pd.testing.assert_frame_equal(new[columns], old[columns], rtol=1e-4)


def test_every_setting_has_its_first_default_listed():
    assert sorted(declared(Spec)) == sorted([*FIRST_RELEASE, *SECOND_RELEASE, *ADDED])


def dry_runs_after_editing(release, tmp_path, specs, *edits):
    """Plans the specs with a copy of the code in which each (old, new) is replaced."""
    copy = shutil.copytree(ROOT / "hyt_core", tmp_path / "code/hyt_core", ignore=shutil.ignore_patterns("__pycache__"))
    for name, old, new in edits:
        path = copy / name
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))
    script = (
        "import json, sys, hyt_core; from hyt_core.sweep.run import estimate_sweep; "
        "assert '/code/' in hyt_core.__file__; "
        "print(json.dumps([vars(estimate_sweep(spec, sys.argv[1])) for spec in json.loads(sys.argv[2])]))"
    )
    command = [sys.executable, "-c", script, release.root, json.dumps(specs)]
    plans = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(copy.parent)}))
    return [(plan["id"] == release.sweeps["answer"]["id"], plan["reused"], plan["to_run"]) for plan in plans]


def test_adding_settings_keeps_the_ids_until_one_is_used(release, tmp_path):
    spec, anchors = release.sweeps["answer"]["spec"], {"trial.py": ["split_seed", "depth"], "sweep.py": ["cpus"]}
    edits = [
        (f"settings/{file}", f"\n    {name}: ", f'\n    novel: int = setting(3, "New.")\n    {name}: ')
        for file, names in anchors.items()
        for name in names
    ]
    edits.append(("models/kinds/hyt.py", "= (*_PHRASES,", '= ("model.novel", *_PHRASES,'))
    using = [spec | {section: spec[section] | {"novel": 4}} for section in ("data", "model")]
    found = dry_runs_after_editing(release, tmp_path, [spec, spec | {"seeds": 3}, *using], *edits)
    assert found == [(True, 16, 0), (False, 16, 8), (False, 0, 16), (False, 0, 16)]


def test_changing_a_default_changes_the_ids_of_the_trainings_that_it_changes(release, tmp_path):
    spec = release.sweeps["answer"]["spec"]
    as_before = spec | {"train": spec["train"] | {"batch_size": 16}}
    edit = ("settings/trial.py", "batch_size: int = setting(16", "batch_size: int = setting(32")
    assert dry_runs_after_editing(release, tmp_path, [spec, as_before], edit) == [(False, 0, 16), (True, 16, 0)]
