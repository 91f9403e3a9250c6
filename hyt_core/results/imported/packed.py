"""Keep a column's cells in Arrow's buffers. As Python objects, those of a long log would take five times the memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_CHUNK = 4096  # cells
_POOL = pa.system_memory_pool()  # the default one is slow to give back what is freed
_TEXT, _INTEGER, _FLOAT = b"t", b"i", b"f"  # the first byte of a packed cell


class ColumnBuilder:
    """Collects text and numbers. A row that is skipped gets the empty text."""

    def __init__(self) -> None:
        self._chunks = [_array([_TEXT])]  # so that the empty cell has the code 0
        self._waiting: list[bytes] = []
        self._rows = 0

    def put(self, row: int, cell: Any) -> None:
        if row < self._rows:  # two nested names that read alike
            return
        self._waiting += [_TEXT] * (row - self._rows)
        self._waiting.append(_packed(cell))
        self._rows = row + 1
        if len(self._waiting) >= _CHUNK:
            self._chunks.append(_array(self._waiting))
            self._waiting = []

    def finish(self, rows: int) -> tuple[NDArray[np.int32], Sequence[Any]]:
        """Return each row's code, and the distinct cells."""
        last = _array(self._waiting + [_TEXT] * (rows - self._rows))
        whole = pa.concat_arrays([*self._chunks, last], _POOL)
        self._chunks = []
        encoded = pc.dictionary_encode(whole, memory_pool=_POOL)
        del whole
        _POOL.release_unused()
        cells = _PackedCells(encoded.dictionary)
        return encoded.indices.to_numpy()[1:], cells if len(cells) > _CHUNK else list(cells)


class _PackedCells(Sequence[Any]):
    def __init__(self, packed: pa.Array) -> None:
        self._packed = packed

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(_unpacked, self._packed[index].to_pylist()))
        return _unpacked(self._packed[int(index)].as_py())

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _CHUNK):
            yield from self[start : start + _CHUNK]


def _array(packed: list[bytes]) -> pa.Array:
    return pa.array(packed, pa.large_binary(), memory_pool=_POOL)


def _packed(cell: Any) -> bytes:
    if isinstance(cell, str):
        return _TEXT + cell.encode(errors="surrogatepass")
    return _INTEGER + b"%d" % cell if isinstance(cell, int) else _FLOAT + b"%r" % float(cell)


def _unpacked(packed: bytes) -> Any:
    kind, content = packed[:1], packed[1:]
    if kind == _TEXT:
        return content.decode(errors="surrogatepass")
    return int(content) if kind == _INTEGER else float(content)
