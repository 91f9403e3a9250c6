import json
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from hyt_core.results.charts.figures import FigureKind
from hyt_core.sweep.cluster.node import free_port
from hyt_core.training.result import Result
from hyt_service.cli import main
from hyt_service.presets import PRESETS
from tests.filling import SPEC, by_a_known_law, fill


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.yaml"], "no spec file"),
        (["demo", "--set", "model.dims=3"], "did you mean 'dim'"),
        (["demo", "--set", "resources.cpus=1000"], "resources.cpus: no node has"),
        (["show", "0123456789abcdef"], "no sweep"),
        (["fit", "absent.csv"], "cannot be read"),
        (["data", "inspect", "absent.csv"], "no file"),
        (["ray", "--jobs-port", "70000"], "--jobs-port: cannot listen"),
        (["construct", "--d", "8", "--n", "8"], "cells"),
    ],
)
def test_bad_input_gets_one_message_and_exit_code_2(arguments, message, capsys):
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), message in err) == ("", 1, True)


def test_a_head_does_not_start_on_a_port_that_is_taken(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["ray", "--port", str(taken.getsockname()[1])]) == 2
    assert "--port: cannot listen" in capsys.readouterr().err


def test_a_cluster_that_is_away_is_named_at_once(monkeypatch, capsys):
    monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{free_port()}")
    assert main(["demo"]) == 1
    assert "(RAY_ADDRESS) cannot be reached" in capsys.readouterr().err


def test_a_hole_gives_exit_code_1_and_a_dry_run_counts_it(store, tmp_path, capsys):
    sweep = fill(store, train=lambda cell, _: by_a_known_law(cell) if cell.seed else None)
    assert main(["show", sweep.id, "--store", store.uri]) == 1
    assert "20 ok, 10 pending" in capsys.readouterr().out
    (spec := tmp_path / "spec.json").write_text(json.dumps(SPEC))
    assert main(["run", str(spec), "--store", store.uri, "--dry-run", "--json", "--seeds", "4"]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert (plan["cells"], plan["reused"], plan["to_run"]) == (40, 20, 20)


@pytest.mark.parametrize(
    ("name", "start"), [("a.html", "<!doctype"), ("a.tex", "\\begin{tabular}"), ("a.svg", "<?xml")]
)
def test_a_report_takes_its_form_from_its_name(name, start, store, tmp_path):
    assert main(["report", fill(store).id, "--store", store.uri, "-o", str(tmp_path / name)]) == 0
    assert start in (tmp_path / name).read_text()[:200]


def test_construct_measures_an_error_within_its_bound(tmp_path, capsys):
    assert main(["construct", "mean", "--points", "40", "--plot", str(tmp_path / "a.png"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert 0 < found["error"] <= found["error_bound"] <= 0.125
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_help_imports_nothing_heavy():
    script = "import sys, hyt_service.cli; print({'numpy', 'pandas', 'torch', 'ray', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("kind", [kind for kind in get_args(FigureKind) if kind not in ("embeddings", "local")])
def test_every_kind_of_figure_is_written(kind, store, tmp_path):
    def sized(cell, _):
        result = by_a_known_law(cell)
        result.scores["excess_rmse"] += 1 / cell.settings.model.dim
        return replace(result, parameters=100 * cell.settings.model.dim)

    sweep = fill(store, SPEC | {"curvatures": [0], "vary": {"model.dim": [2, 4, 8]}}, sized)
    assert main(["report", sweep.id, "--store", store.uri, "--kind", kind, "-o", str(tmp_path / "a.png")]) == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_metric_without_a_history_is_plotted_against_tokens_even_at_one_t(store):
    sweep = fill(store, SPEC | {"token_counts": [1000]})
    assert sweep.plot().axes[0].get_xlabel() == "Epoch"
    assert sweep.plot(metric="excess_rmse").axes[0].get_xlabel() == "Training tokens t"


@pytest.mark.parametrize(
    ("flags", "source"),
    [
        ([], "synthetic:tree"),
        (["--seeds", "3", "--set", "model.dim=4"], "synthetic:tree"),
        (["plane", "--token-counts", "2k"], "synthetic:plane"),
        (["--token-counts", "8k", "16k"], "synthetic"),
        (["--epochs", "1"], "synthetic"),
        (["--task", "teacher"], "synthetic"),
    ],
)
def test_the_demo_is_the_tree_unless_its_flags_are_the_first_releases_for_text(flags, source, store, capsys):
    assert main(["demo", *flags, "--store", store.uri, "--dry-run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["spec"]["data"]["source"] == source


@pytest.mark.parametrize(("flags", "name"), [(["--seeds", "3"], "graph-rivals"), (["--set", "model.depth=2"], "tree")])
def test_the_demo_has_its_control_unless_its_flags_may_be_hyt_s(flags, name, store, capsys):
    assert main(["demo", *flags, "--store", store.uri, "--dry-run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["spec"]["name"] == name


@pytest.mark.parametrize(
    ("study", "factor", "verdict"),
    [
        ("graph-rivals", 1.25, "saved data"),
        ("graph-rivals", 0.8, "cost data"),
        ("tree", 2, "saved data"),
        ("plane", 0.5, "cost data"),
    ],
)
def test_the_demo_says_what_was_measured(study, factor, verdict, store, capsys):
    def with_more_data(cell, _):
        noise = np.random.default_rng([cell.seed, cell.tokens, int(cell.curvature)]).normal(1, 0.0002)
        error = (cell.tokens * (factor if cell.curvature else 1)) ** -0.5 * noise
        scores = {"test_rmse": error, "validation_rmse": abs(cell.settings.train.lr - 0.03), "baseline_rmse": 1.0}
        return Result(status="ok", scores=scores, trial_seconds=1.0, weights=b"kept")

    sweep = fill(store, PRESETS[study], with_more_data)
    assert main(["demo", study, "--store", store.uri]) == 0
    out, err = capsys.readouterr()
    said = " ".join(out.split())
    assert f"curvature {verdict}. For the same error, the flat model needed {factor:.2f}× as much data" in said
    assert ("gain" in said) == (factor > 1)
    assert (f"hyt show {sweep.id}" in said, sweep.status.results in said, "Warning" in err) == (True, True, False)
    assert Path(said.rpartition(" ")[2]).read_bytes().startswith(b"\x89PNG")
