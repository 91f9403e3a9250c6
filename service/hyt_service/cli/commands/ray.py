"""`hyt ray`: run a Ray head or worker."""

import argparse
import signal
import time

from hyt_service.cli import flags
from hyt_service.cli.output import tell


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "ray", ray_node, json=False)
    parser.add_argument("--join", metavar="HOST:PORT", help="be a worker of that head")
    parser.add_argument("--host", help="this node's address; default loopback, or the one that reaches the head")
    parser.add_argument("--port", type=int, help="a head's port; default 6379 if it is free")
    parser.add_argument("--jobs-port", type=int, help="a head's Jobs API; default 8265 if it is free")
    parser.add_argument("--num-cpus", type=int, help="default: all that this process may use")
    parser.add_argument("--num-gpus", type=int, help="default: all")
    parser.add_argument(
        "--object-store-memory", type=flags.positive, metavar="BYTES", help="in /dev/shm; default 30%% of the memory"
    )


def ray_node(arguments: argparse.Namespace) -> int:
    """Run a Ray head or worker that reports nothing and probes no cloud metadata."""
    from hyt_core.sweep.cluster.node import Node

    if arguments.join:
        flags.warn_of_unused(arguments, ["port", "jobs_port"], "on a worker")
    amounts = {"--num-cpus": arguments.num_cpus, "--num-gpus": arguments.num_gpus}
    amounts["--object-store-memory"] = arguments.object_store_memory
    options = [f"{flag}={amount:.0f}" for flag, amount in amounts.items() if amount is not None]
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
