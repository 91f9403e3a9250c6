"""Read Parquet and Arrow files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from hyt_core.readers.files import MAX_FILE_BYTES, Content, too_many_rows
from hyt_core.readers.records import Records, check_names
from hyt_core.settings import InputError


def read_columnar(content: Content, name: str, most_rows: int | None = None) -> Records:
    """Yield (location, record) for each row. The format is told from the content."""
    size = 0
    number = 0
    try:
        if most_rows is not None and sum(batch.num_rows for batch in _batches(content, name)) > most_rows:
            raise too_many_rows(name, most_rows)
        for batch in _batches(content, name):
            size += batch.nbytes
            _check_size(size, name)
            batch.validate(full=True)
            records = batch.to_pylist()
            check_names(batch.schema.names, name)
            for record in records:
                number += 1
                yield f"{name} row {number}", record
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is damaged, or is not Parquet or Arrow: {error}") from error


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
