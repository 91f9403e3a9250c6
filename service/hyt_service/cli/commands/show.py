"""`hyt show`: print a sweep's state and fits."""

import argparse
import sys
from typing import TYPE_CHECKING

from hyt_service.cli import flags, output

if TYPE_CHECKING:
    from hyt_core.analysis.curves import Selection
    from hyt_core.store.records import Status
    from hyt_core.sweep.snapshot import Snapshot


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "show", show, store=True)
    parser.add_argument("id", help="from `hyt list`")
    flags.add_metric(parser)
    parser.add_argument("--epoch", type=int, help="fit this epoch, and not each trial's last")
    flags.add_analysis(parser)
    parser.add_argument("--law", action="store_true", help="fit the joint law of a sweep that varies the model's size")
    sizes = ["parameters", "parameters_non_embedding"]
    parser.add_argument("--size", choices=sizes, default=sizes[0], help="with a law: what counts as the size")
    flags.add_law_questions(parser)


def show(arguments: argparse.Namespace) -> int:
    """Print a sweep's answer, errors, fits and state, and on request forecasts or its joint law."""
    from hyt_core.store import Store
    from hyt_core.sweep.snapshot import Snapshot

    sweep = Snapshot(Store(arguments.store), arguments.id)
    if arguments.law:
        flags.warn_of_unused(arguments, ["rmse", "compare_by"], "with --law")
        _print_law(sweep, arguments)
    else:
        flags.warn_of_unused(arguments, ["size", "at_size", "flops"], "without --law")
        print_sweep(sweep, arguments)
    return exit_code(sweep)


def _print_law(sweep: "Snapshot", arguments: argparse.Namespace) -> None:
    from hyt_core.analysis.laws.documents import laws_document

    selection = selection_of(arguments, None if arguments.json else sweep.metrics.headline)
    laws = laws_document(sweep.law_runs(selection, arguments.size), flags.law_questions(arguments))
    if arguments.json:
        output.print_json(vars(sweep.status) | vars(laws))
    else:
        output.print_laws(laws.laws)
    print_troubles(sweep.status)
    if not arguments.json:
        print_state(sweep.status)


def print_sweep(sweep: "Snapshot", arguments: argparse.Namespace) -> None:
    from hyt_core.analysis.documents import requested_forecasts
    from hyt_core.analysis.reports.tables import winner_rows

    given, status = vars(arguments), sweep.status
    selection = selection_of(arguments, None if arguments.json else sweep.metrics.headline)
    series, fits = sweep.series(selection), sweep.document(selection, given.get("compare_by", "curvature"))
    forecasts, choices = requested_forecasts(series, given.get("at", ()), given.get("rmse")), sweep.choices()
    if arguments.json:
        asked = {name: found for name, found in (("forecasts", forecasts), ("choices", choices)) if found}
        output.print_json(vars(status) | vars(fits) | asked)
    else:
        output.print_results(fits, series, errors=True)
        output.print_section("Winners of the tuning", winner_rows(choices))
        output.print_forecasts(forecasts, series[0].metric)
    print_troubles(status)
    if not arguments.json:
        print_state(status)


def print_troubles(status: "Status") -> None:
    sys.stdout.flush()
    for warning in status.warnings:
        output.tell(f"Warning: {warning}")
    if status.error:
        output.tell(f"Error: {status.error}")


def print_state(status: "Status") -> None:
    counts = ", ".join(f"{count} {kind}" for kind, count in vars(status.trials).items() if count and kind != "total")
    print()
    output.print_table([["Sweep", f"{status.id} {status.state}: {counts}"], ["Parquet", status.results]])


def exit_code(sweep: "Snapshot") -> int:
    return int(sweep.status.state != "succeeded")


def selection_of(arguments: argparse.Namespace, default: str | None) -> "Selection":
    from hyt_core.analysis.curves import Selection

    narrowed = {name: vars(arguments).get(name) for name in ("epoch", "min_tokens", "max_tokens")}
    return Selection(metric=arguments.metric or (None if narrowed["epoch"] else default), **narrowed)
