"""`hyt data inspect`: show how a data source is read."""

import argparse

from hyt_core.settings import DataSettings, InputError, Settings, TaskSettings
from hyt_service.cli import flags, output


def add_commands(commands: flags.Commands) -> None:
    data = commands.add_parser("data", help="Look at a data source.").add_subparsers(metavar="COMMAND", required=True)
    parser = flags.add_command(data, "inspect", inspect, store=True)
    parser.add_argument("source", nargs="+", help="as a spec's data.source")
    parser.add_argument("--task", help="the task to count usable rows for; the default follows the source")
    flags.add_settings(parser, DataSettings, leave_out=("source",))


def inspect(arguments: argparse.Namespace) -> int:
    """Show how a source is read, and the largest t that it allows.

    Each flag is a spec's setting: --question is data.columns.question, and --encoding is data.encoding.
    """
    from hyt_core.data.sources import SourceAccess
    from hyt_core.store import Store
    from hyt_core.store.uploads import with_uploads
    from hyt_core.sweep.planning.spec import parse_section
    from hyt_core.tasks.prepare import inspect_source

    source = arguments.source if len(arguments.source) > 1 else arguments.source[0]
    data = parse_section(DataSettings, flags.given_settings(arguments) | {"source": source}, "data")
    settings = Settings(data=data, task=parse_section(TaskSettings, {"kind": arguments.task}, "task"))
    try:
        found = inspect_source(settings, SourceAccess(uploads=with_uploads(Store(arguments.store))))
    except InputError as error:
        if f"setting.{(error.field or '').removeprefix('data.')}" not in arguments:
            raise
        flag = str(error.field).rpartition(".")[2].replace("_", "-")
        raise InputError(f"{error.reason} (here, with flags such as --{flag})", error.field) from error
    if arguments.json:
        output.print_json(found)
        return 0
    reasons = ", ".join(f"{count:,} with {reason}" for reason, count in found.skipped_reasons.items())
    repeats = found.repeated_headers
    unmatched = f", {found.unmatched:,} not in their passage" if found.unmatched else ""
    problem = found.target_problem if "target" in found.columns else None
    rows = {
        "rows": f"{found.rows:,}" + (f" ({repeats:,} only repeating the header)" if repeats else ""),
        "labelled": f"{found.labelled:,}" + (f" ({found.answers} answers{unmatched})" if found.answers else ""),
        "with a target": f"{found.with_target:,}" + (f" ({problem})" if problem else ""),
        "skipped": f"{found.skipped:,}" + (f" ({reasons}; the first at {found.first_skipped})" if reasons else ""),
        "truncated": f"{found.truncated:,} (to {data.max_length} tokens)",
        "passages": f"{found.passages:,}",
        "tokens": f"{found.tokens:,} as t counts them; {found.text_tokens:,} in the text",
        "encoding": found.encoding or "none",
        "columns": ", ".join(f"{part}: {name!r}" for part, name in found.columns.items()) or "none",
        "task": found.task,
        "split": f"{found.train_rows:,} rows to train on, {found.test_rows:,} to test",
        "token counts": f"from {found.min_tokens} to {found.max_tokens}"
        if found.max_tokens
        else "none: too few passages",
        "fingerprint": found.fingerprint,
    }
    output.print_table(list(rows.items()))
    for note in found.notes:
        output.tell(f"Warning: {note}")
    return 0
