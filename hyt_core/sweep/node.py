"""A Ray node started by the product."""

import socket
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from hyt_core.sweep.jobs import ClusterError, Jobs
from hyt_core.sweep.quiet import quiet_environment
from hyt_core.sweep.tether import Tethered

LOOPBACK = "127.0.0.1"
_START_SECONDS = 120


class Node:
    """A head, or with `join` a worker of the head at that address. It dies with this process.

    A head takes Ray's usual ports if they are free, so that `ray job submit` finds it with no flags.
    """

    def __init__(
        self,
        *,
        join: str | None = None,
        host: str = LOOPBACK,
        port: int | None = None,
        jobs_port: int | None = None,
        options: Sequence[str] = (),
        variables: dict[str, str] | None = None,
    ) -> None:
        self._host, self._variables = socket.gethostbyname(host), variables or {}
        port, jobs_port = port or free_port(6379), jobs_port or free_port(8265)
        self.address, self.jobs_url = join or f"{self._host}:{port}", f"http://{self._host}:{jobs_port}"
        head = ["--head", f"--port={port}", f"--dashboard-host={self._host}", f"--dashboard-port={jobs_port}"]
        self._is_head, self._options = join is None, [*([f"--address={join}"] if join else head), *options]
        self.process = Tethered(self._prepare)

    def wait_until_ready(self) -> None:
        jobs, deadline = Jobs(self.jobs_url), time.monotonic() + _START_SECONDS
        while self.process.exit_code() is None and time.monotonic() < deadline:
            try:
                if jobs.capacity().nodes:
                    return
            except ClusterError:
                time.sleep(0.2)
        output = self.process.last_output()
        self.stop()
        raise ClusterError(f"Ray did not start: {output}")

    def restart(self) -> None:
        """On the same ports."""
        self.process.stop()
        self.process = Tethered(self._prepare)

    def stop(self) -> None:
        self.process.stop()

    def _prepare(self, scratch: Path) -> tuple[list[str], dict[str, str]]:
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]
        command += [f"--node-ip-address={self._host}", f"--dashboard-agent-listen-port={free_port()}"]
        command += ["--min-worker-port=0", "--max-worker-port=0"]  # any free ports, so that nodes can share a machine
        if self._is_head:
            command += [f"--temp-dir={scratch}", f"--ray-client-server-port={free_port()}"]
        return command + self._options, quiet_environment(scratch, loopback=self._host == LOOPBACK) | self._variables


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, preferred))
        except OSError:
            probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
