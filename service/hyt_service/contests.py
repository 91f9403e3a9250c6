"""The built-in methods that `hyt compare` and the presets set against each other, for each task."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

Mappings = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Contest:
    """The methods for one task, the cheapest first, and how much data they get."""

    arms: Mappings
    on_request: tuple[str, ...] = ()  # arms that are left out unless they are named
    curvature: float = 1  # beside 0, for the arms that name none
    data: Mappings = field(default_factory=dict)
    unit: str = "examples"
    most_examples: int = 16_000


_HYT_ON_TEXT: Mappings = {
    "model": {"dim": 32, "heads": 4, "head_dim": 8, "hidden": 64, "norm": "layer"},
    "train": {
        "epochs": 5,
        "min_steps": 250,
        "batch_size": 32,
        "optimizer": "adamw",
        "weight_decay": 0.3,
        "schedule": "linear",
    },
    # Curvature damps the sinusoids, which looks like a saving unless the flat model may drop them.
    "tune": {"train.lr": [0.003, 0.01, 0.03], "model.positions": ["sinusoidal", "none"]},
}
# Curvature also steadies training, which looks like a saving unless the flat model has warmup and clipping.
_HYT_ON_CLASSES: Mappings = {
    "model": _HYT_ON_TEXT["model"] | {"init_scale": 0.1},
    "train": _HYT_ON_TEXT["train"] | {"warmup": 0.1, "clip": 1},
    "tune": _HYT_ON_TEXT["tune"] | {"train.lr": [0.01, 0.03, 0.1]},
}
_NGRAMS = {"model": {"kind": "ngrams"}}
_LABELLED = Contest(
    arms={
        "ngrams": _NGRAMS,
        "frozen": {"model": {"kind": "frozen"}, "curvatures": [0]},
        "hyt": _HYT_ON_TEXT,
        "transformer": {"model": {"kind": "transformer", "dim": 32, "depth": 1}, "tune": {"train.lr": [0.003, 0.01]}},
        "finetune": {"model": {"kind": "finetune"}},
    },
    on_request=("transformer", "finetune"),  # the last takes hours without a GPU
)


def _language_models(epochs: int) -> Mappings:
    """Return three transformers of one size and one budget. SwiGLU has three matrices, where HyT's layer has two."""
    size = {"dim": 32, "depth": 1, "heads": 4, "head_dim": 8, "hidden": 64}
    train = {"epochs": epochs, "min_steps": 100, "batch_size": 32, "optimizer": "adamw", "weight_decay": 0.3}
    train |= {"schedule": "linear", "warmup": 0.05, "clip": 1}
    train["patience"] = 3  # in 100 steps they would learn a small corpus by heart
    models = {
        "transformer": {"kind": "transformer"} | size,
        "lorentz": {"kind": "lorentz"} | size,
        "hyt": size | {"hidden": 96, "norm": "layer", "positions": "learned"},
    }
    tune = {"train.lr": [0.01, 0.03]}
    return {name: {"model": model, "train": dict(train), "tune": dict(tune)} for name, model in models.items()}


def _tables(curvature: float, steps: int, rates: list[float], decays: list[float]) -> Mappings:
    """Return a flat and a curved table of nodes. Both may spend a coordinate on a node's own term."""
    table = {
        "model": {"kind": "embedding", "dim": 6},
        "train": {"steps": steps, "optimizer": "adamw"},
        "tune": {"train.lr": rates, "train.weight_decay": decays, "model.node_bias": [False, True]},
    }
    return {"flat": copy.deepcopy(table) | {"curvatures": [0]}, "curved": table | {"curvatures": [curvature]}}


_HYT_ON_A_GRAPH: Mappings = {
    "model": {"dim": 6, "init_scale": 0.02},
    "train": {"steps": 600, "batch_size": 256, "weight_decay": 0, "schedule": "linear"},
    "tune": {"train.lr": [0.003, 0.01, 0.03, 0.1, 0.3], "model.node_bias": [False, True]},
}
_WINDOWS: Mappings = {"data": {"vocabulary": 2048, "max_length": 64}, "unit": "tokens"}
CONTESTS = {
    "classify": replace(_LABELLED, arms=_LABELLED.arms | {"hyt": _HYT_ON_CLASSES}),
    "regress": _LABELLED,
    "next_token": Contest(arms={"ngrams": _NGRAMS} | _language_models(epochs=2), **_WINDOWS),
    "masked": Contest(arms=_language_models(epochs=4), **_WINDOWS),
    "distance": Contest(
        arms=_tables(10, 600, [0.003, 0.01, 0.03, 0.1, 0.3], [0, 1]) | {"hyt": _HYT_ON_A_GRAPH},
        on_request=("hyt",),
        curvature=10,
    ),
    "links": Contest(arms=_tables(1, 300, [0.01, 0.03, 0.1], [0, 0.3])),
}
OTHERWISE = Contest(arms={"hyt": _HYT_ON_TEXT}, data={"max_length": 256}, most_examples=4000)
