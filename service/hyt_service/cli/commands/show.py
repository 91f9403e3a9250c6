"""`hyt show`: print a sweep's state and fits."""

import argparse
from typing import TYPE_CHECKING

from hyt_service.cli import flags, output

if TYPE_CHECKING:
    from hyt_core.analysis.curves import Selection
    from hyt_core.sweep.results import Sweep


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "show", show, store=True)
    parser.add_argument("id", help="from `hyt list`")
    flags.add_metric(parser)
    parser.add_argument("--epoch", type=int, help="fit this epoch, and not each trial's last")
    flags.add_analysis(parser)


def show(arguments: argparse.Namespace) -> int:
    """Print a sweep's state and fits, and on request forecasts."""
    from hyt_core.sweep.results import load_sweep

    sweep = load_sweep(arguments.id, arguments.store)
    print_sweep(sweep, arguments)
    return exit_code(sweep)


def print_sweep(sweep: "Sweep", arguments: argparse.Namespace) -> None:
    from hyt_core.analysis.documents import fits_document, requested_forecasts

    given, status = vars(arguments), sweep.status
    series = sweep.series(_selection(arguments, None if arguments.json else sweep.headline_metric))
    fits = fits_document(series, given.get("compare_by", "curvature"))
    forecasts = requested_forecasts(series, given.get("at", ()), given.get("rmse"))
    for warning in status.warnings:
        output.tell(f"Warning: {warning}")
    if status.error:
        output.tell(f"Error: {status.error}")
    if arguments.json:
        return output.print_json(vars(status) | vars(fits) | ({"forecasts": forecasts} if forecasts else {}))
    if all(len(one.tokens) == 1 for one in series):
        output.print_points([one.curve for one in series])
    else:
        output.print_fits(fits)
    output.print_forecasts(forecasts, series[0].metric)
    counts = ", ".join(f"{count} {kind}" for kind, count in vars(status.trials).items() if count and kind != "total")
    print()
    return output.print_table([["Sweep", f"{sweep.id} {status.state}: {counts}"], ["Parquet", status.results]])


def exit_code(sweep: "Sweep") -> int:
    return int(sweep.state != "succeeded")


def _selection(arguments: argparse.Namespace, default: str | None) -> "Selection":
    from hyt_core.analysis.curves import Selection

    narrowed = {name: vars(arguments).get(name) for name in ("epoch", "min_tokens", "max_tokens")}
    return Selection(metric=arguments.metric or (None if narrowed["epoch"] else default), **narrowed)
