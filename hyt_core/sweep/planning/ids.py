"""Compute the ids of sweeps and trials. They hash what is trained, so finished work is found and reused."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from hyt_core.settings.digest import digest
from hyt_core.settings.fields import is_section
from hyt_core.settings.first_defaults import FIRST_RELEASE, RELEASED_KINDS, first_default
from hyt_core.settings.sweep import Spec
from hyt_core.settings.trial import declared
from hyt_core.settings.variant import Variant

# These only say how to read the source. The corpus' fingerprint stands for them, so a re-saved file keeps its trials.
_IN_THE_FINGERPRINT = (
    "data.source",
    "data.test_source",
    "data.tokenizer",
    "data.columns.",
    "data.answers",
    "data.encoding",
    "data.separator",
    "data.decimal",
    "data.header",
    "data.passages",
    "data.closure",
)
_NOT_TRAINED = (*_IN_THE_FINGERPRINT, "model.maximize", "model.pretrained")  # `model.revision` stands for the last


def sweep_id(resolved_spec: dict[str, Any], variants: Sequence[Variant], numerics_version: int) -> str:
    hashed: list[object] = [_without_later_defaults(resolved_spec), [_contents(variant) for variant in variants]]
    # The resolved spec leaves out some of a kind's own defaults, and its hash does not tell 1 from 1.0.
    of_new_kinds = [one for one in variants if one.settings.model.kind not in RELEASED_KINDS]
    hashed += [
        _typed(one.settings.model.options, one.candidates) + variant_id(one, numerics_version) for one in of_new_kinds
    ]
    hashed += list(resolved_spec["arms"])  # their order says which is the reference
    return digest(hashed if numerics_version == 1 else [*hashed, numerics_version])


def variant_id(variant: Variant, numerics_version: int) -> str:
    """Hash all that the trials of a variant share. Settings at their first default are left out."""
    declarations = declared()
    chosen = {
        name: value
        for name, value in variant.settings.flat().items()
        if value != first_default(name, declarations[name]) and not name.startswith(_NOT_TRAINED)
    }
    if "model.options" in chosen and variant.settings.model.kind not in RELEASED_KINDS:
        chosen["model.options"] = _typed(chosen["model.options"])
    return digest([chosen, *_contents(variant), numerics_version], 64)


def trial_id(variant_digest: str, curvature: float, tokens: int, seed: int) -> str:
    return digest([variant_digest, curvature, tokens, seed])


def _typed(*values: object) -> str:
    """Write options so that 1 differs from 1.0, as it does for scikit-learn's max_features."""
    return json.dumps(values, sort_keys=True)


def _contents(variant: Variant) -> list[str | None]:
    """List the hashes of the data and of the user's own code."""
    return [variant.fingerprint, variant.factory_digest, *filter(None, [variant.task_digest])]


def _without_later_defaults(values: dict[str, Any], section: type = Spec, prefix: str = "") -> dict[str, Any]:
    """Drop the keys that were added after the first release and are at their first default."""
    kept: dict[str, Any] = {}
    for item in dataclasses.fields(section):
        name = prefix + item.name
        value = values.get(item.name)
        if is_section(item.type):
            inner = _without_later_defaults(values[item.name], item.type, f"{name}.")
            if inner:
                kept[item.name] = inner
        elif name in FIRST_RELEASE or digest(value) != digest(first_default(name, item)):
            kept[item.name] = value
    return kept
