"""The `hyt` command. A handler imports what it needs when it runs, so that `--help` answers at once."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import metadata

from hyt_core.settings import InputError
from hyt_service.cli.commands import (
    archive,
    compare,
    construct,
    data,
    demo,
    doctor,
    fit,
    prune,
    ray,
    report,
    run,
    serve,
    show,
    theory,
)
from hyt_service.cli.commands import list as list_command
from hyt_service.presets import PRESETS

__all__ = ["job_main", "main"]

_COMMANDS = (
    demo,
    compare,
    run,
    serve,
    ray,
    list_command,
    show,
    report,
    fit,
    data,
    archive,
    prune,
    theory,
    construct,
    doctor,
)
_ABOUT = "Sample-complexity sweeps of the hyperbolic transformer HyT: how fast does test error fall with data?"
_EXITS = "Exit codes: 0 success, 1 trials missing or Ray or the store out of reach, 2 bad input."


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="hyt", description=_ABOUT, epilog=_EXITS)
    parser.add_argument("--version", action="version", version=metadata.version("hyt-sweeps"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        module.add_commands(commands)
    return _handle(parser.parse_args(arguments))


def job_main(preset: str, description: str | None) -> int:
    """`hyt run`, for a job script whose spec is by default that preset."""
    parser = argparse.ArgumentParser(description=description, epilog=_EXITS)
    spec = PRESETS["denoise" if preset == "demo" else preset]  # its name in the first release
    parser.add_argument("spec", nargs="?", default=spec, help="a YAML or JSON file, to run in its place")
    run.add_run_flags(parser)
    return _handle(parser.parse_args())


def _handle(arguments: argparse.Namespace) -> int:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    try:
        return int(arguments.handler(arguments))
    except InputError as error:
        print(f"hyt: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # such as `hyt list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 1
    except RuntimeError as error:
        from hyt_core.store import StoreError
        from hyt_core.sweep.cluster.jobs import ClusterError

        if not isinstance(error, StoreError | ClusterError):
            raise
        print(f"hyt: {error}", file=sys.stderr)
        return 1
