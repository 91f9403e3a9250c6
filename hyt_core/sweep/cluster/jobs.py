"""A cluster, seen through its Jobs API.

This speaks the REST API directly. Ray's own client has no timeouts, so a frozen head would freeze the service, and it
lets environment variables override the address that it was given.
"""

import os
import shlex
import socket
import sys
import uuid
from typing import Any

import requests

from hyt_core.sweep.cluster.offline import ADDRESS_VARIABLES, client_variables, read_token
from hyt_core.sweep.planning.placement import Capacity

_LOST = 137  # as if killed: the cluster no longer knows the job


class ClusterError(RuntimeError):
    """Ray cannot be reached, or refuses us."""


def given_address() -> str | None:
    return next((value for value in map(os.environ.get, ADDRESS_VARIABLES) if value and value != "local"), None)


class Jobs:
    def __init__(self, address: str) -> None:
        """`address` is the dashboard's URL, or the head's `host:port`."""
        self.address = address
        self._url = address.rstrip("/") if address.startswith(("http://", "https://")) else None

    def nodes(self) -> list[dict[str, Any]]:
        """List the live nodes."""
        answer = self.call("GET", "/api/v0/nodes?limit=10000")
        try:
            return [node for node in answer["data"]["result"]["result"] if node["state"] == "ALIVE"]
        except (KeyError, TypeError) as error:  # a head that is starting answers before it can list them
            raise ClusterError(f"Ray at {self.address} cannot list its nodes yet: {str(answer)[:300]}") from error

    def capacity(self) -> Capacity:
        return Capacity([node["resources_total"] for node in self.nodes()], autoscales())

    def check(self) -> None:
        """Raise `ClusterError` unless the cluster could run a trial."""
        if not self.capacity().has_workers:
            raise ClusterError(f"Ray at {self.address} has no live node with a CPU")

    def call(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        """Call the API. Returns the answer's JSON, or None if there is no such job."""
        try:
            token = read_token()
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            with requests.Session() as session:
                session.trust_env = False  # no proxy between a service and its cluster
                answer = session.request(method, self._find() + path, json=body, headers=headers, timeout=(2, 15))
            if answer.status_code in (401, 403):
                raise ClusterError(f"Ray at {self.address} refuses our token; set RAY_AUTH_TOKEN to the cluster's")
            if answer.status_code == 404 and path.startswith("/api/jobs/hyt-"):
                return None
            if not answer.ok:
                raise ClusterError(f"Ray at {self.address} answered {answer.status_code}: {answer.text[-300:]}")
            return answer.json()
        except OSError as error:
            raise ClusterError(f"Ray at {self.address} cannot be reached ({type(error).__name__})") from error

    def _find(self) -> str:
        if self._url is None:
            host, _, port = self.address.removeprefix("ray://").rpartition(":")
            if port.isdigit():  # Ray would retry a closed port for minutes
                socket.create_connection((host, int(port)), timeout=2).close()
            self._url = _dashboard_url(self.address)
        return self._url


def autoscales() -> bool:
    """Tell whether the operator says that the cluster autoscales; Ray does not tell its clients."""
    return os.environ.get("HYT_AUTOSCALING", "").lower() in ("1", "true", "yes")


def _dashboard_url(address: str) -> str:
    os.environ.update(client_variables(address))  # Ray reads them on import
    from ray.dashboard.utils import get_address_for_submission_client

    try:
        return str(get_address_for_submission_client(address))
    except Exception as error:
        raise ClusterError(f"no Jobs API found for Ray at {address}: {error}") from error


def scheduler_arguments(store_uri: str, started_for: str) -> list[str]:
    """Return Python's arguments for running the scheduler."""
    return ["-m", "hyt_core.sweep.scheduling.scheduler", store_uri, "--for", started_for]


class SchedulerJob:
    """The scheduler, as a Ray job. Its command holds the store and a sweep's id, and never text from a request."""

    def __init__(self, jobs: Jobs, store_uri: str, started_for: str) -> None:
        self._jobs = jobs
        self._path = f"/api/jobs/hyt-{started_for}-{uuid.uuid4().hex[:8]}"
        python = f'"$(command -v {shlex.quote(sys.executable)} || echo python)"'  # ours, if the head has it
        entrypoint = f"exec {python} {shlex.join(scheduler_arguments(store_uri, started_for))}"
        jobs.call("POST", "/api/jobs/", {"entrypoint": entrypoint, "submission_id": self._path.rpartition("/")[2]})

    def exit_code(self) -> int | None:
        """Return None while it runs, and 128 or more if it was killed."""
        job = self._jobs.call("GET", self._path)
        if job and job["status"] in ("PENDING", "RUNNING"):
            return None
        code = job and job.get("driver_exit_code")
        return code if isinstance(code, int) and code >= 0 else _LOST

    def last_output(self) -> str:
        logs = self._jobs.call("GET", f"{self._path}/logs")
        return str(logs["logs"][-2000:].strip()) if logs else "the cluster lost the job"

    def stop(self) -> None:
        self._jobs.call("POST", f"{self._path}/stop")

    def let_go(self) -> None:
        """A job outlives its submitter anyway."""
