"""The published findings follow from the committed tables, and those from the committed specs."""

import re

import numpy as np
import pytest

from hyt_core.store import Store
from study import curves, redraw, rerun, tables, words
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


@pytest.mark.parametrize("name", [name for name, path in tables.SPECS.items() if path.parent.name == "specs"])
def test_a_table_has_the_whole_grid_of_its_spec(name):
    spec, trials, reported = tables.read_spec(name), tables.read_trials(name), tables.read_reported(name)
    for setting, values in (spec.get("tune", {}) | spec.get("vary", {})).items():
        for _, of_one_curvature in trials.groupby("curvature"):
            assert set(of_one_curvature[tables.column_of(setting)]) == set(map(float, values))
    assert set(trials.status) <= {"ok", "diverged"}
    assert sorted(set(reported.curvature)) == spec["curvatures"]
    sizes = reported.groupby(["model_dim", "curvature", "tokens"]).size()
    assert set(sizes) == {spec["seeds"]}
    assert len(sizes) == reported.model_dim.nunique() * len(spec["curvatures"]) * len(spec["token_counts"])


def test_holm_multiplies_by_the_tests_that_remain_and_keeps_their_order():
    np.testing.assert_allclose(curves.holm([0.01, 0.04, 0.03, 0.005, 0.6]), [0.04, 0.09, 0.09, 0.025, 0.6])
    assert curves.holm([0.6, 0.7]) == [1, 1]


def test_an_interval_has_the_digits_to_show_its_width():
    assert words.interval(3.512, 3.229, 3.82, "×") == "3.51× [3.23, 3.82]"
    assert words.interval(-0.00041, -0.00062, -0.0002, sign="+") == "−0.00041 [−0.00062, −0.00020]"


def test_a_cell_trained_again_has_its_id_and_is_closer_to_its_published_value_than_seeds_are(monkeypatch):
    monkeypatch.setattr(rerun, "run_sweep", lambda spec, store, progress: run_here(Store(store), spec))
    found = rerun.rerun("tree")
    assert abs(found.again - found.published) < found.seed_spread < 0.1 * found.published
