"""Read and rewrite a sweep's Parquet files a piece at a time, since a history can have millions of rows."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hyt_core.store.files import StoreError
from hyt_core.store.tables import DERIVED_FROM, TableName, merge_rows, trial_keys, with_current_columns

PIECE_ROWS = 20_000

RowsOf = Callable[[Sequence[str]], pa.Table]  # the history of some trials, by their `trial_keys`


class DamagedTable(StoreError):
    def __init__(self, sweep_id: str, name: TableName) -> None:
        super().__init__(f"{name}.parquet of sweep {sweep_id} is missing or damaged. Resume the sweep to rebuild it")


class TableFile:
    """One version of a stored table. One from an earlier release gets the columns that have been added since."""

    def __init__(self, sweep_id: str, name: TableName, file: IO[bytes] | None) -> None:
        self._name = name
        self._damaged = DamagedTable(sweep_id, name)
        if file is None:
            raise self._damaged
        self._file = file
        try:
            self._parquet = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            file.close()
            raise self._explained(error) from error
        self.rows: int = self._parquet.metadata.num_rows
        self.schema: pa.Schema = with_current_columns(name, self._parquet.schema_arrow.empty_table()).schema

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables([self.empty(columns), *self.pieces(columns)])

    def empty(self, columns: Sequence[str] | None = None) -> pa.Table:
        return self.schema.empty_table().select(columns or self.schema.names)

    def pieces(
        self, columns: Sequence[str] | None = None, start: int = 0, stop: int | None = None, size: int = PIECE_ROWS
    ) -> Iterator[pa.Table]:
        """Yield the rows from `start` to `stop`, and decode no row group outside them."""
        metadata = self._parquet.metadata
        stop = self.rows if stop is None else min(stop, self.rows)
        ends = list(itertools.accumulate(metadata.row_group(n).num_rows for n in range(metadata.num_row_groups)))
        groups = [number for number, end in enumerate(ends) if end > start]
        if start >= stop:
            return
        stored = self._parquet.schema_arrow.names
        needed = {*columns, *map(DERIVED_FROM.get, columns)} if columns else set(stored)
        decoded = [name for name in stored if name in needed] or stored[:1]
        place = ends[groups[0] - 1] if groups[0] else 0
        try:
            for batch in self._parquet.iter_batches(size, groups, decoded, use_threads=False):
                piece = pa.Table.from_batches([batch])[max(start - place, 0) : stop - place]
                if len(piece):
                    yield with_current_columns(self._name, piece, columns)
                place += len(batch)
                if place >= stop:
                    return
        except (pa.ArrowException, OSError) as error:
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> StoreError:
        """Tell damage from a failure to read, after which the table may well be whole."""
        if getattr(error, "errno", None):
            return StoreError(f"cannot read {self._name}.parquet: {error}")
        return self._damaged


def merged_history(
    held: Iterable[pa.Table], order: pa.Array, due: Sequence[str], rows_of: RowsOf, trials_a_piece: int
) -> Iterator[pa.Table]:
    """Merge the history of the `due` trials into the stored pieces, and yield it in pieces.

    `order` lists the keys of all trials in the order of the rows. A stored row that it lacks stays with its neighbours.
    """
    due_keys = np.array(due, object)
    due_pieces = _ranks(pa.array(due, pa.string()), order) // trials_a_piece
    stored = ((piece, np.maximum.accumulate(_ranks(trial_keys(piece), order)) // trials_a_piece) for piece in held)
    upcoming = next(stored, None)
    for number in range(len(order) // trials_a_piece + 1):
        parts = []
        while upcoming:
            piece, belongs_to = upcoming
            taken = int(np.searchsorted(belongs_to, number, "right"))
            parts.append(piece[:taken])
            if taken < len(piece):
                upcoming = piece[taken:], belongs_to[taken:]
                break
            upcoming = next(stored, None)
        yield merge_rows(pa.concat_tables(parts) if parts else None, rows_of(due_keys[due_pieces == number].tolist()))


def write_pieces(pieces: Iterable[pa.Table], schema: pa.Schema, sink: IO[bytes]) -> None:
    with pq.ParquetWriter(sink, schema) as writer:
        for piece in filter(len, pieces):
            writer.write_table(completed(piece, schema), PIECE_ROWS)


def completed(piece: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give a piece the schema's columns, in its order. Those that it lacks are null."""
    return pa.concat_tables([schema.empty_table(), piece], promote_options="permissive").cast(schema)


def _ranks(keys: pa.Array | pa.ChunkedArray, order: pa.Array) -> NDArray[np.int64]:
    return np.asarray(pc.index_in(keys, order).fill_null(0), np.int64)
