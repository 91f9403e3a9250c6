"""`hyt fit`: fit a user's own table of learning curves."""

import argparse
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from hyt_core.settings import InputError
from hyt_service.cli import flags, output

if TYPE_CHECKING:
    from hyt_core.results.view import View


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "fit", fit)
    parser.add_argument("table", type=Path, help="CSV, Excel, Parquet or JSON; long, or wide by seed or by t")
    parser.add_argument("--tokens", metavar="COLUMN", help="the amount of data")
    parser.add_argument("--value", metavar="COLUMN", help="the error")
    parser.add_argument("--size", metavar="COLUMN", help="the model's size: fit a joint law in size and data")
    parser.add_argument("--compute", metavar="COLUMN", help="FLOPs, in place of --tokens; needs --size")
    for flag, meaning in (
        ("--seed", "together name a seed; `row` makes each row a run of its own"),
        ("--group", "together name a curve"),
        ("--best-over", "hold settings, of which each point takes the best"),
        ("--pool", "may differ within a curve"),
    ):
        parser.add_argument(
            flag, nargs="+", action="extend", default=[], metavar="COLUMN", help=f"columns that {meaning}"
        )
    parser.add_argument("--where", action="append", default=[], metavar="COLUMN=VALUE", help="keep only such rows")
    parser.add_argument("--complement", action="store_true", help="fit 1 − value, for an accuracy")
    parser.add_argument("--runs", type=_runs, metavar="N", help="behind each mean, where the table has only its spread")
    parser.add_argument("--header", action=argparse.BooleanOptionalAction, help="detected by default")
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','; detected by default")
    parser.add_argument("--separator", help="one character, or tab; detected by default")
    parser.add_argument("--encoding", help="such as cp1251; detected by default")
    flags.add_analysis(parser)
    flags.add_law_questions(parser)
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the curves, or the figure of --kind, as .png, .svg or .pdf"
    )
    flags.add_figure(parser)
    parser.add_argument("--latex", type=Path, metavar="FILE", help="write the results as a LaTeX table")


def fit(arguments: argparse.Namespace) -> int:
    """Fit decay exponents, or a joint law in size and data, to anyone's table of results."""
    from hyt_core.results.imported.options import TableOptions
    from hyt_core.results.imported.table import read_curves
    from hyt_core.results.text import sections
    from hyt_core.results.text.latex import latex_table

    options = TableOptions(**{item.name: getattr(arguments, item.name) for item in dataclasses.fields(TableOptions)})
    try:
        view = flags.view_of(arguments, read_curves(arguments.table, options))
        document = view.table_document()
    except InputError as error:
        raise InputError(error.reason, error.field and f"--{error.field.replace('_', '-')}") from error
    _write_figure(arguments, view)
    if arguments.latex:
        output.write_file(arguments.latex, latex_table(view.series, document.comparisons).encode(), "--latex")
    if arguments.json:
        output.print_json(document)
        return 0
    output.print_sentences(document.reading)
    if document.laws:
        output.print_blocks(sections.laws(view))
    else:
        print()
        output.print_results(view)
    output.print_blocks(sections.forecast(view))
    return 0


def _runs(text: str) -> int:
    if not text.isdecimal() or not 2 <= int(text) <= 10**9:
        raise argparse.ArgumentTypeError(f"must be a whole number from 2 to 1,000,000,000, got {text!r}")
    return int(text)


def _write_figure(arguments: argparse.Namespace, view: "View") -> None:
    if not arguments.plot:
        flags.warn_of_unused(arguments, ["kind", "band", "width"], "without --plot")
        return
    from hyt_core.results.charts.figures import default_kind, figure

    kind = arguments.kind or default_kind(view)
    if kind != "tokens":
        flags.warn_of_unused(arguments, ["band"], f"on the figure of {kind}")
    if kind in flags.LAW_FIGURES and not view.has_laws:
        raise InputError(f"{kind} is a figure of a joint law, which needs --size", "--kind")
    look = flags.look_of(arguments, output.figure_format(arguments.plot, "--plot"))
    output.write_figure(arguments.plot, figure(dataclasses.replace(view, at=()), kind, look), "--plot")
