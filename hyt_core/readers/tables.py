"""Open a file of any supported format once, and return its records."""

import re
from dataclasses import replace
from pathlib import Path

from hyt_core.readers.columns import KnownNames
from hyt_core.readers.delimited import DelimitedText, SpacedText
from hyt_core.readers.files import HELD_BYTES, TextFile, unpack
from hyt_core.readers.graph_formats import graph_format
from hyt_core.readers.header import Head, has_header, is_a_guess
from hyt_core.readers.json_records import read_json
from hyt_core.readers.labelled_lines import is_fasttext, read_fasttext
from hyt_core.readers.records import SUFFIXES, Table, suffix
from hyt_core.readers.workbook import Workbook
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted


def read_table(
    path: Path, names: KnownNames, *, header: bool | None, encoding: str | None, separator: str | None, sample: int
) -> Table:
    """Return a file's records. Of `header`, `encoding` and `separator`, those that are None are detected.

    The header is judged by the first `sample` rows. A text table or a workbook of edges is read no further.
    """
    inner_name, content = unpack(path)
    start = content[:HELD_BYTES]
    if not start or start.isspace():
        raise InputError(f"{path.name} is empty")
    ending = suffix(Path(inner_name))
    if start.startswith((b"PAR1", b"ARROW1")) or ending in (".parquet", ".arrow"):
        from hyt_core.readers.columnar import read_columnar  # a bare GPU image lacks pyarrow

        return Table(read_columnar(content, path.name, names.most_rows))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _grid_table(Head(Workbook(content, path.name), names, sample), header)

    file = TextFile(path.name, content, encoding) if encoding else TextFile.detect(path, content)
    notice = None if encoding else file.guess_notice()
    if not file.start:
        raise InputError(f"{path.name} is empty")
    graph = graph_format(file.start, ending)
    may_be_labelled_lines = names.kind == "examples" and not separator and set(names.chosen) <= {"text", "label"}
    if graph and names.most_rows:
        table = graph.read(file, names.most_rows)
    elif graph and ending != ".txt":
        raise InputError(f"{path.name} is a graph, in {graph.name}, and serves only distance and links", "task.kind")
    elif ending in (".json", ".jsonl", ".ndjson") or re.match(r'(\[\s*)?\{\s*"', file.start):
        table = Table(read_json(file, names.include, names.most_rows))
    elif may_be_labelled_lines and is_fasttext(file.start):
        table = Table(read_fasttext(file))
    else:
        file.check_lines(names.most_rows)
        grid = DelimitedText(file, separator, may_be_prose=ending == ".txt")
        if names.kind == "examples" and ending not in SUFFIXES and not grid.is_regular(names.include):
            grid = DelimitedText(file, separator, may_be_prose=True)
        head = Head(grid, names, sample)
        if names.kind == "edges" or (names.kind == "runs" and _is_one_column(head) and not separator):
            head = replace(head, grid=SpacedText(file, separator))
        table = _grid_table(head, header)
    return replace(table, encoding=file.encoding, encoding_notice=notice)


def _is_one_column(head: Head) -> bool:
    return all(len(record) == 1 for _, record in head.records)


def _grid_table(head: Head, header: bool | None) -> Table:
    """Return a grid's records, under the header if it has one."""
    is_headed = has_header(head) if header is None else header
    if head.names.kind != "edges":
        return head.grid.table(head.names.include, header=is_headed)

    # The head of a list of edges is all of it, so its records are named rather than parsed again.
    if not is_headed or not head.records:
        return Table(iter(head.records), has_names=False)
    names = {str(number): name for number, name in enumerate(head.first, 1) if name}
    if len(set(names.values())) < len(names):
        raise InputError(f"{head.grid.name} has two columns of one name; rename one")
    notice = None
    if header is None and is_a_guess(head):
        notice = f"{quoted(head.first)} in {head.grid.name} is taken for a header; see data.header."
    records = ((where, {name: record.get(number) for number, name in names.items()}) for where, record in head.below)
    return Table(records, notice=notice)
