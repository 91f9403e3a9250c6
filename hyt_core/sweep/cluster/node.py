"""A Ray node started by the product."""

import shlex
import socket
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hyt_core.settings import InputError
from hyt_core.sweep.cluster.child_process import ChildProcess
from hyt_core.sweep.cluster.jobs import ClusterError, Jobs
from hyt_core.sweep.cluster.offline import offline_environment, token_variables
from hyt_core.sweep.planning.placement import usable_cpus

LOOPBACK = "127.0.0.1"
_START_SECONDS = 120

# The setting that keeps Ray on loopback also makes `ray start` decline to join a head, as if this were Windows. Only
# the command's own copy of it is changed here; all the code that chooses addresses still sees the real one.
_JOIN_ON_LOOPBACK = (
    "import types, ray.scripts.scripts as cli; "
    "cli.ray_constants = types.SimpleNamespace(**vars(cli.ray_constants) | {'ENABLE_RAY_CLUSTER': True}); "
    "cli.main()"
)
# Ray Client's server needs a port that is chosen in advance, and the head stops if another program gets there first.
# Nothing here uses it, and `ray start` has no flag that leaves it out.
_WITHOUT_A_CLIENT_SERVER = (
    "import ray.scripts.scripts as cli; cli.get_ray_client_dependency_error = lambda: 'not wanted'; cli.main()"
)


class Node:
    """A head, or with `join` a worker of the head at that address. It dies with this process.

    A head takes Ray's usual ports if they are free, so that `ray job submit` finds it with no flags.
    """

    def __init__(
        self,
        *,
        join: str | None = None,
        host: str | None = None,
        port: int | None = None,
        jobs_port: int | None = None,
        options: Sequence[str] = (),
    ) -> None:
        try:
            self._host = socket.gethostbyname(host) if host else _facing(join) if join else LOOPBACK
        except (OSError, UnicodeError) as error:
            raise ClusterError(f"{host or join} cannot be found: {error}") from error
        listen(self._host, 0, "--host").close()  # Ray would spend minutes on it
        self._name = f"hyt-{uuid.uuid4().hex}"
        self._reservations = list[socket.socket]()
        if not join:
            port, jobs_port = self._reserve(port, 6379, "--port"), self._reserve(jobs_port, 8265, "--jobs-port")
        self.address = join or f"{self._host}:{port}"
        self.jobs_url = f"http://{self._host}:{jobs_port}"
        head = ["--head", f"--port={port}", f"--dashboard-host={self._host}", f"--dashboard-port={jobs_port}"]
        if not any(option.startswith("--num-cpus") for option in options):
            options = [*options, f"--num-cpus={usable_cpus()}"]  # Ray would ignore this process' affinity
        self._is_head = join is None
        self._options = [*([f"--address={join}"] if join else head), *options]
        self.process = ChildProcess(self._prepare)

    def wait_until_ready(self) -> None:
        jobs = Jobs(self.jobs_url)
        deadline = time.monotonic() + _START_SECONDS
        while self.process.exit_code() is None and time.monotonic() < deadline:
            with suppress(ClusterError):
                if any(node["node_name"] == self._name for node in jobs.nodes()):  # and not another head's API
                    return
            time.sleep(0.2)
        output = self.process.last_output()
        self.stop()
        raise ClusterError(f"Ray did not start: {output}")

    def client_settings(self) -> str:
        """Return a shell line that points programs at this head. It names the token's file, never the token."""
        path = token_variables().get("RAY_AUTH_TOKEN_PATH")
        token = f" RAY_AUTH_TOKEN_PATH={shlex.quote(path)}" if path else ""
        return f"export RAY_API_SERVER_ADDRESS={self.jobs_url}{token}"

    def restart(self) -> None:
        """Start the node again, on the same ports."""
        self.process.stop()
        self.process = ChildProcess(self._prepare)

    def stop(self) -> None:
        self.process.stop()
        for reservation in self._reservations:
            reservation.close()

    def _reserve(self, wanted: int | None, usual: int, flag: str) -> int:
        """Choose a port, and keep it from other heads for as long as this one lives.

        Ray opens its ports seconds after it starts, so two heads would both find the same one free. The UDP port of the
        same number stands for the reservation: only one process can hold it, and it leaves the TCP port to Ray.
        """
        for preferred in (usual, *[0] * 20):
            port = wanted or free_port(preferred, self._host)
            listen(self._host, port, flag).close()
            reservation = socket.socket(type=socket.SOCK_DGRAM)
            self._reservations.append(reservation)
            with suppress(OSError):
                reservation.bind((self._host, port))
                return port
        raise InputError(f"{self._host} port {port} is taken by another head that is starting", flag)

    def _prepare(self, scratch: Path) -> tuple[list[str], dict[str, str]]:
        loopback = self._host == LOOPBACK
        worker = ["-c", _JOIN_ON_LOOPBACK] if loopback else ["-m", "ray.scripts.scripts"]
        ray = ["-c", _WITHOUT_A_CLIENT_SERVER] if self._is_head else worker
        command = [sys.executable, *ray, "start", "--block", "--disable-usage-stats"]
        command += [f"--node-ip-address={self._host}", f"--node-name={self._name}"]
        command += ["--dashboard-agent-listen-port=0"]  # an agent that finds its port taken lives on, and takes no job
        command += ["--min-worker-port=0", "--max-worker-port=0"]  # any free ports, so that nodes can share a machine
        command += [f"--temp-dir={scratch}"]  # nodes that shared one would race for their sockets' names
        return command + self._options, offline_environment(scratch, loopback=loopback)


def listen(host: str, port: int, flag: str) -> socket.socket:
    """Open a listening socket, or raise an `InputError` that blames `flag`."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}{f' port {port}' if port else ''}: {error}", flag) from error


def _facing(address: str) -> str:
    """Return this machine's address on the way to `host:port`. A UDP connect sends nothing."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((address.rpartition(":")[0], 9))
        return str(probe.getsockname()[0])


def free_port(preferred: int = 0, host: str = LOOPBACK) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, preferred))
        except OSError:
            probe.bind((host, 0))
        return int(probe.getsockname()[1])
