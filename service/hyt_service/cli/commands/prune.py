"""`hyt prune`: remove from a store what no sweep uses."""

import argparse

from hyt_service.cli import flags, output

_NOUNS = {
    "trials": "Trials",
    "weights": "Weights",
    "checkpoints": "Checkpoints",
    "inputs": "Corpora and models' source",
    "uploads": "Uploads",
    "sweeps": "Half-written sweeps",
}


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "prune", prune_store, store=True)
    parser.add_argument("--dry-run", action="store_true", help="only say what would be removed")


def prune_store(arguments: argparse.Namespace) -> int:
    """Remove the trials, weights, checkpoints and data that no sweep uses. It is safe while sweeps run."""
    from hyt_core.store import Store
    from hyt_core.sweep.prune import prune

    store = Store(arguments.store)
    pruned = prune(store, dry_run=arguments.dry_run)
    rows = [
        [_NOUNS[kind], f"{one.count:,}", output.size(one.bytes)] for kind, one in pruned.removed.items() if one.count
    ]
    if arguments.json:
        output.print_json(pruned)
    elif rows:
        output.print_table([*rows, ["Would remove" if pruned.dry_run else "Removed", "", output.size(pruned.bytes)]])
    else:
        output.print_sentences([f"There is nothing to remove in {store.uri}."])
    return 0
