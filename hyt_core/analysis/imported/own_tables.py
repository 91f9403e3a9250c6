"""What a `trials.parquet` of ours tells beyond its curves, when it is fitted as a table."""

import math
from collections import defaultdict
from collections.abc import Sequence

from hyt_core.readers.numbers import parse_number
from hyt_core.readers.records import Record
from hyt_core.settings.trial import declared

SETTING_COLUMNS = {name.replace(".", "_"): name for name in declared()}

Rows = list[tuple[str, Record]]


def is_ours(record: Record) -> bool:
    return "trial_id" in record


def selected_rows(rows: Rows) -> Rows:
    """Leave out the losers of `tune`."""
    return [(where, row) for where, row in rows if not is_ours(row) or str(row.get("selected")).lower() != "false"]


def tuned_columns(rows: Rows) -> list[str]:
    """List the settings that differ among the candidates of one variant."""
    values = defaultdict(set)
    for _, row in rows:
        if is_candidate(row):
            for column in SETTING_COLUMNS:
                values[column, row.get("variant")].add(str(row.get(column)))
    return sorted({column for (column, _), found in values.items() if len(found) > 1})


def is_candidate(record: Record) -> bool:
    return is_ours(record) and number_in(record, "candidate") is not None


def task_noise(records: Sequence[Record]) -> float:
    return min((number_in(record, "task_noise") or 0.0) if is_ours(record) else 0.0 for record in records)


def number_in(record: Record, column: str | None) -> float | None:
    number = parse_number(str(record.get(column or "")).replace(",", "."))
    return None if number is None or math.isnan(number) else number
