"""The Parquet tables of a sweep: their schemas, their rows, and how new rows join the stored ones."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyt_core.settings import Cell
from hyt_core.settings.first_defaults import first_default
from hyt_core.settings.trial import declared, with_values
from hyt_core.store.records import Definition
from hyt_core.tasks.metrics import RMSE
from hyt_core.tasks.registry import all_metrics
from hyt_core.training.result import Result

TableName = Literal["trials", "history", "fits"]

_CELL = {"trial_id": pa.string(), "curvature": pa.float64(), "tokens": pa.int64(), "seed": pa.int64()}
_PROVENANCE = {
    "variant": pa.int64(),
    "candidate": pa.int64(),
    "selected": pa.bool_(),
    "data_fingerprint": pa.string(),
    "factory_digest": pa.string(),
    "numerics_version": pa.int64(),
    "versions": pa.string(),
}
_OF_HISTORY = ("variant", "candidate")
_ROW_ORDER = ("variant", "curvature", "tokens", "seed", "candidate", "epoch")


class Finished(NamedTuple):
    id: str
    cell: Cell
    shared: dict[str, Any]  # its `variant_columns`
    result: Result


def column_name(setting: str) -> str:
    """Return a setting's column: `model.dim` is `model_dim`."""
    return setting.replace(".", "_")


def trials_schema() -> pa.Schema:
    """Return the columns of `trials.parquet`. The metrics of every task follow those that the first release had."""
    first = {"status": pa.string()} | {
        RMSE.column(part): pa.float64() for part in ("test", "train", "baseline", "excess")
    }
    measured = columns_of(Result, leave_out=("scores", "history", "weights", "versions"))
    metrics = dict.fromkeys(all_metrics(), pa.float64())
    settings = {column_name(name): _arrow_type(item.type) for name, item in declared().items()}
    return pa.schema(_CELL | first | measured | metrics | settings | _PROVENANCE)


def history_schema() -> pa.Schema:
    first = {"epoch": pa.int64(), "step": pa.int64()}
    first |= {RMSE.column(part): pa.float64() for part in ("train", "test", "validation")}
    first |= dict.fromkeys(_OF_HISTORY, pa.int64())
    return pa.schema(_CELL | first | {name: pa.float64() for name, metric in all_metrics().items() if metric.per_epoch})


def variant_columns(definition: Definition, number: int, candidate: int | None) -> dict[str, Any]:
    """Return the part of a row that all the trials of a variant, or of one of its candidates, share."""
    variant = definition.variants[number]
    settings = with_values(variant.settings, {} if candidate is None else variant.candidates[candidate])
    row = {column_name(name): _scalar(value) for name, value in settings.flat().items()}
    return row | {
        "variant": number,
        "candidate": candidate,
        "selected": candidate is None,  # a candidate has to win first
        "data_fingerprint": variant.fingerprint,
        "factory_digest": variant.factory_digest,
        "numerics_version": definition.numerics_version,
    }


def trial_rows(finished: Sequence[Finished]) -> pa.Table:
    rows = [_place(one) | vars(one.result) | one.result.scores | one.shared for one in finished]
    return pa.Table.from_pylist(rows, trials_schema())


def history_rows(finished: Sequence[Finished]) -> pa.Table:
    schema = history_schema()
    epochs = [epoch for one in finished for epoch in one.result.history]
    of_trials = [_place(one) | one.shared for one in finished]
    trial_of_row = np.repeat(np.arange(len(finished)), [len(one.result.history) for one in finished])
    columns = {
        name: pa.array([row[name] for row in of_trials], schema.field(name).type).take(trial_of_row)
        for name in (*_CELL, *_OF_HISTORY)
    }
    columns |= {"epoch": [epoch.epoch for epoch in epochs], "step": [epoch.step for epoch in epochs]}
    columns |= {name: [epoch.scores.get(name) for epoch in epochs] for name in schema.names if name not in columns}
    return pa.table(columns, schema)


def _place(one: Finished) -> dict[str, Any]:
    return {"trial_id": one.id, "curvature": one.cell.curvature, "tokens": one.cell.tokens, "seed": one.cell.seed}


def setting_column(name: str, values: Sequence[object]) -> pa.Array:
    """Return a setting's values as a column. One of no declared type has that of its values, or else holds JSON."""
    if name in declared():
        return pa.array(map(_scalar, values), _arrow_type(declared()[name].type))
    kinds = {type(value) for value in values if value is not None}
    if kinds in ({bool}, {int}, {str}):
        return pa.array(values)
    if kinds <= {int, float}:
        return pa.array(np.array(values, float), from_pandas=True)
    return pa.array([None if value is None else json.dumps(value) for value in values])


def with_current_columns(name: TableName, table: pa.Table, only: Sequence[str] | None = None) -> pa.Table:
    """Add the columns that an earlier release lacked: a setting gets its first default, and a measurement null."""
    schema = trials_schema() if name == "trials" else history_schema() if name == "history" else pa.schema([])
    held = set(table.column_names)
    lacking = [column for column in schema if column.name not in held and (not only or column.name in only)]
    if lacking:
        defaults = {column_name(key): _scalar(first_default(key, item)) for key, item in declared().items()}
        defaults["selected"] = True
        for column in lacking:
            value = pa.scalar(defaults.get(column.name), column.type)
            table = table.append_column(column, pa.repeat(value, len(table)))
    return table.select(only or list(dict.fromkeys([*schema.names, *table.column_names])))


def merge_rows(held: pa.Table | None, rows: pa.Table) -> pa.Table:
    """Return the stored table with `rows` merged in, sorted by cell.

    A new row replaces the stored one of its trial, unless that would put a failure in place of a result. Stored rows
    of other trials stay, even if their trial files are gone, and so do columns that this release does not know.
    """
    if held is not None:
        if "status" in rows.column_names:
            finished = held["trial_id"].filter(pc.not_equal(held["status"], "failed"))
            would_undo = pc.and_(pc.equal(rows["status"], "failed"), pc.is_in(rows["trial_id"], finished))
            rows = rows.filter(pc.invert(would_undo))
        unknown = [name for name in held.column_names if name not in rows.column_names]
        if unknown:
            stored_row = pc.index_in(_row_keys(rows), _row_keys(held))
            for name in unknown:
                rows = rows.append_column(held.field(name), held[name].take(stored_row))
        others = held.filter(pc.invert(pc.is_in(held["trial_id"], rows["trial_id"])))
        rows = pa.concat_tables([rows, others], promote_options="permissive")
    return rows.sort_by([(name, "ascending") for name in _ROW_ORDER if name in rows.column_names])


def _row_keys(table: pa.Table) -> pa.ChunkedArray:
    parts = [table[name].cast(pa.string()) for name in ("trial_id", "epoch") if name in table.column_names]
    return pc.binary_join_element_wise(*parts, " ")


def columns_of(cls: type, leave_out: Sequence[str] = ()) -> dict[str, pa.DataType]:
    return {item.name: _arrow_type(item.type) for item in dataclasses.fields(cls) if item.name not in leave_out}


def _arrow_type(annotation: Any) -> pa.DataType:
    kinds = {annotation, *get_args(annotation)}
    known = ((bool, pa.bool_()), (float, pa.float64()), (int, pa.int64()))
    return next((arrow for python, arrow in known if python in kinds), pa.string())


def _scalar(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | tuple | dict) else value
