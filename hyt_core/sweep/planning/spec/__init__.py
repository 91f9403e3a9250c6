"""Parse and check a spec. One schema serves YAML files, JSON bodies and Python dicts."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted
from hyt_core.settings.sweep import MAX_CELLS, MAX_TOKENS, PAPER_CURVATURES, Precision, Spec, TokenRange
from hyt_core.settings.trial import MAX_CURVATURE, MAX_SEED
from hyt_core.sweep.planning.spec.arms import ParsedSpec, parse_arms
from hyt_core.sweep.planning.spec.values import (
    known_keys,
    listed_items,
    number_axis,
    parse_section,
    parse_value,
    setting_axes,
)
from hyt_core.tasks.registry import task_kind

__all__ = ["ParsedSpec", "parse_spec"]


def parse_spec(raw: object) -> ParsedSpec:
    """Check all of a spec that can be checked without the data. Sizes are checked before any axis is expanded."""
    given = known_keys(Spec, raw, "")
    sections = {
        item.name: parse_section(item.type, given.get(item.name), item.name)
        for item in dataclasses.fields(Spec)
        if dataclasses.is_dataclass(item.type)
    }
    name = given.get("name")
    name = parse_value(str | None, str(name) if type(name) is int else name, "name")
    if name is not None and (len(name) > 200 or any(ord(letter) < 32 for letter in name)):
        raise InputError("must be one line of at most 200 characters", "name")
    vary, tune = setting_axes(given.get("vary"), "vary"), setting_axes(given.get("tune"), "tune")
    arms = parse_arms(given.get("arms"))
    for kind in (sections["task"].kind, *vary.get("task.kind", ())):
        task_kind(kind)
    named = {f"{section}.{key}" for section in sections for key in given.get(section) or ()}
    sizes_key = _sizes_key(given, names_the_unit="data.unit" in named)
    if sizes_key == "train_sizes" and "data.unit" not in named:
        sections["data"] = replace(sections["data"], unit="examples")
    sizes = _sizes(given.get(sizes_key), sizes_key)
    seeds = _seeds(given.get("seeds", 5))

    spec = ParsedSpec(
        given=frozenset(named | given.keys()),
        name=name,
        curvatures=number_axis(float, given.get("curvatures", PAPER_CURVATURES), "curvatures", 0, MAX_CURVATURE),
        token_counts=sizes,
        train_sizes=None if sections["data"].unit == "tokens" else sizes,
        seeds=seeds,
        vary=vary,
        tune=tune,
        arms=arms,
        tune_seeds=_tune_seeds(given.get("tune_seeds"), is_tuned=bool(tune) or any(arm.tune for arm in arms.values())),
        tune_by=parse_value(str | None, given.get("tune_by"), "tune_by"),
        precision=_precision(given.get("precision"), seeds, sizes),
        **sections,
    )
    kinds = [kind for method in spec.methods() for kind in method.model_kinds()]
    if "curvatures" not in given and all(kind.has_curvature is False for kind in kinds):
        spec = replace(spec, curvatures=[0.0])
    _check_size(spec, 1 if sizes == "all" else len(sizes), len(seeds))
    return spec


def _check_size(spec: ParsedSpec, sizes: int, listed_seeds: int) -> None:
    """Refuse a sweep that could come to more than `MAX_CELLS` trials, and blame its longest axis."""
    seeds_key, seeds = ("precision.max_seeds", spec.precision.max_seeds) if spec.precision else ("seeds", listed_seeds)
    lengths = [(sizes, spec.sizes_key), (seeds, seeds_key), (spec.tune_seeds or 0, "tune_seeds")]
    cells = 0
    for method in spec.methods():
        variants = math.prod(map(len, method.vary.values()))
        curvatures = len(method.curvatures) if any(kind.has_curvature for kind in method.model_kinds()) else 1
        candidates = math.prod(map(len, method.tune.values()))
        per_point = spec.tune_seeds * candidates + seeds if spec.tune_seeds and method.tune else candidates * seeds
        cells += variants * curvatures * sizes * per_point
        lengths += [(variants, "vary"), (curvatures, "curvatures"), (candidates, "tune")]
    if cells > MAX_CELLS:
        counted = "cells, counting each candidate" if any(method.tune for method in spec.methods()) else "cells"
        has = "could grow to" if spec.precision else "has"
        raise InputError(f"the grid {has} {cells:,} {counted}, and the limit is {MAX_CELLS:,}", max(lengths)[1])


def _tune_seeds(raw: object, *, is_tuned: bool) -> int | None:
    if raw is None:
        return None
    if not is_tuned:
        raise InputError("has nothing to choose between; list the candidates under tune", "tune_seeds")
    count = int(parse_value(int, raw, "tune_seeds"))
    if not 1 <= count <= MAX_CELLS:
        raise InputError(f"must be from 1 to {MAX_CELLS:,}, got {quoted(count)}", "tune_seeds")
    return count


def _precision(raw: object, seeds: list[int], token_counts: list[int] | Literal["all"]) -> Precision | None:
    if raw is None:
        return None
    precision: Precision = parse_section(Precision, raw, "precision")
    if token_counts == "all" or len(token_counts) < 2:
        raise InputError("is about exponents, which need at least two training sizes", "precision")
    if precision.max_seeds < len(seeds):
        raise InputError(f"is {precision.max_seeds}, but the sweep starts with {len(seeds)}", "precision.max_seeds")
    return precision


def _seeds(raw: object) -> list[int]:
    if isinstance(raw, list | tuple | range | np.ndarray):
        return number_axis(int, raw, "seeds", 0, MAX_SEED)
    return list(range(number_axis(int, raw, "seeds", 1, MAX_CELLS)[0]))


def _sizes_key(given: Mapping[str, Any], *, names_the_unit: bool) -> str:
    """Return the key that holds the training sizes. A resolved spec has them under both, and names their unit."""
    if given.get("train_sizes") is None:
        return "token_counts"
    counts = given.get("token_counts")
    if counts is not None and not (
        names_the_unit and _sizes(counts, "token_counts") == _sizes(given["train_sizes"], "train_sizes")
    ):
        raise InputError("takes the place of token_counts, so give only one of the two", "train_sizes")
    return "train_sizes"


def _sizes(raw: object, key: str) -> list[int] | Literal["all"]:
    if raw is None:
        raise InputError(
            "is required: a list, {start, stop, step}, {start, stop, num} or all. To count examples, use train_sizes",
            key,
        )
    if isinstance(raw, str) and raw == "all":
        return "all"
    if isinstance(raw, Mapping):
        span = parse_section(TokenRange, raw, key)
        if not (span.start and span.stop and span.start <= span.stop) or (span.step is None) == (span.num is None):
            raise InputError("a range needs start ≤ stop, and either step or num", key)
        if span.num:
            raw = [round(count) for count in np.geomspace(span.start, span.stop, span.num)]
        else:
            raw = [*listed_items(range(span.start, span.stop + 1, span.step), key), span.stop]
    return number_axis(int, raw, key, 1, MAX_TOKENS)
