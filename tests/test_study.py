"""The published findings follow from the committed tables, and those from the committed specs."""

import itertools
import re
import tempfile

import pandas as pd
import pytest
import yaml

from hyt_core import InputError
from hyt_core.store import Store
from hyt_core.sweep.planning.spec import parse_spec
from study import contrasts, curves, redraw, rerun, run, tables, words
from tests.filling import run_here
from tests.support import ROOT

DOCS = ROOT / "docs"


def test_the_findings_are_what_the_tables_give(tmp_path):
    redraw.redraw(tmp_path)
    assert (tmp_path / "findings.md").read_text() == (DOCS / "findings.md").read_text(), "run `make figures`"
    drawn, committed = ({path.name for path in (root / "findings").iterdir()} for root in (tmp_path, DOCS))
    assert drawn == committed


def test_the_readme_quotes_the_findings():
    section = (ROOT / "README.md").read_text().split("## Findings")[1].split("\n## ")[0]
    quoted = re.findall(r"[\d.]+× \[[\d.]+, [\d.]+\]", section)
    assert len(quoted) >= 5
    assert [figure for figure in quoted if figure not in (DOCS / "findings.md").read_text()] == []


OWN_SPECS = [name for name, path in tables.SPECS.items() if path.parent.name == "specs"]


@pytest.mark.parametrize("name", OWN_SPECS)
def test_a_spec_is_valid_whether_or_not_it_has_been_run(name):
    assert parse_spec(tables.read_spec(name)).name == name


@pytest.mark.parametrize("name", [name for name in OWN_SPECS if tables.has_run(name)])
def test_a_table_has_the_whole_grid_of_its_spec(name):
    spec, trials = tables.read_spec(name), tables.read_trials(name)
    assert set(trials.status) <= {"ok", "diverged"}
    assert set(trials.arm) == set(spec.get("arms", [""]))
    for arm_name, rows in trials.groupby("arm"):
        arm = tables.read_arm(name, arm_name)
        assert sorted(set(rows.curvature)) == arm.get("curvatures", [0])
        for setting, values in (arm.get("tune", {}) | arm.get("vary", {})).items():
            for _, of_one_curvature in rows.groupby("curvature"):
                assert set(of_one_curvature[tables.column_of(setting)]) == set(map(as_stored, values))
    sizes = spec[tables.sizes_key(spec)]
    shape = (spec["seeds"], 1 if sizes == "all" else len(sizes))
    assert {one.by_seed.shape for one in curves.curves_of(name)} == {shape}


def as_stored(value):
    """YAML leaves 1e-4 as text."""
    return value if isinstance(value, str) and value.isalpha() else float(value)


def test_a_sweep_run_in_parts_has_the_table_of_the_whole(tmp_path, monkeypatch):
    table = {"model": {"kind": "embedding"}, "train": {"epochs": 1, "min_steps": 5}, "tune": {"train.lr": [0.01, 0.1]}}
    arms = {"widths": table | {"curvatures": [0, 1], "vary": {"model.dim": [2, 3]}}, "flat": table}
    spec = {
        "data": {"source": "synthetic:tree"},
        "arms": arms,
        "tune_seeds": 1,
        "token_counts": [500, "1k"],
        "seeds": 2,
    }
    (tmp_path / "parts.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    monkeypatch.setitem(tables.SPECS, "parts", tmp_path / "parts.yaml")
    for module in (tables, run):
        monkeypatch.setattr(module, "TABLES", tmp_path)
    monkeypatch.setattr(run, "run_sweep", lambda part: run_here(Store(tempfile.mkdtemp(dir=tmp_path)), part))

    for arms_and_sizes in ((["flat"], None), (None, ["1k"]), (["widths"], ["500"])):
        assert not tables.has_run("parts")
        run.run("parts", *arms_and_sizes)
        tables.read_trials.cache_clear()
    assert tables.has_run("parts")

    columns = ["variant", "curvature", "tokens", "seed", "candidate", "arm", "trial_id", "selected", "test_rmse"]
    joined, whole = (
        trials[columns].sort_values(columns, ignore_index=True)
        for trials in (tables.read_trials("parts"), run.run_sweep(spec).trials)
    )
    pd.testing.assert_frame_equal(joined, whole)
    with pytest.raises(InputError, match="there is no size '1000'; choose from 500, 1k"):
        run.run("parts", sizes=["1000"])


def test_sweeps_of_one_size_join_into_curves_whose_winners_are_set_against_their_own_ranges(tmp_path, monkeypatch):
    table = {"model": {"kind": "embedding"}, "train": {"epochs": 1, "min_steps": 5}}
    shared = {"data": {"source": "synthetic:tree"}, "train": {"validate": True}, "seeds": 2}
    tuned = {"embedding": table | {"curvatures": [0, 1], "tune": {"train.lr": [1e-6, 0.01]}}}
    fixed = {"curved": table | {"curvatures": [1]}, "embedding": table | {"curvatures": [0]}}
    for name, arms, tokens in (("small", tuned, 500), ("large", fixed, 1000)):
        spec = shared | {"arms": arms, "token_counts": [tokens]}
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
        monkeypatch.setitem(tables.SPECS, name, tmp_path / f"{name}.yaml")
    monkeypatch.setitem(tables.BY_SIZE, "joined", ("small", "large"))
    monkeypatch.setattr(tables, "TABLES", tmp_path)
    for name in ("small", "large"):
        run_here(Store(tmp_path / "store"), tables.read_spec(name)).trials.to_parquet(tmp_path / f"{name}.parquet")

    found = [(one.arm, one.curvature, list(one.tokens), one.open_ends) for one in curves.curves_of("joined")]
    assert found == [("embedding", c, [500, 1000], [("train.lr", 0.01)]) for c in (0, 1)]


def test_the_novels_have_one_split_and_one_shape_of_each_model_at_every_size():
    trials = tables.read_trials("novels")
    split = [column for column in trials if column.startswith("data_")] + ["train_validation_fraction"]
    shape = ["model_dim", "model_depth", "model_heads", "model_head_dim", "model_hidden", "model_init_scale"]
    assert len(trials[split].drop_duplicates()) == 1
    assert trials[["arm", *shape]].drop_duplicates().arm.is_unique
    assert {one.by_seed.shape for one in curves.curves_of("novels")} == {(5, 4)}


def test_the_novels_at_3m_tokens_have_the_settings_that_won_at_1m():
    tuned = {setting for arm in tables.read_spec("novels_1m")["arms"].values() for setting in arm["tune"]}
    for one in curves.curves_of("novels"):
        assert len(one.rows.query("tokens >= 1_000_000")[list(map(tables.column_of, tuned))].drop_duplicates()) == 1


def test_a_table_with_a_vocabulary_has_the_share_of_test_tokens_outside_it(tmp_path, monkeypatch):
    lines = ["aaaabb" + "".join(rare) for rare in itertools.product("cdefghij", repeat=2)]
    (tmp_path / "lines.txt").write_text("\n".join(lines))
    data = {"source": str(tmp_path / "lines.txt"), "tokenizer": "bytes", "vocabulary": 3}
    spec = {"data": data, "model": {"kind": "ngrams"}, "task": {"kind": "next_token"}, "token_counts": [80], "seeds": 1}
    (tmp_path / "lines.yaml").write_text(yaml.safe_dump(spec))
    monkeypatch.setitem(tables.SPECS, "lines", tmp_path / "lines.yaml")
    monkeypatch.setattr(run, "TABLES", tmp_path)
    monkeypatch.setattr(run, "run_sweep", lambda path: run_here(Store(tmp_path / "store"), spec))
    run.run("lines")
    assert list(pd.read_parquet(tmp_path / "lines.parquet").unknown_share) == [2 / 8]


def test_the_best_curve_is_chosen_on_validation_at_each_t():
    def with_maps(validation, test):
        rows = pd.DataFrame({"seed": 0, "tokens": [1, 2], "validation_map": validation, "test_map": test})
        return curves.Curve("tree_links", rows)

    best = curves.best_of([with_maps([0.5, 0.6], [0.1, 0.9]), with_maps([0.4, 0.7], [0.8, 0.2])])
    assert list(best.means) == [0.1, 0.2]


def test_no_winner_of_a_headline_sits_at_the_end_of_a_range():
    headlines = contrasts.contrasts().headlines
    assert {name: ends for name, one in headlines.items() if (ends := one.flat.open_ends + one.curved.open_ends)} == {}


def test_the_smallest_p_value_is_multiplied_by_all_the_tests_of_the_design():
    found = contrasts.contrasts()
    tests = [test for one in (*found.headlines.values(), *found.twins, found.control) for test in one.tests if test]
    clearest = min(tests, key=lambda test: test.p_value)
    assert clearest.p_adjusted / clearest.p_value == pytest.approx(84)


def test_an_interval_has_the_digits_to_show_its_width():
    assert words.interval(3.512, 3.229, 3.82, "×") == "3.51× [3.23, 3.82]"
    assert words.interval(-0.00041, -0.00062, -0.0002, sign="+") == "−0.00041 [−0.00062, −0.00020]"


def test_a_cell_trained_again_has_its_id_and_is_closer_to_its_published_value_than_seeds_are(monkeypatch):
    monkeypatch.setattr(rerun, "run_sweep", lambda spec, store, progress: run_here(Store(store), spec))
    found = rerun.rerun("tree_distance")
    assert abs(found.again - found.published) < found.seed_spread < 0.1 * found.published
