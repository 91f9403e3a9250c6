"""Read Parquet and Arrow files."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hyt_core.readers.files import MAX_FILE_BYTES, Content, too_many_rows
from hyt_core.readers.records import ClassNumber, Records, check_names
from hyt_core.settings import InputError


def read_columnar(content: Content, name: str, most_rows: int | None = None) -> Records:
    """Yield (location, record) for each row. The format is told from the content."""
    size = 0
    number = 0
    classes: dict[str, list[str]] = {}
    try:
        if most_rows is not None and sum(batch.num_rows for batch in _batches(content, name)) > most_rows:
            raise too_many_rows(name, most_rows)
        for batch in _batches(content, name):
            size += batch.nbytes
            _check_size(size, name)
            batch.validate(full=True)
            records = batch.to_pylist()
            check_names(batch.schema.names, name)
            classes = classes or _class_names(batch.schema)
            for record in records:
                number += 1
                for column, names in classes.items():
                    record[column] = _named(record[column], names)
                yield f"{name} row {number}", record
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is damaged, or is not Parquet or Arrow: {error}") from error


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the classes of each column that `datasets` has marked as a `ClassLabel`, or as a list of them."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features") or {}
    found = {}
    for column in features.keys() & set(schema.names):
        feature = features[column][0] if isinstance(features[column], list) else features[column]
        feature = feature.get("feature", feature)
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and feature.get("names"):
            found[column] = feature["names"]
    return found


def _named(cell: Any, names: list[str]) -> Any:
    """Give a class its name. −1 is no label."""
    if isinstance(cell, list):
        return [names[item] if item in range(len(names)) else item for item in cell if item != -1]
    if cell == -1:
        return None
    return ClassNumber(cell, names[cell]) if isinstance(cell, int) and 0 <= cell < len(names) else cell


def _batches(content: Content, name: str) -> Iterator[pa.RecordBatch]:
    file = pa.BufferReader(content)
    if content[:4] == b"PAR1":
        parquet = pq.ParquetFile(file)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        _check_size(sum(group.total_byte_size for group in groups), name)
        yield from parquet.iter_batches(batch_size=256)
    elif content[:6] == b"ARROW1":
        reader = pa.ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from pa.ipc.open_stream(file)


def _check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{name} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
