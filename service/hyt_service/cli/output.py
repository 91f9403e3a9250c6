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

    from hyt_core.results.charts.drawing import Format
    from hyt_core.results.text.sections import Block
    from hyt_core.results.view import View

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
    for sentence in sentences:
        print(wrapped(sentence))


def wrapped(sentence: str) -> str:
    width = min(shutil.get_terminal_size((120, 0)).columns, 120)
    return textwrap.fill(_harmless(sentence), width, subsequent_indent="    ")


def print_blocks(blocks: Iterable["Block"]) -> None:
    """Print each block that holds anything, after a blank line."""
    for block in blocks:
        if not block.is_empty:
            print(f"\n{_harmless(block.heading)}" if block.heading else "")
            if len(block.rows) > 1:
                print_table(block.rows)
            print_sentences(block.sentences)


def print_results(view: "View") -> None:
    """Print the answer, a sweep's measured errors, and the fits with what there is to say of them."""
    from hyt_core.results.text import sections, tables
    from hyt_core.results.text.sections import Block

    document = view.document
    print_sentences([*view.target_answer, *document.answer])
    blocks = [] if view.table else sections.errors(view)
    if any(len(one.tokens) > 1 for one in view.series):
        blocks.append(Block(rows=tables.fit_rows(document.fits, view.metric)))
    blocks += [Block(sentences=tables.findings(document)), sections.costs(view), sections.widths(view)]
    details = {
        "Local exponents": tables.local_exponent_rows([fit for fit in document.fits if fit.verdict == "poor_fit"]),
        "Data multipliers by level": tables.multiplier_rows(document.comparisons),
    }
    for heading, rows in details.items():
        is_short = len(rows) <= _MOST_ROWS
        blocks.append(Block(heading=heading, rows=rows) if is_short else Block(sentences=[f"{heading}: see --json."]))
    print_blocks([*blocks, Block(heading="Winners of the tuning", rows=tables.winner_rows(view.choices()))])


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
    from hyt_core.results.charts.drawing import render

    write_file(path, render(figure, figure_format(path, flag)), flag)


def _harmless(text: str) -> str:
    """Names and cells are users' text, and must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)
