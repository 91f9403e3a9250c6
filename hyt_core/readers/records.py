"""Any supported file as a stream of records."""

import io
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hyt_core.readers import delimited
from hyt_core.readers.files import MAX_FILE_BYTES, chunks, find_encoding, lines, open_text
from hyt_core.readers.json_records import read_json
from hyt_core.settings import InputError

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".parquet", ".arrow")
MAX_COLUMNS = 10_000

Record = dict[str, Any]


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column's name without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_records(
    path: Path, recognised: Callable[[str], bool], *, encoding: str | None = None, separator: str | None = None
) -> Iterator[tuple[str, Record]]:
    """Each record, after the words that locate it. `recognised` tells column names from titles and data.

    Files joined end to end repeat their header; such a line gives an empty record.
    """
    content = chunks(path)
    head = next(content, b"")
    for _ in content:  # reading to the end enforces the size limit and finds a truncated gzip
        pass
    if not head.strip():
        raise InputError(f"{path.name} is empty")
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path.name} is a workbook or a zip archive; save the table as CSV, or unpack it")
    if re.match(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", head):
        raise InputError(f"{path.name} is packed with bzip2, xz or zstd; unpack it, or use gzip")
    if head.startswith((b"PAR1", b"ARROW1")) or suffix(path) in (".parquet", ".arrow"):
        yield from _read_columnar(path, head)
        return
    encoding = encoding or find_encoding(path)
    with open_text(path, encoding) as text:
        start = text.read(2**16).lstrip()
    if not start:
        raise InputError(f"{path.name} is empty")
    if suffix(path) in (".json", ".jsonl", ".ndjson") or re.match(r'(\[\s*)?\{\s*"', start):
        yield from read_json(path, encoding, recognised)
        return

    layout = delimited.find_layout(path, encoding, separator, recognised)
    terse = not layout.skip and f"{layout.separator} " not in start.partition("\n")[0]  # unlike a sentence
    is_table = layout.known and layout.width > 1 and (layout.separator == "\t" or layout.known > 1 or terse)
    if suffix(path) == ".txt" and not separator and not is_table:
        if layout.separator == "\t" and layout.width > 1 and start.count("\t") >= start.strip().count("\n") > 0:
            raise InputError(f"{path.name} looks like a table; set this to tab to read it as one", "data.separator")
        numbered = enumerate(lines(path, encoding), 1)
        yield from ((f"{path.name} line {number}", {"text": line}) for number, line in numbered if line.strip())
        return
    rows = delimited.read_rows(path, encoding, layout)
    header = _distinct([name.strip() for name in next(rows)[1]], path)
    for number, cells in rows:
        record = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        record.pop("", None)
        yield f"{path.name} line {number}", {} if [cell.strip() for cell in cells] == header else record


def _distinct(header: list[str], path: Path) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path.name} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    seen: set[str] = set()
    for name in filter(None, header):
        if name in seen:
            raise InputError(f"{path.name} has two columns named {name!r}; rename one")
        seen.add(name)
    return header


def _read_columnar(path: Path, head: bytes) -> Iterator[tuple[str, Record]]:
    number, size = 0, 0
    too_large = InputError(f"{path.name} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        with io.BytesIO(b"".join(chunks(path))) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if head.startswith(b"PAR1") or suffix(path) == ".parquet":
                parquet = pq.ParquetFile(file)
                groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
                if sum(group.total_byte_size for group in groups) > MAX_FILE_BYTES:
                    raise too_large
                batches = parquet.iter_batches(batch_size=256)
            elif head.startswith(b"ARROW1"):
                reader = pa.ipc.open_file(file)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = pa.ipc.open_stream(file)
            for batch in batches:
                _distinct(batch.schema.names, path)
                if (size := size + batch.nbytes) > MAX_FILE_BYTES:
                    raise too_large
                batch.validate(full=True)
                for record in batch.to_pylist():
                    number += 1
                    yield f"{path.name} row {number}", record
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path.name} is damaged, or is not Parquet or Arrow: {error}") from error
