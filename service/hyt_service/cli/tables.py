"""`hyt fit` and `hyt data inspect`: the commands that read a user's own file."""

import argparse
import dataclasses
from pathlib import Path

from hyt_core.settings import DataSettings, InputError, Settings, TaskSettings
from hyt_service.cli import flags, output


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "fit", fit)
    parser.add_argument("table", type=Path, help="CSV, Parquet or JSON; long, or wide by seed or by t")
    parser.add_argument("--tokens", metavar="COLUMN", help="the amount of data")
    parser.add_argument("--value", metavar="COLUMN", help="the error")
    for flag, meaning in (("--seed", "together name a seed"), ("--group", "together name a curve")):
        parser.add_argument(
            flag, nargs="+", action="extend", default=[], metavar="COLUMN", help=f"columns that {meaning}"
        )
    parser.add_argument("--where", action="append", default=[], metavar="COLUMN=VALUE", help="keep only such rows")
    parser.add_argument("--complement", action="store_true", help="fit 1 − value, for an accuracy")
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','; detected by default")
    parser.add_argument("--separator", help="one character, or tab; detected by default")
    parser.add_argument("--encoding", help="such as cp1251; detected by default")
    flags.add_analysis(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the curves as .png, .svg or .pdf")

    data = commands.add_parser("data", help="Look at a data source.").add_subparsers(metavar="COMMAND", required=True)
    parser = flags.add_command(data, "inspect", inspect, store=True)
    parser.add_argument("source", nargs="+", help="as a spec's data.source")
    parser.add_argument("--task", help="the task to count usable rows for; the default follows the source")
    flags.add_settings(parser, DataSettings, leave_out=("source",))


def fit(arguments: argparse.Namespace) -> int:
    """Fit decay exponents to anyone's table of tokens, seeds and errors."""
    from hyt_core.analysis.documents import table_document
    from hyt_core.analysis.outside import read_series
    from hyt_core.analysis.outside_layout import TableOptions

    options = TableOptions(**{item.name: getattr(arguments, item.name) for item in dataclasses.fields(TableOptions)})
    try:
        series = read_series(arguments.table, options)
        document = table_document(series, arguments.compare_by, arguments.at, arguments.rmse)
    except InputError as error:
        raise InputError(error.reason, error.field and f"--{error.field.replace('_', '-')}") from error
    if arguments.plot:
        from hyt_core.analysis.figures import tokens_figure

        output.write_figure(arguments.plot, tokens_figure(document.curves), "--plot")
    if arguments.json:
        output.print_json(document)
    else:
        output.print_fits(document)
        output.print_forecasts(document.forecasts)
    return 0


def inspect(arguments: argparse.Namespace) -> int:
    """Show how a source is read, and the largest t that it allows.

    Each flag is a spec's setting: --question is data.columns.question, and --encoding is data.encoding.
    """
    from hyt_core.data.inspection import inspect_corpus
    from hyt_core.data.loading import load_corpus
    from hyt_core.store import Store
    from hyt_core.store.uploads import with_uploads
    from hyt_core.sweep.spec import parse_section

    source = arguments.source if len(arguments.source) > 1 else arguments.source[0]
    data = parse_section(DataSettings, flags.given_settings(arguments) | {"source": source}, "data")
    settings = Settings(data=data, task=parse_section(TaskSettings, {"kind": arguments.task}, "task"))
    try:
        found = inspect_corpus(load_corpus(data, uploads=with_uploads(Store(arguments.store))), settings)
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
        "columns": ", ".join(f"{part}: {name!r}" for part, name in found.columns.items()) or "none",
        "task": found.task,
        "split": f"{found.train_rows:,} rows to train on, {found.test_rows:,} to test",
        "token counts": f"from {found.min_tokens} to {found.max_tokens}"
        if found.max_tokens
        else "none: too few passages",
        "fingerprint": found.fingerprint,
    }
    output.print_table(list(rows.items()))
    return 0
