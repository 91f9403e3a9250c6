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

    from hyt_core.analysis.curves import Series
    from hyt_core.analysis.documents import CurveForecast, Fits
    from hyt_core.analysis.laws.documents import LawReport
    from hyt_core.analysis.reports.canvas import Format
    from hyt_core.tasks.metrics import Metric

_MOST_ROWS = 30  # of a table of details


def tell(message: str) -> None:
    print(_harmless(message), file=sys.stderr, flush=True)


def size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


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


def print_results(document: "Fits", series: Sequence["Series"], *, errors: bool) -> None:
    """Print the answer, then if asked the measured errors, and then the fits with what there is to say of them."""
    from hyt_core.analysis.reports import law_tables, tables

    print_sentences(document.answer)
    for rows in tables.error_tables([one.curve for one in series]) if errors else ():
        print_section(f"{series[0].metric.label}: means over seeds [95%]", rows)
    if any(len(one.tokens) > 1 for one in series):
        print_section("", tables.fit_rows(document.fits))
    if findings := tables.findings(document):
        print()
        print_sentences(findings)
    print_section("The exponent against the width d", law_tables.width_rows(document.by_width))
    print_sentences(f"{trend.label}: {trend.summary}" for trend in document.by_width)
    local_exponents = tables.local_exponent_rows([fit for fit in document.fits if fit.verdict == "poor_fit"])
    for heading, rows in (
        ("Local exponents", local_exponents),
        ("Data multipliers by level", tables.multiplier_rows(document.comparisons)),
    ):
        if len(rows) <= _MOST_ROWS:
            print_section(heading, rows)
        else:
            print(f"\n{heading}: see --json.")


def print_laws(laws: Sequence["LawReport"]) -> None:
    from hyt_core.analysis.reports.law_tables import law_sentences, law_tables

    for number, law in enumerate(laws):
        print(end="\n" * bool(number))
        print_sentences([f"{law.label}: {law.summary}" if len(laws) > 1 else law.summary, *law_sentences(law)])
        for heading, rows in law_tables(law).items():
            print_section(heading, rows)


def print_section(heading: str, rows: Sequence[Sequence[object]]) -> None:
    """Print a table after a blank line, unless it has only its header."""
    if len(rows) > 1:
        print(f"\n{_harmless(heading)}" if heading else "")
        print_table(rows)


def print_forecasts(forecasts: Sequence["CurveForecast"], metric: "Metric") -> None:
    from hyt_core.analysis.formatting import as_count, with_interval

    points = [
        [one.label, as_count(p.tokens), with_interval(p.value, p.low, p.high)] for one in forecasts for p in one.points
    ]
    if points:
        print()
        print_table([["Curve", "Tokens", f"Forecast of {metric.label} [95%]"], *points])
    print_sentences(f"{one.label}: {one.note}" for one in forecasts if one.note)
    print_sentences(f"{one.label}: {warning}" for one in forecasts for warning in one.warnings)
    for one in forecasts:
        if need := one.tokens_needed:
            print_sentences([f"{one.label}, to reach {metric.with_unit(f'{need.rmse:g}')}: {need.summary}"])


def write_file(path: Path, content: bytes, flag: str) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", flag) from error
    tell(f"Wrote {path.absolute()}")


def figure_format(path: Path, flag: str) -> "Format":
    formats: dict[str, Format] = {".png": "png", ".svg": "svg", ".pdf": "pdf"}
    if path.suffix.lower() not in formats:
        raise InputError(f"a figure's name must end in {', '.join(formats)}", flag)
    return formats[path.suffix.lower()]


def write_figure(path: Path, figure: "Figure", flag: str) -> None:
    from hyt_core.analysis.reports.canvas import render

    write_file(path, render(figure, figure_format(path, flag)), flag)


def _harmless(text: str) -> str:
    """Names and cells are users' text, and must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)
