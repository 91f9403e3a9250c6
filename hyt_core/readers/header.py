"""Decide whether a grid's first row is a header.

The rules for the kind of table are tried in order, and the first that applies gives the verdict. If none applies,
the row is a header. The kinds need different evidence: a number in the first row is data in a list of edges, but
may head a column of a wide table of runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from hyt_core.readers.columns import Kind, KnownNames
from hyt_core.readers.numbers import is_number, is_numeral, loosely
from hyt_core.readers.records import TITLE_ROWS, Grid, Record, stripped

HEADER, DATA = True, False


@dataclass(frozen=True)
class Head:
    """The start of a grid, with its columns numbered. Nothing is parsed until a rule asks for it."""

    grid: Grid
    names: KnownNames
    size: int

    @cached_property
    def records(self) -> list[tuple[str, Record]]:
        """Return the first `size` rows, or none for lines of prose."""
        # A sentence may hold a column's name, so among examples the names have no say in the separator.
        is_known = (lambda _: False) if self.names.kind == "examples" else self.names.include
        table = self.grid.table(is_known, header=False)
        return [] if table.has_names else list(islice(table.records, self.size))

    @cached_property
    def row_of_names(self) -> int | None:
        """Return the index of the first row that has two known names."""
        for index, (_, record) in enumerate(self.records[:TITLE_ROWS]):
            if sum(map(self.names.include, stripped(record.values()))) > 1:
                return index
        return None

    @cached_property
    def start(self) -> int:
        """Return the index of the row to judge. In a list of edges it may stand below titles."""
        return (self.row_of_names or 0) if self.names.kind == "edges" else 0

    @cached_property
    def first(self) -> list[str]:
        return stripped(self.records[self.start][1].values()) if self.records else []

    @cached_property
    def below(self) -> list[tuple[str, Record]]:
        """Return the rows under the first, apart from copies of it."""
        return [row for row in self.records[self.start + 1 :] if row[1] != self.records[self.start][1]]


def has_header(head: Head) -> bool:
    """Return the verdict of the first rule that applies."""
    for applies, verdict in _RULES[head.names.kind]:
        if applies(head):
            return verdict
    return HEADER


def is_a_guess(head: Head) -> bool:
    """Tell whether the header that was found over a list of edges might be an edge after all."""
    return head.row_of_names is None or _a_node_recurs(head)


def _a_column_is_chosen_by_name(head: Head) -> bool:
    return not all(name.isdecimal() for name in head.names.chosen)


def _a_usual_name_stands_below_the_titles(head: Head) -> bool:
    if head.names.chosen:
        return False
    records = head.grid.table(head.names.is_usual, header=True).records
    return any(head.names.is_usual(name) for _, record in islice(records, 1) for name in record)


def _is_numbered_as_by_pandas(head: Head) -> bool:
    return all(cell.isdecimal() for cell in head.first if cell)


def _has_a_usual_name(head: Head) -> bool:
    return any(map(head.names.is_usual, head.first))


def _columns_are_chosen_by_position(head: Head) -> bool:
    positions = [int(name) for name in head.names.chosen]
    return bool(positions) and max(positions) <= len(head.first) and not _has_a_usual_name(head)


def _a_cell_is_like_its_column(head: Head) -> bool:
    """Look for a number over numbers, or a label that recurs."""
    rows = [stripped(record.values()) for _, record in head.below]
    rows = [row for row in rows if row != head.first]
    if head.names.chosen or len(head.first) < 2 or not rows:
        return False
    for place, cell in enumerate(head.first):
        column = [row[place] for row in rows if place < len(row) and row[place]]
        is_a_number_over_numbers = cell and is_number(cell) and all(map(is_number, column))
        if cell in column or is_a_number_over_numbers:
            return True
    return False


def _has_a_number(head: Head) -> bool:
    return any(map(is_numeral, head.first))


def _opens_with_known_names(head: Head) -> bool:
    """Accept `parent,child` even if a node has one of those names, but not `u,v`, which may well be nodes."""
    return head.row_of_names == 0 and all(len(cell) > 1 for cell in head.first if cell)


def _a_node_recurs(head: Head) -> bool:
    """Look for a node of the first row further down. In a connected graph, one end of every edge occurs again."""
    nodes = set(filter(None, head.first))
    return any(str(cell).strip() in nodes for _, record in head.below for cell in record.values())


def _counts_up(head: Head) -> bool:
    """Look for the header of a wide table: 0, 1, 2 and so on, or three or more rising amounts."""
    numbers = [number for number in map(loosely, head.first) if number is not None]
    if numbers == list(range(len(numbers))):
        return True
    return len(numbers) > 2 and numbers[0] > 0 and all(a < b for a, b in pairwise(numbers))


def _numbers_are_like_their_columns(head: Head) -> bool:
    """Look for two or more numbers, all within a factor of 100 of the numbers below them."""
    numbers = {str(place): loosely(cell) for place, cell in enumerate(head.first, 1)}
    sizes = {column: abs(number) for column, number in numbers.items() if number is not None}
    for column, size in sizes.items():
        parsed = (loosely(record.get(column)) for _, record in head.records[1:])
        below = [abs(number) for number in parsed if number is not None]
        if not below or (size != 0 and not min(below) / 100 <= size <= max(below) * 100 + 1):
            return False
    return len(sizes) >= 2


_RULES: dict[Kind, list[tuple[Callable[[Head], bool], bool]]] = {
    "examples": [
        (_a_column_is_chosen_by_name, HEADER),
        (_a_usual_name_stands_below_the_titles, HEADER),
        (_is_numbered_as_by_pandas, HEADER),
        (_columns_are_chosen_by_position, DATA),
        (_a_cell_is_like_its_column, DATA),
    ],
    "edges": [(_has_a_number, DATA), (_opens_with_known_names, HEADER), (_a_node_recurs, DATA)],
    "runs": [(_has_a_usual_name, HEADER), (_counts_up, HEADER), (_numbers_are_like_their_columns, DATA)],
}
