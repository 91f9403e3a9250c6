"""`hyt report`: write a sweep's report, LaTeX table, methods paragraph or figure to a file."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from hyt_service.cli import flags, output

_NUMBERS = ("metric", "epoch", "min_tokens", "max_tokens")
_COMPARED = ("compare_by", "reference")
_FLAGS = (*_NUMBERS, *_COMPARED, "band", "kind", "width", "trial_id")
_USED_BY = {  # the flags that each kind of file, and each kind of figure, takes
    ".html": (*_NUMBERS, *_COMPARED, "band"),
    ".tex": (*_NUMBERS, *_COMPARED),
    ".txt": ("metric",),
    "tokens": (*_NUMBERS, "kind", "width", "band"),
    "epochs": (*_NUMBERS, "kind", "width", "band"),
    "exponents": (*_NUMBERS, "kind", "width"),
    "residuals": (*_NUMBERS, "kind", "width"),
    "differences": (*_NUMBERS, "kind", "width", *_COMPARED),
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
    from hyt_core.results.charts.chart import Look
    from hyt_core.results.charts.drawing import render
    from hyt_core.results.charts.figures import default_kind, figure
    from hyt_core.results.report import html_report
    from hyt_core.results.stored import StoredSweep
    from hyt_core.results.text.latex import latex_table
    from hyt_core.results.text.methods import methods_paragraph
    from hyt_core.store import Store

    sweep = StoredSweep(Store(arguments.store), arguments.id)
    view = replace(flags.view_of(arguments, sweep), is_for_reading=True)
    path = arguments.output or Path(f"{sweep.id}.html")
    what: Any = ".html" if path.suffix.lower() == ".htm" else path.suffix.lower()
    if what == ".html":
        content = html_report(view, Look(band=arguments.band)).encode()
    elif what == ".tex":
        content = latex_table(view.series, view.document.comparisons).encode()
    elif what == ".txt":
        content = f"{methods_paragraph(sweep, arguments.metric)}\n".encode()
    else:
        what = arguments.kind or default_kind(view, arguments.trial_id)
        file_format = output.figure_format(path, "--output")
        content = render(figure(view, what, flags.look_of(arguments, file_format), arguments.trial_id), file_format)
    if what == "differences":
        for note in view.document.comparison_notes:
            output.tell(f"Warning: {note}")
    where = f"on a {what} file" if what.startswith(".") else f"on the figure of {what}"
    flags.warn_of_unused(arguments, [name for name in _FLAGS if name not in _USED_BY[what]], where)
    output.write_file(path, content, "--output")
    if arguments.json:
        output.print_json({"id": sweep.id, "path": str(path.absolute())})
    return 0
