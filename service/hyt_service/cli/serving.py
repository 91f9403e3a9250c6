"""`hyt serve` and `hyt ray`: the commands that keep running."""

import argparse
import logging
import signal
import time
from contextlib import suppress

from hyt_service.cli import flags
from hyt_service.cli.output import tell


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "serve", serve, store=True, json=False)
    parser.add_argument("--host", default="127.0.0.1", help="any other than loopback needs $HYT_TOKEN")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--ray-address", metavar="URL", help="a cluster's Jobs API; default $RAY_ADDRESS")

    parser = flags.add_command(commands, "ray", ray_node, json=False)
    parser.add_argument("--join", metavar="HOST:PORT", help="be a worker of that head")
    parser.add_argument("--host", help="this node's address; default loopback, or the one that reaches the head")
    parser.add_argument("--port", type=int, help="a head's port; default 6379 if it is free")
    parser.add_argument("--jobs-port", type=int, help="a head's Jobs API; default 8265 if it is free")
    parser.add_argument("--num-cpus", type=int, help="default: all")
    parser.add_argument("--num-gpus", type=int, help="default: all")


def serve(arguments: argparse.Namespace) -> int:
    """Run the REST API and the dashboard, on the given Ray cluster or on a local one."""
    from hyt_core.store import Store
    from hyt_core.sweep.jobs import given_address
    from hyt_service.api import server

    for package in ("hyt_core", "hyt_service"):
        logging.getLogger(package).setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.serve(Store(arguments.store), arguments.host, arguments.port, arguments.ray_address or given_address())
    return 0


def ray_node(arguments: argparse.Namespace) -> int:
    """Run a Ray head or worker that reports nothing and probes no cloud metadata."""
    from hyt_core.sweep.node import Node

    amounts = {"--num-cpus": arguments.num_cpus, "--num-gpus": arguments.num_gpus}
    options = [f"{flag}={amount}" for flag, amount in amounts.items() if amount is not None]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    node = Node(
        join=arguments.join, host=arguments.host, port=arguments.port, jobs_port=arguments.jobs_port, options=options
    )
    try:
        if not arguments.join:
            node.wait_until_ready()
            tell(f"The Ray head is at {node.address}. For `ray job submit` and `hyt`: {node.client_settings()}")
        while node.process.exit_code() is None:
            time.sleep(0.5)
        tell(f"Ray stopped: {node.process.last_output()}")
        return 1
    except KeyboardInterrupt:
        return 0
    finally:
        node.stop()
