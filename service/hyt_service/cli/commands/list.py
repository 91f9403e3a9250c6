"""`hyt list`: list the sweeps in a store."""

import argparse
import time

from hyt_service.cli import flags, output


def add_commands(commands: flags.Commands) -> None:
    flags.add_command(commands, "list", list_sweeps, store=True)


def list_sweeps(arguments: argparse.Namespace) -> int:
    """List the sweeps in a store."""
    from hyt_core.store import Store

    store = Store(arguments.store)
    sweeps = [record.status() for record in store.records()]
    if arguments.json:
        output.print_json({"sweeps": sweeps})
    elif not sweeps:
        output.tell(f"There are no sweeps in {store.uri}. Try `hyt demo`.")
    else:
        rows = [["Id", "State", "Trials", "Created", "Name"]]
        for sweep in sweeps:
            done = f"{sweep.trials.ok + sweep.trials.diverged}/{sweep.trials.total}"
            created = time.strftime("%Y-%m-%d %H:%M", time.localtime(sweep.created))
            rows.append([sweep.id, sweep.state, done, created, sweep.name or ""])
        output.print_table(rows)
        for sweep in sweeps:
            if not sweep.spec:
                output.tell(f"Sweep {sweep.id} cannot be opened: {sweep.error}")
    return 0
