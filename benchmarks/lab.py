"""A cluster and a service whose processes can be killed, for the benchmarks that kill them."""

import random
import signal
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil

from hyt_core import Sweep
from hyt_core.sweep.cluster.jobs import ClusterError, Jobs
from hyt_core.sweep.cluster.node import free_port
from tests.programs import Hyt, Service, client_settings
from tests.support import wait_for
from tests.sweep.strings import FUNCTION

VICTIMS = {"worker": "ray::Worker", "scheduler": "-m hyt_core.sweep.scheduling.scheduler", "head": "/gcs_server "}

_TIMINGS = ["train_seconds", "trial_seconds"]


class Lab:
    """A head and a service, each a process of its own. With `node_cpus`, the trials run on a further node.

    As under docker-compose, whatever dies is started again.
    """

    def __init__(self, store: Path, node_cpus: int = 0) -> None:
        self._store = store
        self._node_cpus = node_cpus
        self._port = free_port()
        self._ports = ("--port", self._port, "--jobs-port", free_port())
        self.node = None
        self._start_head()
        self._start_service()
        wait_for(lambda: self.service.http.get("/healthz").is_success)

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            self._describe()
        for program in filter(None, (self.service, self.node, self.head)):
            program.stop()

    def kill(self, kind: str, chance: random.Random) -> None:
        """The kind is one of `VICTIMS`, `service`, `node`, or `workers` for all of them."""
        if kind == "service":
            self.service.stop(signal.SIGKILL)
            self._start_service()
        elif kind == "node":
            self._kill(self.node.descendants())
            self._start_node()
        elif kind == "workers":
            self._kill((self.node or self.head).descendants(VICTIMS["worker"]))
        else:
            self._kill([chance.choice(wait_for(lambda: self.head.descendants(VICTIMS[kind]), 300))])
        if kind == "head":
            self.head.process.wait(120)
            self._start_head()

    def _describe(self) -> None:
        """Print what would tell why the sweeps stand still, before it is cleared away."""
        for name, program in {"head": self.head, "service": self.service}.items():
            processes = "\n".join(" ".join(process.cmdline())[:150] for process in program.descendants())
            print(f"The {name}, with exit code {program.process.poll()}:\n{program.stderr[-3000:]}\n{processes}")
        print([path.read_text() for path in self._store.glob("*.json")])
        with suppress(httpx.HTTPError, ClusterError):
            print(self.service.http.get("/healthz").text)
            print(
                [(sweep["state"], sweep["waiting_for"]) for sweep in self.service.http.get("/sweeps").json()["sweeps"]]
            )
            jobs = Jobs(self._url)
            for job in jobs.call("GET", "/api/jobs/"):
                print(job, jobs.call("GET", f"/api/jobs/{job['submission_id']}/logs") if job["submission_id"] else "")

    def _kill(self, processes: list[psutil.Process]) -> None:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _start_head(self) -> None:
        self.head = Hyt("ray", *self._ports, *(("--num-cpus", 0) if self._node_cpus else ()))
        self._url = client_settings(self.head)["RAY_API_SERVER_ADDRESS"]
        if self._node_cpus:
            self._start_node()

    def _start_node(self) -> None:
        if self.node:
            self.node.stop()
        self.node = Hyt("ray", "--join", f"127.0.0.1:{self._port}", "--num-cpus", self._node_cpus)

    def _start_service(self) -> None:
        self.service = Service(self._store, "--ray-address", self._url, env={"HYT_FACTORIES": FUNCTION})


def assert_equal_results(one: Sweep, other: Sweep) -> None:
    pd.testing.assert_frame_equal(*(sweep.trials.drop(columns=_TIMINGS) for sweep in (one, other)), check_exact=True)
    pd.testing.assert_frame_equal(one.history, other.history, check_exact=True)
    pd.testing.assert_frame_equal(one.fits, other.fits, check_exact=True)
