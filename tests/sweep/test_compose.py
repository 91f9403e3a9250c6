"""docker-compose.yml, as docker-compose reads it, with its commands run as plain processes on loopback."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from hyt_core.sweep.cluster.node import free_port
from tests.programs import Hyt, program
from tests.support import wait_for

SECRETS = {"HYT_TOKEN": "for-callers", "RAY_AUTH_TOKEN": "for-nodes"}


def configuration(secrets):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"]
    return subprocess.run(command, env=os.environ | secrets, capture_output=True, text=True)


def test_it_needs_both_secrets_and_runs_nothing_as_root_or_on_a_public_port():
    assert all(name in configuration(SECRETS | {name: ""}).stderr for name in SECRETS)
    services = json.loads(configuration(SECRETS).stdout)["services"]
    assert {(one["user"], one["environment"]["RAY_AUTH_TOKEN"]) for one in services.values()} == {("1000", "for-nodes")}
    assert [port["host_ip"] for one in services.values() for port in one.get("ports", [])] == ["127.0.0.1"] * 2
    assert services["gpu-worker"]["profiles"] == ["gpu"]


def test_keys_to_s3_reach_the_head_and_the_service_alone_and_the_hub_s_the_workers_too():
    keys = {"HF_TOKEN": "hub", "AWS_SECRET_ACCESS_KEY": "s3"}
    services = json.loads(configuration(SECRETS | keys).stdout)["services"]
    assert {name for name, one in services.items() if keys.items() <= one["environment"].items()} == {"head", "service"}
    assert {one["environment"]["HF_TOKEN"] for one in services.values()} == {"hub"}
    assert services["head"]["environment"].get("AWS_SESSION_TOKEN") is None, "an empty value is not an unset one"
    assert all("--object-store-memory" in one["command"] for name, one in services.items() if name != "service")


@pytest.mark.ray
def test_its_commands_and_health_checks_make_a_working_service(tmp_path):
    services = json.loads(configuration(SECRETS).stdout)["services"]
    here = {"head": "127.0.0.1", "0.0.0.0": "127.0.0.1"}
    here |= {port: str(free_port()) for port in ("6379", "8265", "8000")}

    def local(words):
        return [re.sub(r"\b(head|0\.0\.0\.0|6379|8265|8000)\b", lambda found: here[found[0]], word) for word in words]

    with ExitStack() as running:
        for name in ("service", "head", "worker"):
            command, check = local(services[name]["command"]), local(services[name]["healthcheck"]["test"])
            assert (command[0], check[:2]) == ("hyt", ["CMD", "python"])
            given = {key: value for key, value in services[name]["environment"].items() if value is not None}
            running.enter_context(Hyt(*command[1:], env=given | {"HYT_STORE": tmp_path}))
            probe = [sys.executable, *check[2:]]
            wait_for(lambda probe=probe: subprocess.run(probe, capture_output=True).returncode == 0, every=1)
        headers = {"Authorization": "Bearer for-callers"}
        http = httpx.Client(base_url=f"http://127.0.0.1:{here['8000']}", headers=headers, timeout=60)
        spec = {"task": {"kind": "holder"}, "model": {"kind": "kst"}, "token_counts": [100, 1000], "seeds": 2}
        path = http.post("/sweeps", json=spec).headers["location"]
        wait_for(lambda: http.get(path).json()["state"] not in ("queued", "running"))
        assert http.get(path).json()["trials"]["ok"] == 4
