"""`hyt serve`: run the REST API and the dashboard."""

import argparse
import logging
import signal
from contextlib import suppress

from hyt_service.cli import flags


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "serve", serve, store=True, json=False)
    parser.add_argument("--host", default="127.0.0.1", help="any other than loopback needs $HYT_TOKEN")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--ray-address", metavar="URL", help="a cluster's Jobs API; default $RAY_ADDRESS")


def serve(arguments: argparse.Namespace) -> int:
    """Run the REST API and the dashboard, on the given Ray cluster or on a local one."""
    from hyt_core.store import Store
    from hyt_core.sweep.cluster.jobs import given_address
    from hyt_service.api import server

    for package in ("hyt_core", "hyt_service"):
        logging.getLogger(package).setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.serve(Store(arguments.store), arguments.host, arguments.port, arguments.ray_address or given_address())
    return 0
