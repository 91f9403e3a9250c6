"""A cluster that someone else runs: a head that trains nothing, workers that cannot see its files, and S3."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR

from hyt_core import load_sweep
from hyt_core.sweep.cluster.jobs import Jobs
from hyt_core.sweep.cluster.node import free_port
from tests.programs import Hyt, Service, client_settings, with_mounts
from tests.support import ROOT, wait_for

pytestmark = pytest.mark.ray

CALLABLE = """
import sys
import helper
from hyt_core import run_sweep

def letters(train, test, device):
    return {"test_letters": helper.letters(train) + helper.letters(test), "test_on_a_gpu": int(device == "cuda")}

spec = {"data": {"source": "large.txt"}, "train_sizes": "all", "seeds": 1, "resources": {"device": "cuda"}}
print(run_sweep(spec | {"model": {"kind": "function", "function": letters}}, sys.argv[1]).id)
"""


@pytest.fixture(scope="module")
def head(s3_server):
    port = free_port()
    with Hyt("ray", "--port", port, "--jobs-port", free_port(), "--num-cpus", 0) as head:
        head.address, head.settings = f"127.0.0.1:{port}", client_settings(head)
        head.url = head.settings["RAY_API_SERVER_ADDRESS"]
        yield head


def worker(head, environment, *flags):
    """A node with no key to S3, whose temporary folder is its own. That hides the data, the cache, the head's files and
    Tune's; only the installed code and the puppet's strings are mounted back."""
    kept = list(enumerate(shlex.quote(str(path)) for path in (ROOT, sys.prefix, environment["PUPPET"])))
    script = [
        *(f"exec {3 + i}< {path}" for i, path in kept),
        f"mount -t tmpfs tmpfs {shlex.quote(tempfile.gettempdir())}",
        *(f"mkdir -p {path} && mount --no-canonicalize --rbind /proc/self/fd/{3 + i} {path}" for i, path in kept),
        'test ! -e "$HYT_DATA_DIR"',
    ]
    token = {"RAY_AUTH_TOKEN": Path(head.settings["RAY_AUTH_TOKEN_PATH"]).read_text()}
    environment = environment | token | {"AWS_SECRET_ACCESS_KEY": "none"}
    return Hyt("ray", "--join", head.address, "--num-cpus", 1, *flags, env=environment, prefix=with_mounts(*script))


def test_workers_need_no_shared_files_and_a_lost_node_or_service_costs_nothing(
    head, s3_server, strings, puppet_environment, tokenizer, tmp_path
):
    (data := tmp_path / "data").mkdir()
    (data / "lines.txt").write_text("".join(f"line number {i}\n" for i in range(300)))
    (data / "tokenizer.json").write_bytes(Path(tokenizer).read_bytes())
    store, environment = f"{s3_server}/cluster", puppet_environment | {"HYT_DATA_DIR": data}
    environment["CUDA_VISIBLE_DEVICES"] = "99"  # the nodes claim a GPU that torch cannot use
    with ExitStack() as running:
        nodes = [running.enter_context(worker(head, environment, "--num-gpus", 1)) for _ in range(2)]
        service = running.enter_context(Service(store, "--ray-address", head.url, env=environment))
        wait_for(lambda: len(Jobs(head.url).capacity().nodes) == 3)

        gates = [strings.tell("wait", seed) for seed in (2, 3)]
        sweep_id = service.submit(strings.spec(6))
        wait_for(lambda: strings.starts()[2] and strings.starts()[3])
        for process in nodes[0].descendants():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        service.stop(signal.SIGKILL)
        for gate in gates:
            gate.unlink()
        service = running.enter_context(Service(store, "--ray-address", head.url, env=environment))
        assert service.finish(sweep_id)["state"] == "succeeded"
        assert sorted(strings.starts().values()) == [1, 1, 1, 1, 1, 2]
        rows = pd.read_parquet(service.status(sweep_id)["results"])
        assert list(rows.seed) == list(range(6))
        assert (set(rows.gpus), set(rows.device)) == ({0}, {"cpu"})
        warnings = " ".join(service.status(sweep_id)["warnings"])
        assert re.search(r"Ray counts GPU \d+ on \S+, but torch .*\. So the cells ran on CPUs", warnings)

        # The data reaches the worker through Ray alone, and cells for the cohort engine still get a row each.
        spec = {
            "data": {"source": "lines.txt", "tokenizer": "tokenizer.json"},
            "model": {"dim": 8},
            "train": {"epochs": 1, "engine": "cohort"},
            "curvatures": [0, 1],
            "token_counts": [500, 1000],
            "seeds": 2,
        }
        (path := tmp_path / "spec.json").write_text(json.dumps(spec))
        done = Hyt("run", path, "--store", store, "--json", env=environment | {"RAY_ADDRESS": head.address}).result()
        rows = load_sweep(done["id"], store).trials
        assert (len(rows), set(rows.engine), rows.test_rmse.nunique()) == (8, {"cohort"}, 8)

        # So do a callable, the module of the user's own that it calls, and the text. It gets a GPU since it asks.
        # This corpus is large, so the node copies it to its own disk.
        lines = [f"{i} {'x' * 60_000}" for i in range(300)]
        (data / "large.txt").write_text("\n".join(lines))
        (tmp_path / "helper.py").write_text("def letters(rows): return rows.text.str.len().sum()")
        (tmp_path / "script.py").write_text(CALLABLE)
        variables = {name: str(value) for name, value in environment.items()} | {"RAY_ADDRESS": head.address}
        printed = subprocess.check_output(
            [sys.executable, "script.py", store], cwd=tmp_path, env=os.environ | variables
        )
        (row,) = load_sweep(printed.decode().strip(), store).trials.itertuples()
        assert (row.status, row.gpus, row.test_on_a_gpu) == ("ok", 1, 1), row.error
        assert row.test_letters == sum(map(len, lines))


def test_a_gpu_and_a_cpu_share_one_sweep_with_one_warm_worker_each(tmp_path):
    hook = {WORKER_PROCESS_SETUP_HOOK_ENV_VAR: "tests.sweep.pretend_gpu.install", "PYTHONPATH": ROOT}
    spec = {
        "task": {"kind": "holder"},
        "curvatures": [0, 1],
        "token_counts": ["1k", "100k", "200k", "400k"],
        "seeds": 12,
    }
    (path := tmp_path / "spec.json").write_text(json.dumps(spec))
    port = free_port()
    with Hyt("ray", "--port", port, "--jobs-port", free_port(), "--num-cpus", 2, "--num-gpus", 1, env=hook) as node:
        address = {
            "RAY_ADDRESS": f"127.0.0.1:{port}",
            "RAY_AUTH_TOKEN_PATH": client_settings(node)["RAY_AUTH_TOKEN_PATH"],
        }
        done = Hyt("run", path, "--store", tmp_path, "--json", env=address).result()
    rows = load_sweep(done["id"], tmp_path).trials
    assert set(zip(rows.device, rows.gpus, strict=True)) == {("cpu", 0), ("cuda", 1)}
    assert (rows.groupby(["tokens", "seed"]).device.nunique().max(), set(rows.device[rows.tokens == 400_000])) == (
        1,
        {"cuda"},
    )
    assert rows.groupby("device").versions.nunique().max() <= 2  # one may be lost while the other is starting


def test_heads_that_start_together_take_different_ports():
    with Hyt("ray", "--num-cpus", 1) as one, Hyt("ray", "--num-cpus", 2) as other:
        urls = [client_settings(head)["RAY_API_SERVER_ADDRESS"] for head in (one, other)]
        assert [[node["CPU"] for node in Jobs(url).capacity().nodes] for url in urls] == [[1], [2]]
