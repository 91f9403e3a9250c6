"""`hyt fit`: fit a user's own table of learning curves."""

import argparse
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from hyt_core.settings import InputError
from hyt_service.cli import flags, output

if TYPE_CHECKING:
    from hyt_core.analysis.curves import Series


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "fit", fit)
    parser.add_argument("table", type=Path, help="CSV, Excel, Parquet or JSON; long, or wide by seed or by t")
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
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the curves, or the figure of --kind, as .png, .svg or .pdf"
    )
    flags.add_figure(parser)
    parser.add_argument("--latex", type=Path, metavar="FILE", help="write the results as a LaTeX table")


def fit(arguments: argparse.Namespace) -> int:
    """Fit decay exponents to anyone's table of tokens, seeds and errors."""
    from hyt_core.analysis.documents import table_document
    from hyt_core.analysis.imported.columns import TableOptions
    from hyt_core.analysis.imported.series import read_series
    from hyt_core.analysis.reports.latex import latex_table

    options = TableOptions(**{item.name: getattr(arguments, item.name) for item in dataclasses.fields(TableOptions)})
    try:
        series = read_series(arguments.table, options)
        document = table_document(series, arguments.compare_by, arguments.at, arguments.rmse)
    except InputError as error:
        raise InputError(error.reason, error.field and f"--{error.field.replace('_', '-')}") from error
    _write_figure(arguments, series)
    if arguments.latex:
        output.write_file(arguments.latex, latex_table(series, document.comparisons).encode(), "--latex")
    if arguments.json:
        output.print_json(document)
    else:
        output.print_results(document, series, errors=False)
        output.print_forecasts(document.forecasts, series[0].metric)
    return 0


def _write_figure(arguments: argparse.Namespace, series: list["Series"]) -> None:
    if not arguments.plot:
        return flags.warn_of_unused(arguments, ["kind", "band", "width"], "without --plot")
    from hyt_core.analysis.reports.canvas import Look, default_width
    from hyt_core.analysis.reports.figures import CurvesKind, curves_figure

    kind: CurvesKind = arguments.kind or "tokens"
    if kind != "tokens":
        flags.warn_of_unused(arguments, ["band"], f"on the figure of {kind}")
    width = arguments.width or default_width(output.figure_format(arguments.plot, "--plot"))
    figure = curves_figure(kind, series, Look(band=arguments.band, width=width), arguments.compare_by)
    return output.write_figure(arguments.plot, figure, "--plot")
