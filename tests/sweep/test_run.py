"""`hyt run` and `run_sweep` on a Ray of their own."""

import ipaddress
import json
import re
import runpy
import signal

import pandas as pd
import pytest

from tests.programs import Hyt, is_gone, program
from tests.support import ROOT, wait_for

pytestmark = pytest.mark.ray


def test_the_pandas_example_recovers_the_known_rate_through_tune_and_the_store(tmp_path, monkeypatch):
    monkeypatch.setenv("HYT_STORE", str(tmp_path))
    left = runpy.run_path("examples/with_pandas.py")
    (fit,) = left["fits"].itertuples()
    assert (left["sweep"].state, len(left["trials"]), fit.minimax_exponent) == ("succeeded", 75, 0.25)
    assert fit.exponent == pytest.approx(0.25, abs=0.03)


def test_ctrl_c_and_the_same_command_carries_on_and_ray_contacts_nothing(strings, puppet_environment, tmp_path):
    (spec := tmp_path / "spec.json").write_text(json.dumps(strings.spec(4, resources={"max_concurrent": 1})))
    gate, environment = strings.tell("wait", 2), puppet_environment | {"PYTHONPATH": ROOT}
    command = ("run", spec, "--store", "relative", "--json")
    with Hyt(*command, env=environment, cwd=tmp_path) as run:
        wait_for(lambda: strings.starts()[2])
        started = run.descendants()
        assert run.stop(signal.SIGINT) == 1
    assert "the same command carries on" in run.stderr
    assert "Traceback" not in run.stderr
    wait_for(lambda: all(map(is_gone, started)), 30)
    (listed,) = Hyt("list", "--store", tmp_path / "relative", "--json").result()["sweeps"]
    assert (listed["state"], len(pd.read_parquet(listed["results"]))) == ("interrupted", 2)

    gate.unlink()
    calls = ["-e", "trace=connect,sendto,sendmsg,sendmmsg", "-s", "0", "-o", trace := tmp_path / "trace"]
    with Hyt(*command, env=environment, cwd=tmp_path, prefix=[program("strace"), "-f", "--seccomp-bpf", *calls]) as run:
        assert run.result()["trials"]["ok"] == 4
    assert strings.starts() == {0: 1, 1: 1, 2: 2, 3: 1}
    reached = re.findall(r'(?:connect|send\w+)\(.*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text())
    addresses = [ipaddress.ip_address(address.removeprefix("::ffff:")) for address in set(reached)]
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses


def test_a_second_run_shares_the_first_one_s_ray_and_outlives_it(strings, puppet_environment, tmp_path):
    for c in (0, 1):
        (tmp_path / f"{c}.json").write_text(json.dumps(strings.spec(2, [c], resources={"max_concurrent": 1})))
    gates = [strings.tell("wait", 0, c) for c in (0, 1)]

    def run(c):
        return Hyt("run", tmp_path / f"{c}.json", "--store", tmp_path, "--json", env=puppet_environment)

    with run(0) as first:
        wait_for(strings.starts)
        started = first.descendants()
        with run(1) as second:
            wait_for(lambda: strings.starts()[0] == 2)
            for gate, one in zip(gates, (first, second), strict=True):
                gate.unlink()
                assert one.result()["trials"]["ok"] == 2
    assert strings.starts() == {0: 2, 1: 2}
    wait_for(lambda: all(map(is_gone, started)), 60)
