"""Real programs for tests and benchmarks. Each is started on loopback, and ended by its own id."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pyarrow.fs
import pytest

from hyt_core.sweep.cluster.child_process import ChildProcess
from hyt_core.sweep.cluster.node import free_port
from tests.support import ROOT, wait_for

BIN = Path(sys.executable).parent
ENDED = ("succeeded", "failed", "cancelled")


def program(name):
    """Its path. Without it the test is skipped, except in CI, which installs them all."""
    path = shutil.which(name, path=os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"]]))
    if path is None:
        (pytest.fail if os.environ.get("HYT_REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")
    return path


def with_mounts(*commands):
    """A prefix for `Hyt`: runs the shell commands first, in a mount namespace that only this program sees."""
    apart = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("this system does not allow mount namespaces")
    return [*apart, "sh", "-c", " && ".join([*commands, 'exec "$@"']), "sh"]


class Hyt:
    """A `hyt` command in the background."""

    def __init__(self, *arguments, env=None, cwd=ROOT, prefix=()):
        self._out, self._err = (tempfile.TemporaryFile() for _ in range(2))  # noqa: SIM115
        self.process = subprocess.Popen(
            [*prefix, BIN / "hyt", *map(str, arguments)],
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            cwd=cwd,
            stdout=self._out,
            stderr=self._err,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
        )

    @property
    def stdout(self):
        return os.pread(self._out.fileno(), 2**26, 0).decode()

    @property
    def stderr(self):
        return os.pread(self._err.fileno(), 2**26, 0).decode()

    def result(self, code=0):
        """The JSON that it printed."""
        assert self.process.wait(300) == code, self.stderr
        return json.loads(self.stdout)

    def descendants(self, *words):
        """Those with any of the words in their command line, or all."""
        found = []
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    line = " ".join(child.cmdline())
                    if line and "child_process.py" not in line and (not words or any(word in line for word in words)):
                        found.append(child)
        return found

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Service(Hyt):
    """`hyt serve`, with a client."""

    def __init__(self, store, *arguments, port=None, env=None, **options):
        self.store, self.port = store, port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__("serve", "--store", store, "--port", self.port, *arguments, env=env, **options)
        token = (env or {}).get("HYT_TOKEN")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        wait_for(self._answers)

    def _answers(self):
        assert self.process.poll() is None, self.stderr
        with suppress(httpx.TransportError):
            return self.http.get("/sweeps").is_success

    def submit(self, spec):
        answer = self.http.post("/sweeps", json=spec)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def status(self, sweep_id):
        return self.http.get(f"/sweeps/{sweep_id}").json()

    def finish(self, sweep_id, seconds=240):
        wait_for(lambda: self.status(sweep_id)["state"] in ENDED, seconds, 0.3)
        return self.status(sweep_id)


def client_settings(started):
    """The variables in the `export` line that a head prints."""
    line = wait_for(lambda: started.stderr.partition(": export ")[2].partition("\n")[0])
    return dict(pair.split("=", 1) for pair in line.split())


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def seaweedfs(folder):
    """An S3 server with the bucket `results`. Gives the AWS variables that reach it."""
    ports = {name: free_port() for part in ("master", "volume", "filer", "s3") for name in (part, f"{part}.grpc")}
    key = {"accessKey": "test", "secretKey": "test-secret"}
    identity = {"name": "test", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [program("weed"), f"-logdir={folder}", "server", f"-dir={folder}", "-s3", f"-s3.config={folder}/s3.json"]
    command += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.peers=none",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.preStopSeconds=0", "-volume.minFreeSpace=0"]
    for name, port in ports.items():
        part, dot, kind = name.partition(".")
        command.append(f"-{part}.port{dot}{kind}={port}")
    server, endpoint = ChildProcess(lambda _: (command, os.environ)), f"http://127.0.0.1:{ports['s3']}"

    def bucket_works():
        assert server.exit_code() is None, server.last_output()
        with suppress(OSError):
            files = pyarrow.fs.S3FileSystem(
                access_key="test",
                secret_key="test-secret",
                endpoint_override=endpoint,
                region="us-east-1",
                allow_bucket_creation=True,
            )
            files.create_dir("results")
            with files.open_output_stream("results/ready") as file:
                return file.write(b"ready")

    try:
        wait_for(bucket_works, every=0.5)
        yield {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_ENDPOINT_URL": endpoint}
    finally:
        for process in psutil.Process(server.pid).children():
            process.kill()  # an orderly stop takes 15 s
        server.stop()
