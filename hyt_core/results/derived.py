"""The parts of a sweep's Parquet that follow from analysing its trials: the winners of tuning, and the fits."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hyt_core.analysis.curves import CurveFit
from hyt_core.analysis.stats.shape import LocalExponent
from hyt_core.analysis.tuning import selected_rows
from hyt_core.settings.trial import OPTION
from hyt_core.settings.variant import Variant
from hyt_core.store.tables import column_name, columns_of, setting_column


def with_derived_columns(trials: pa.Table, variants: Sequence[Variant]) -> pa.Table:
    """Fill the columns that follow from the whole table: `selected`, and one for each keyword of `model.options`."""
    if any(variant.candidates for variant in variants):
        selected = pa.array(selected_rows(trials.to_pandas(), variants), pa.bool_())
        trials = trials.set_column(trials.column_names.index("selected"), "selected", selected)
    options = [[settings.model.options for settings in variant.candidate_settings()] for variant in variants]
    every = [given for of_variant in options for given in of_variant]
    starts = np.cumsum([0, *map(len, options)])
    for keyword in sorted({keyword for given in every for keyword in given}):
        name = column_name(OPTION + keyword)
        places = starts[trials["variant"].to_numpy()] + trials["candidate"].fill_null(0).to_numpy()
        column = setting_column(OPTION + keyword, [given.get(keyword) for given in every]).take(places)
        trials = trials.drop_columns([name] if name in trials.column_names else []).append_column(name, column)
    return trials


def fits_table(fits: Sequence[CurveFit]) -> pa.Table:
    """Build a table with a row for each curve, and a column for the arm and for each `vary` axis."""
    first = {"curvature": pa.float64(), "metric": pa.string()}
    last = {
        "local_exponents": pa.list_(pa.struct(columns_of(LocalExponent))),
        "power_law_range": pa.list_(pa.float64()),
        "notes": pa.string(),
    }
    schema = pa.schema(first | columns_of(CurveFit, ("vary", *last)) | last)
    rows = [dataclasses.asdict(fit) | {"notes": " ".join(fit.notes) or None} for fit in fits]
    table = pa.Table.from_pylist(rows, schema)
    axes = dict.fromkeys(axis for fit in fits for axis in fit.vary)
    for place, axis in enumerate(axes, 1):
        table = table.add_column(place, column_name(axis), setting_column(axis, [fit.vary.get(axis) for fit in fits]))
    return table
