"""The environment of every Ray that the product starts: on loopback, and contacting nothing.

By default a Ray head probes the cloud metadata addresses, posts a usage report and listens on the outward-facing
address. The probes stop only if its home holds a cluster configuration, so Ray's processes get a home of their own.
"""

import os
import secrets
import site
import sys
from pathlib import Path

from filelock import FileLock

from hyt_core.settings.paths import cache_dir

ADDRESS_VARIABLES = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")


def offline_environment(home: Path, *, loopback: bool = True) -> dict[str, str]:
    """Return this process' environment, changed for a Ray whose home is the existing folder `home`."""
    (home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
    real = Path.home()
    found_through_home = {
        "XDG_CACHE_HOME": real / ".cache",
        "XDG_CONFIG_HOME": real / ".config",
        "TRITON_HOME": real,
        "CUDA_CACHE_PATH": real / ".nv/ComputeCache",
        "HYT_STORE": real / "hyt-results",
        "PYTHONUSERBASE": site.getuserbase(),
        "AWS_CONFIG_FILE": real / ".aws/config",
        "AWS_SHARED_CREDENTIALS_FILE": real / ".aws/credentials",
    }
    environment = {name: str(path) for name, path in found_through_home.items()} | dict(os.environ)
    for name in ("HYT_STORE", "HYT_DATA_DIR", "HYT_CACHE"):  # jobs may run in another directory
        if environment.get(name) and "://" not in environment[name]:
            environment[name] = str(Path(environment[name]).expanduser().resolve())
    for name in (*ADDRESS_VARIABLES, "HYT_TOKEN"):
        environment.pop(name, None)
    return environment | {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), environment.get("PATH", os.defpath)]),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0" if loopback else "1",  # applies on Linux too
        "RAY_GRAFANA_HOST": "DISABLED",
        "RAY_PROMETHEUS_HOST": "http://127.0.0.1:9",
        "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",
        **token_variables(create=True),
    }


def client_variables(address: str) -> dict[str, str]:
    """Return the variables for joining the head at `host:port`, which keep a loopback address on loopback."""
    local = address.rpartition(":")[0] in ("127.0.0.1", "localhost")
    return token_variables() | ({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} if local else {})


def token_variables(*, create: bool = False) -> dict[str, str]:
    """Return the variable that gives Ray its token: the user's own if they have one, else ours from the cache."""
    for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"):
        if os.environ.get(name):
            return {name: os.environ[name]}
    if os.environ.get("RAY_AUTH_MODE") == "disabled":
        return {}
    users = Path.home() / ".ray" / "auth_token"
    ours = cache_dir() / "ray-token"
    if create and not users.is_file():
        with FileLock(f"{ours}.lock"):
            if not ours.is_file() or not ours.read_text():
                ours.touch(mode=0o600)
                ours.write_text(secrets.token_hex(32))
    return next(({"RAY_AUTH_TOKEN_PATH": str(path)} for path in (users, ours) if path.is_file()), {})


def read_token() -> str | None:
    variables = token_variables()
    path = variables.get("RAY_AUTH_TOKEN_PATH")
    return Path(path).read_text().strip() if path else variables.get("RAY_AUTH_TOKEN")
