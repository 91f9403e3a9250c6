"""`hyt report`: write a sweep's report, LaTeX table, methods paragraph or figure to a file."""

import argparse
from pathlib import Path
from typing import Any

from hyt_service.cli import flags, output
from hyt_service.cli.commands.show import selection_of

_NUMBERS = ("metric", "epoch", "min_tokens", "max_tokens")
_FLAGS = (*_NUMBERS, "compare_by", "band", "kind", "width", "trial_id")
_USED_BY = {  # the flags that each kind of file, and each kind of figure, takes
    ".html": (*_NUMBERS, "compare_by", "band"),
    ".tex": (*_NUMBERS, "compare_by"),
    ".txt": ("metric",),
    "tokens": (*_NUMBERS, "kind", "width", "band"),
    "epochs": (*_NUMBERS, "kind", "width", "band"),
    "exponents": (*_NUMBERS, "kind", "width"),
    "residuals": (*_NUMBERS, "kind", "width"),
    "differences": (*_NUMBERS, "kind", "width", "compare_by"),
    "widths": (*_NUMBERS, "kind", "width"),
    "embeddings": ("kind", "width", "trial_id"),
    **dict.fromkeys(flags.LAW_FIGURES, ("metric", "min_tokens", "max_tokens", "kind", "width")),
}


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "report", report, store=True)
    parser.add_argument("id", help="from `hyt list`")
    files = ".html (default ID.html); .tex; .txt for the methods; or .png, .svg or .pdf"
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=files)
    flags.add_metric(parser)
    parser.add_argument("--epoch", type=int, help="use this epoch, and not each trial's last")
    flags.add_selection(parser)
    flags.add_figure(parser, "epochs", "embeddings", "widths")
    parser.add_argument("--trial-id", metavar="ID", help="whose embeddings; by default, the largest t and curvature")


def report(arguments: argparse.Namespace) -> int:
    """Write a sweep's report as one HTML file, its results as LaTeX, its methods paragraph, or one figure."""
    from hyt_core.analysis.curves import Selection
    from hyt_core.analysis.reports.canvas import default_width, render
    from hyt_core.analysis.reports.latex import latex_table
    from hyt_core.store import Store
    from hyt_core.sweep import drawing
    from hyt_core.sweep.snapshot import Snapshot

    sweep = Snapshot(Store(arguments.store), arguments.id)
    path = arguments.output or Path(f"{sweep.id}.html")
    asked = Selection(**{name: getattr(arguments, name) for name in _NUMBERS})
    what: Any = ".html" if path.suffix.lower() == ".htm" else path.suffix.lower()
    if what == ".html":
        content = drawing.report(sweep, asked, band=arguments.band, compare_by=arguments.compare_by).encode()
    elif what == ".tex":
        selection = selection_of(arguments, sweep.metrics.headline)
        comparisons = sweep.document(selection, arguments.compare_by).comparisons
        content = latex_table(sweep.series(selection), comparisons).encode()
    elif what == ".txt":
        content = f"{sweep.methods(arguments.metric)}\n".encode()
    else:
        what = arguments.kind or ("embeddings" if arguments.trial_id else sweep.default_plot(arguments.metric))
        given = {"band": arguments.band, "compare_by": arguments.compare_by, "trial_id": arguments.trial_id}
        file_format = output.figure_format(path, "--output")
        figure = drawing.plot(sweep, asked, what, width=arguments.width or default_width(file_format), **given)
        content = render(figure, file_format)
    if what == "differences":
        document = sweep.document(selection_of(arguments, sweep.metrics.headline), arguments.compare_by)
        for note in document.comparison_notes:
            output.tell(f"Warning: {note}")
    where = f"on a {what} file" if what.startswith(".") else f"on the figure of {what}"
    flags.warn_of_unused(arguments, [name for name in _FLAGS if name not in _USED_BY[what]], where)
    output.write_file(path, content, "--output")
    if arguments.json:
        output.print_json({"id": sweep.id, "path": str(path.absolute())})
    return 0
