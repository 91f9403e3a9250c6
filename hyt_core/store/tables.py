"""The Parquet tables of a sweep: their schemas, their rows, and how new rows join the stored ones."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyt_core.settings import Cell
from hyt_core.settings.first_defaults import first_default
from hyt_core.settings.trial import declared, with_values
from hyt_core.store.records import Definition
from hyt_core.tasks.metrics import ACCURACY, ACCURACY_PARTS, ERROR, RMSE
from hyt_core.tasks.registry import all_metrics
from hyt_core.training.result import Result, Scores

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
_OF_THE_GRID = {"arm": pa.string(), "train_size": pa.int64(), "unit": pa.string()}
_ERROR_RATES = {ACCURACY.column(part): ERROR.column(part) for part in ACCURACY_PARTS}
DERIVED_FROM = {"train_size": "tokens", **_ERROR_RATES}  # columns that an earlier release's table can be given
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
    return pa.schema(_CELL | first | measured | metrics | settings | _PROVENANCE | _OF_THE_GRID)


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
        "arm": variant.arm,
        "unit": settings.data.unit,
        "variant": number,
        "candidate": candidate,
        "selected": candidate is None,  # a candidate has to win first
        "data_fingerprint": variant.fingerprint,
        "factory_digest": variant.factory_digest,
        "numerics_version": definition.numerics_version,
    }


def with_own_scores(schema: pa.Schema, score_names: Iterable[str | None]) -> pa.Schema:
    """Add a column for each score that trials have named themselves."""
    names = dict.fromkeys(name for text in dict.fromkeys(score_names) for name in (text or "").split())
    return pa.schema([*schema, *((name, pa.float64()) for name in names if name not in schema.names)])


def trial_rows(finished: Sequence[Finished]) -> pa.Table:
    rows = [_place(one) | vars(one.result) | _with_accuracy(one.result.scores, one) | one.shared for one in finished]
    return pa.Table.from_pylist(rows, with_own_scores(trials_schema(), (one.result.score_names for one in finished)))


def history_rows(finished: Sequence[Finished]) -> pa.Table:
    schema = with_own_scores(history_schema(), (one.result.score_names for one in finished))
    scores = [_with_accuracy(epoch.scores, one) for one in finished for epoch in one.result.history]
    epochs = [epoch for one in finished for epoch in one.result.history]
    of_trials = [_place(one) | one.shared for one in finished]
    trial_of_row = np.repeat(np.arange(len(finished)), [len(one.result.history) for one in finished])
    columns = {
        name: pa.array([row[name] for row in of_trials], schema.field(name).type).take(trial_of_row)
        for name in (*_CELL, *_OF_HISTORY)
    }
    columns |= {"epoch": [epoch.epoch for epoch in epochs], "step": [epoch.step for epoch in epochs]}
    columns |= {name: [of_epoch.get(name) for of_epoch in scores] for name in schema.names if name not in columns}
    return pa.table(columns, schema)


def _place(one: Finished) -> dict[str, Any]:
    cell = one.cell
    sizes = {"tokens": cell.tokens, "train_size": cell.tokens}
    return {"trial_id": one.id, "curvature": cell.curvature, "seed": cell.seed, **sizes}


def _with_accuracy(scores: Scores, one: Finished) -> Scores:
    """Add 1 minus each error rate. What a user's function calls an error need not be a rate."""
    known = [name for name in _ERROR_RATES if name.startswith("baseline_") or not one.result.score_names]
    return {name: 1 - scores[_ERROR_RATES[name]] for name in known if _ERROR_RATES[name] in scores} | scores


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
        defaults |= {"selected": True, "unit": "tokens"}
        for column in lacking:
            values = pa.repeat(pa.scalar(defaults.get(column.name), column.type), len(table))
            if DERIVED_FROM.get(column.name) in held:
                values = table[DERIVED_FROM[column.name]]
                values = pc.subtract(1.0, values) if column.name in _ERROR_RATES else values
            table = table.append_column(column, values)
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
        others = held.filter(pc.invert(pc.is_in(trial_keys(held), trial_keys(rows))))
        rows = pa.concat_tables([rows, others], promote_options="permissive")
    return rows.sort_by([(name, "ascending") for name in _ROW_ORDER if name in rows.column_names])


def trial_keys(table: pa.Table) -> pa.ChunkedArray:
    """Name each row's trial within its sweep. The id alone would not do, as two variants can have the same trials."""
    return pc.binary_join_element_wise(table["variant"].cast(pa.string()), table["trial_id"], " ")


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
