"""Turn the trials of a sweep that varies the model's size into the runs of joint laws."""

from collections.abc import Sequence
from typing import Literal, get_args

import pandas as pd

from hyt_core.analysis.curves import Selection
from hyt_core.analysis.laws.documents import LawRuns
from hyt_core.analysis.sweep_metrics import names_its_scores
from hyt_core.analysis.units import Unit
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.trial import OPTION, SIZE_SETTINGS
from hyt_core.settings.variant import Variant
from hyt_core.tasks.metrics import Metric

SizeColumn = Literal["parameters", "parameters_non_embedding"]


def sweep_laws(
    trials: pd.DataFrame, variants: Sequence[Variant], selection: Selection, metric: Metric, size: SizeColumn
) -> list[LawRuns]:
    """Return a law for each curvature, and for each value of the `vary` axes that do not set the size."""
    if size not in get_args(SizeColumn):
        raise InputError(f"{quoted(size)} is not known; {suggest(size, get_args(SizeColumn))}", "size")
    if selection.epoch is not None:
        raise InputError("a joint law is fitted to each trial's final result", "epoch")
    axes = size_axes(trials, variants)
    if not axes:
        raise InputError("a joint law needs several sizes of model, as from `vary: {model.dim: [16, 32, 64]}`")
    sized = [
        number
        for number, variant in enumerate(variants)
        if variant.vary.keys() & axes and not names_its_scores(variant)
    ]
    trials = trials[trials.variant.isin(sized)]
    if (trials[size].isna() & (trials.status == "ok")).any():
        raise InputError("some of these trials were stored by a release that did not count parameters", "size")
    in_range = selection.in_range(trials.tokens)
    trials = trials[trials.selected & in_range & (trials[size] > 0)]
    others = [{name: value for name, value in variant.vary.items() if name not in axes} for variant in variants]
    laws = []
    unit = Unit(variants[0].settings.data.unit)
    for number in sized:
        vary = others[number]
        alike = [other for other in sized if others[other] == vary]
        for c in variants[number].curvatures if number == alike[0] else ():
            runs = trials[trials.variant.isin(alike) & (trials.curvature == c)]
            sizes, tokens, values = (runs[name].to_numpy(float) for name in (size, "tokens", metric.name))
            errors = metric.flipped(values)
            laws.append(LawRuns(c, vary, metric.as_error, sizes, tokens, errors, runs.seed.to_numpy(), unit=unit))
    return laws


def size_axes(trials: pd.DataFrame, variants: Sequence[Variant]) -> list[str]:
    """List the axes that set the size: the built-in ones, and a custom model's numeric options that change it."""
    counts = trials.groupby("variant").parameters.max().dropna()
    axes = []
    for name in dict.fromkeys(name for variant in variants for name in variant.vary):
        values = [variant.vary[name] for variant in variants if name in variant.vary]
        rest = [repr([value for other, value in variant.vary.items() if other != name]) for variant in variants]
        is_numeric_option = name.startswith(OPTION) and all(type(value) is int for value in values)
        changes_it = counts.groupby([rest[number] for number in counts.index]).nunique().gt(1).any()
        if len(set(map(repr, values))) > 1 and (name in SIZE_SETTINGS or (is_numeric_option and changes_it)):
            axes.append(name)
    return axes
