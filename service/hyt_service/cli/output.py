"""What the commands print: results on stdout, and everything else on stderr."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hyt_core.settings import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hyt_core.analysis.curves import Curve
    from hyt_core.analysis.documents import CurveForecast, Fits
    from hyt_core.tasks.metrics import Metric


def tell(message: str) -> None:
    print(_harmless(message), file=sys.stderr, flush=True)


def print_json(document: object) -> None:
    from hyt_service.serialise import json_bytes

    sys.stdout.buffer.write(json_bytes(document, indent=2) + b"\n")


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Print aligned columns. A row is never wrapped, so that it can be searched and copied whole."""
    from rich.console import Console
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(_harmless(str(cell)) for cell in row))
    console = Console(width=2**20, markup=False, emoji=False, highlight=False)
    for line in console.render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip())


def print_sentences(sentences: Iterable[str]) -> None:
    width = min(shutil.get_terminal_size((120, 0)).columns, 120)
    for sentence in sentences:
        print(textwrap.fill(_harmless(sentence), width, subsequent_indent="    "))


def print_fits(document: "Fits") -> None:
    from hyt_core.analysis.reports.tables import findings, fit_rows

    print_sentences([*findings(document.fits, document.comparisons), *filter(None, [document.reference_note])])
    print()
    print_table(fit_rows(document.fits))


def print_points(curves: Sequence["Curve"]) -> None:
    """For a sweep with a single token count, which has no exponents."""
    from hyt_core.analysis.stats.fit import with_interval

    rows: list[list[object]] = [["Curve", "Tokens", f"{curves[0].metric} [95%]", "Baseline", "Seeds"]]
    for curve in curves:
        for p in curve.points:
            mean = with_interval(p.mean, p.low, p.high) if p.n != 1 else f"{p.mean:.4f}"
            rows.append([curve.label, f"{p.tokens:,}", mean, f"{p.baseline:.4f}" if p.baseline else "–", p.n])
    print_table(rows)


def print_forecasts(forecasts: Sequence["CurveForecast"], metric: "Metric") -> None:
    from hyt_core.analysis.stats.fit import with_interval

    points = [
        [one.label, f"{p.tokens:,.0f}", with_interval(p.value, p.low, p.high)] for one in forecasts for p in one.points
    ]
    if points:
        print()
        print_table([["Curve", "Tokens", f"Forecast of {metric.label} [95%]"], *points])
    print_sentences(f"{one.label}: {one.note}" for one in forecasts if one.note)
    for one in forecasts:
        if need := one.tokens_needed:
            print_sentences([f"{one.label}, to reach {metric.with_unit(f'{need.rmse:g}')}: {need.summary}"])


def write_file(path: Path, content: bytes, flag: str) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", flag) from error
    tell(f"Wrote {path.absolute()}")


def write_figure(path: Path, figure: "Figure", flag: str) -> None:
    from hyt_core.analysis.reports.figures import Format, render

    formats: dict[str, Format] = {".png": "png", ".svg": "svg", ".pdf": "pdf"}
    if path.suffix.lower() not in formats:
        raise InputError(f"a figure's name must end in {', '.join(formats)}", flag)
    write_file(path, render(figure, formats[path.suffix.lower()]), flag)


def _harmless(text: str) -> str:
    """Names and cells are users' text, and must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)
