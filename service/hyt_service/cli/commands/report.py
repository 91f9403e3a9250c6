"""`hyt report`: write a sweep's report, LaTeX table or figure to a file."""

import argparse
from pathlib import Path

from hyt_service.cli import flags, output


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "report", report, store=True)
    parser.add_argument("id", help="from `hyt list`")
    flags.add_metric(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help=".html, .tex, .png, .svg or .pdf; default ID.html"
    )
    parser.add_argument(
        "--kind", choices=["tokens", "epochs", "exponents", "differences", "residuals", "embeddings"], help="the figure"
    )
    parser.add_argument("--trial", metavar="ID", help="whose embeddings; by default, the largest t and curvature")
    parser.add_argument("--band", choices=["interval", "sd"], default="interval", help="95%% interval, or ±1 s.d.")
    parser.add_argument("--compare-by", default="curvature", metavar="AXIS", help="the axis of paired differences")


def report(arguments: argparse.Namespace) -> int:
    """Write a sweep's report as one HTML file, its fits as LaTeX, or one figure."""
    from hyt_core.analysis.curves import Selection
    from hyt_core.analysis.reports.tables import latex_table
    from hyt_core.sweep.results import load_sweep

    sweep = load_sweep(arguments.id, arguments.store)
    path = arguments.output or Path(f"{sweep.id}.html")
    if path.suffix.lower() in (".html", ".htm"):
        output.write_file(path, sweep.report(arguments.metric).encode(), "--output")
    elif path.suffix.lower() == ".tex":
        series = sweep.series(Selection(metric=arguments.metric or sweep.headline_metric))
        output.write_file(path, latex_table([one.curve.fit for one in series]).encode(), "--output")
    else:
        figure = sweep.plot(
            arguments.kind,
            band=arguments.band,
            compare_by=arguments.compare_by,
            metric=arguments.metric,
            trial_id=arguments.trial,
        )
        output.write_figure(path, figure, "--output")
    if arguments.json:
        output.print_json({"id": sweep.id, "path": str(path.absolute())})
    return 0
