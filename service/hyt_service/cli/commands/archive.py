"""`hyt export` and `hyt import`: move a sweep between stores."""

import argparse
from pathlib import Path

from hyt_service.cli import flags, output


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "export", export_sweep, store=True, json=False)
    parser.add_argument("id", help="from `hyt list`")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="a zip file; default <id>.zip")
    parser = flags.add_command(commands, "import", import_sweep, store=True)
    parser.add_argument("file", type=Path, help="from `hyt export`")


def export_sweep(arguments: argparse.Namespace) -> int:
    """Write a sweep to one file: its trials and weights, its data as tokens or as text, and any code of yours."""
    from hyt_core.store import Store
    from hyt_core.sweep import archive

    path = arguments.output or Path(f"{arguments.id}.zip")
    trials = archive.export_sweep(Store(arguments.store), arguments.id, path)
    output.tell(f"Wrote {path.absolute()}. Trials: {trials:,}. Size: {output.size(path.stat().st_size)}.")
    return 0


def import_sweep(arguments: argparse.Namespace) -> int:
    """Add an exported sweep to a store. This runs none of its code, and trains nothing."""
    from hyt_core.store import Store
    from hyt_core.sweep import archive

    imported = archive.import_sweep(Store(arguments.store), arguments.file)
    status = imported.status
    if arguments.json:
        output.print_json(vars(status) | {"added": imported.added, "present": imported.present})
    else:
        trials = (
            f"{imported.added:,} added, {imported.present:,} already here, {status.trials.pending:,} not trained yet"
        )
        output.print_table([["Sweep", f"{status.id} {status.state}"], ["Trials", trials], ["Parquet", status.results]])
    return 0
