"""Load a table by columns, keeping each distinct cell once. Most columns of a table of results have few."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyt_core.analysis.stats.sample import Floats
from hyt_core.readers.columns import KnownNames, find_column, plain_name, require_column, says
from hyt_core.readers.numbers import is_number, loosely, parse_column, parse_number
from hyt_core.readers.records import MAX_COLUMNS, Record, Records
from hyt_core.readers.tables import read_table
from hyt_core.results.imported import names
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.packed import ColumnBuilder
from hyt_core.settings import InputError

MAX_ROWS = 500_000
MAX_CELLS = 50_000_000

_BOLD = re.compile(r"^\*\*(.+)\*\*$|\\(?:textbf|mathbf)\{([^{}]*)\}")  # as a paper marks its best results

Mask = NDArray[np.bool_]
Codes = NDArray[np.intp]


@dataclass(frozen=True)
class _Located(Sequence[tuple[str, object]]):
    """Pairs of a place and its cell, which are made as they are asked for."""

    places: NDArray[Any]
    codes: NDArray[Any]
    cells: Sequence[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Any) -> Any:
        return self.places[index], self.cells[self.codes[index]]


@dataclass(frozen=True)
class Column:
    name: str
    codes: NDArray[Any]  # [rows], into `cells`
    cells: Sequence[Any]  # text or numbers; "" if empty

    def take(self, rows: NDArray[Any]) -> "Column":
        return Column(self.name, self.codes[rows], self.cells)

    def mapped(self, change: Callable[[Any], object]) -> "Column":
        if all(change(cell) == cell for cell in self.cells):
            return self
        changed = ColumnBuilder()
        for number, cell in enumerate(self.cells):
            changed.put(number, change(cell))
        codes, cells = changed.finish(len(self.cells))
        return Column(self.name, codes[self.codes], cells)

    def where(self, test: Callable[[Any], object]) -> Mask:
        """Mark the rows whose cell passes a test."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return np.asarray(np.array([bool(test(self.cells[code])) for code in used], bool)[codes])

    def numbers(self, places: NDArray[Any], decimal: str | None, *, whole: bool = False) -> Floats:
        """Parse the column, with NaN for an empty cell. `places` locates each row, for errors."""
        used, first, codes = np.unique(self.codes, return_index=True, return_inverse=True)
        cells = _Located(places[first], used, self.cells)
        return np.asarray(np.array(parse_column(cells, self.name, decimal, "decimal", whole=whole), float)[codes])

    def sample(self) -> Floats:
        """Return some of its distinct numbers, or none if it is mostly text. This is for guessing what it holds."""
        used = np.unique(self.codes)
        cells = [self.cells[code] for code in used[:: max(len(used) // 200, 1)] if self.cells[code] != ""]
        found = [number for number in map(loosely, cells) if number is not None]
        return np.unique(found if 2 * len(found) >= len(cells) else [])

    def labels(self) -> tuple[Codes, list[Any]]:
        """Return each row's number among the labels, and the labels in the order in which they first occur."""
        codes, used = pd.factorize(self.codes)
        numbers: dict[object, int] = {}
        found = [numbers.setdefault(label, len(numbers)) for label in self.as_labels([self.cells[c] for c in used])]
        return np.array(found, np.intp)[codes], list(numbers)

    def as_labels(self, cells: Sequence[Any]) -> list[Any]:
        """Make 1, 1.0 and " 1" agree, but not the versions 1.1 and 1.10."""
        texts = [unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").strip() for cell in cells]
        decimals = {text for text in texts if re.fullmatch(r"\d+\.\d*[1-9]0*", text)}
        are_versions = "version" in plain_name(self.name) or len(set(map(float, decimals))) < len(decimals)
        if are_versions and not says(self.name, names.CURVATURE, names.HYPERPARAMETER):
            return list(texts)
        return list(map(_label, texts))


@dataclass(frozen=True)
class Cells:
    columns: dict[str, Column]
    places: NDArray[Any]  # [rows], where each is in the file

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)({name: column.take(rows) for name, column in self.columns.items()}, self.places[rows])

    def with_columns(self, *columns: Column) -> Self:
        return type(self)(self.columns | {column.name: column for column in columns}, self.places)

    def only(self, kept: Container[str | None]) -> Self:
        return type(self)({name: column for name, column in self.columns.items() if name in kept}, self.places)

    def find(self, name: str) -> str | None:
        return find_column(name, self.columns)

    def named(self, name: str, option: str) -> str:
        return require_column(name, self.columns, "the table", option)

    def keys(self, columns: Sequence[str]) -> Codes:
        """Number the rows, so that those which agree in these columns get one number."""
        return combined(len(self), *(self[name].labels()[0] for name in columns))


def combined(rows: int, *keys: NDArray[Any]) -> Codes:
    """Number the distinct combinations of some keys, in the order in which they first occur."""
    numbers = np.zeros(rows, np.intp)
    for key in keys:
        codes, distinct = pd.factorize(key, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def load_cells(path: Path, options: TableOptions) -> tuple[Cells, list[str]]:
    """Return the table, and what there is to say about how the file was read."""
    known = KnownNames("runs", names.is_usual, [name for name in options.named_columns if not name.isdecimal()])
    table = read_table(
        path, known, header=options.header, encoding=options.encoding, separator=options.separator, sample=200
    )
    notes = [table.encoding_notice] if table.encoding_notice else []
    if options.header is False or not table.has_names:
        notes.append("The first row is data, so the columns are named 1, 2 and so on.")
    return _by_columns(table.records), notes


def _by_columns(records: Records) -> Cells:
    places: list[str] = []
    columns: dict[str, ColumnBuilder] = defaultdict(ColumnBuilder)
    for place, record in records:
        if not record:
            continue
        for name, cell in _flat(record):
            columns[name].put(len(places), cell)
        places.append(place)
        if len(places) > MAX_ROWS or len(columns) > MAX_COLUMNS or len(places) * len(columns) > MAX_CELLS:
            limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
            raise InputError(f"the table is over the limit of {limits}")
    if not places:
        raise InputError("the table has no rows")
    found = {
        name: Column(name, *builder.finish(len(places)))
        for name, builder in columns.items()
        if not name.startswith("Unnamed:")
    }
    return Cells(found, np.array(places, object))


def _flat(record: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Name nested values as Ray Tune does, `config/lr`."""
    for key, cell in record.items():
        if type(cell) is str:
            yield prefix + key, _BOLD.sub(r"\1\2", cell.strip())
        elif isinstance(cell, dict):
            yield from ((name, inner) for name, inner in _flat(cell, f"{prefix}{key}/") if name not in record)
        elif is_number(cell) and not isinstance(cell, bool):
            yield prefix + key, cell
        else:
            yield prefix + key, "" if cell is None else str(cell)


def _label(text: str) -> object:
    number = parse_number(text, "," if "," in text else ".") if re.fullmatch(r"[\d.,eE+-]+", text) else None
    if number is None or not math.isfinite(number):
        return text
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
