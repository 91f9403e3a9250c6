import json
import socket
import subprocess
import sys

import pytest

from hyt_core.sweep.cluster.node import free_port
from hyt_service.cli import main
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
