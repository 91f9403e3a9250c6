"""The Parquet tables of a sweep: their schemas, and their rows."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any, get_args

import pyarrow as pa

from hyt_core.analysis.curves import CurveFit, Variant
from hyt_core.settings import Cell
from hyt_core.settings.trial import declared
from hyt_core.training.engines.interface import NUMERICS_VERSION
from hyt_core.training.result import Epoch, Result


def _arrow_type(annotation: Any) -> pa.DataType:
    kinds = {annotation, *get_args(annotation)}
    known = ((bool, pa.bool_()), (float, pa.float64()), (int, pa.int64()))
    return next((arrow for python, arrow in known if python in kinds), pa.string())


def _columns(cls: type, leave_out: Sequence[str]) -> dict[str, pa.DataType]:
    return {item.name: _arrow_type(item.type) for item in dataclasses.fields(cls) if item.name not in leave_out}


def column_name(setting: str) -> str:
    """`model.dim` is the column `model_dim`."""
    return setting.replace(".", "_")


_CELL = {"trial_id": pa.string(), "curvature": pa.float64(), "tokens": pa.int64(), "seed": pa.int64()}
_SETTINGS = {column_name(name): _arrow_type(item.type) for name, item in declared().items()}
_PROVENANCE = {
    "variant": pa.int64(),
    "data_fingerprint": pa.string(),
    "factory_digest": pa.string(),
    "numerics_version": pa.int64(),
    "versions": pa.string(),
}

TRIALS = pa.schema(_CELL | _columns(Result, ("history", "weights", "versions")) | _SETTINGS | _PROVENANCE)
HISTORY = pa.schema(
    _CELL | {name: _arrow_type(kind) for name, kind in Epoch.__annotations__.items()} | {"variant": pa.int64()}
)


def settings_columns(number: int, variant: Variant) -> dict[str, Any]:
    """The part of a row that all the trials of a variant share."""
    row = {column_name(name): _scalar(value) for name, value in variant.settings.flat().items()}
    return row | {
        "variant": number,
        "data_fingerprint": variant.fingerprint,
        "factory_digest": variant.factory_digest,
        "numerics_version": NUMERICS_VERSION,
    }


def result_tables(finished: Sequence[tuple[str, Cell, dict[str, Any], Result]]) -> tuple[pa.Table, pa.Table]:
    """Trials and history, from (trial id, cell, its `settings_columns`, result)."""
    trials, history = [], []
    for trial_id, cell, shared, result in finished:
        place = {"trial_id": trial_id, "curvature": cell.curvature, "tokens": cell.tokens, "seed": cell.seed}
        trials.append(place | vars(result) | shared)
        history += [place | epoch._asdict() | {"variant": shared["variant"]} for epoch in result.history]
    return pa.Table.from_pylist(trials, TRIALS), pa.Table.from_pylist(history, HISTORY)


def fits_table(fits: Sequence[CurveFit], axes: Sequence[str]) -> pa.Table:
    """One row a curve, with a column for each `vary` axis."""
    first = {"curvature": pa.float64(), **{column_name(axis): _SETTINGS[column_name(axis)] for axis in axes}}
    schema = pa.schema(first | {"metric": pa.string()} | _columns(CurveFit, ("vary", "notes")) | {"notes": pa.string()})
    rows = [
        vars(fit)
        | {column_name(axis): _scalar(fit.vary[axis]) for axis in axes}
        | {"notes": " ".join(fit.notes) or None}
        for fit in fits
    ]
    return pa.Table.from_pylist(rows, schema)


def _scalar(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | tuple) else value
