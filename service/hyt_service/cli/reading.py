"""`hyt list`, `hyt show` and `hyt report`: reading a store, without Ray."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from hyt_service.cli import flags, output

if TYPE_CHECKING:
    from hyt_core.analysis.curves import Metric, Selection
    from hyt_core.sweep.results import Sweep


def add_commands(commands: flags.Commands) -> None:
    flags.add_command(commands, "list", list_sweeps, store=True)
    for name, handler in (("show", show), ("report", report)):
        parser = flags.add_command(commands, name, handler, store=True)
        parser.add_argument("id", help="from `hyt list`")
        flags.add_metric(parser)
        if handler is show:
            parser.add_argument("--epoch", type=int, help="fit this epoch, and not each trial's last")
            flags.add_analysis(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help=".html, .tex, .png, .svg or .pdf; default ID.html"
    )
    parser.add_argument(
        "--kind", choices=["tokens", "epochs", "exponents", "differences", "residuals"], help="the figure"
    )
    parser.add_argument("--band", choices=["interval", "sd"], default="interval", help="95%% interval, or ±1 s.d.")
    parser.add_argument("--compare-by", default="curvature", metavar="AXIS", help="the axis of paired differences")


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
    return 0


def show(arguments: argparse.Namespace) -> int:
    """Print a sweep's state and fits, and on request forecasts."""
    from hyt_core.sweep.results import load_sweep

    sweep = load_sweep(arguments.id, arguments.store)
    print_sweep(sweep, arguments)
    return exit_code(sweep)


def report(arguments: argparse.Namespace) -> int:
    """Write a sweep's report as one HTML file, its fits as LaTeX, or one figure."""
    from hyt_core.analysis.report import latex_table
    from hyt_core.sweep.results import load_sweep

    sweep = load_sweep(arguments.id, arguments.store)
    path = arguments.output or Path(f"{sweep.id}.html")
    if path.suffix.lower() in (".html", ".htm"):
        output.write_file(path, sweep.report(arguments.metric).encode(), "--output")
    elif path.suffix.lower() == ".tex":
        series = sweep.series(_selection(arguments, sweep.headline_metric))
        output.write_file(path, latex_table([one.curve.fit for one in series]).encode(), "--output")
    else:
        figure = sweep.plot(
            arguments.kind, band=arguments.band, compare_by=arguments.compare_by, metric=arguments.metric
        )
        output.write_figure(path, figure, "--output")
    if arguments.json:
        output.print_json({"id": sweep.id, "path": str(path.absolute())})
    return 0


def print_sweep(sweep: "Sweep", arguments: argparse.Namespace) -> None:
    from hyt_core.analysis.documents import fits_document, requested_forecasts

    given, status = vars(arguments), sweep.status
    series = sweep.series(_selection(arguments, "test_rmse" if arguments.json else sweep.headline_metric))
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
    output.print_forecasts(forecasts)
    counts = ", ".join(f"{count} {kind}" for kind, count in vars(status.trials).items() if count and kind != "total")
    print()
    return output.print_table([["Sweep", f"{sweep.id} {status.state}: {counts}"], ["Parquet", status.results]])


def exit_code(sweep: "Sweep") -> int:
    return int(sweep.state != "succeeded")


def _selection(arguments: argparse.Namespace, default: "Metric") -> "Selection":
    from hyt_core.analysis.curves import Selection

    narrowed = {name: vars(arguments).get(name) for name in ("epoch", "min_tokens", "max_tokens")}
    return Selection(metric=arguments.metric or ("test_rmse" if narrowed["epoch"] else default), **narrowed)
