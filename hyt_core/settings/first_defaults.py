"""The default that each setting had when it was introduced. An entry here is never changed or removed.

Ids leave out a setting at this value, and a stored sweep that lacks a setting gets this value. So adding a setting
keeps every id, and changing a default gives new ids to the trainings that it changes.
"""

import dataclasses
from typing import Any

# The first release hashed every key of a spec into the sweep's id, so these keys always count there.
FIRST_RELEASE: dict[str, Any] = {
    "data.source": None,
    "data.tokenizer": "google-bert/bert-base-uncased",
    "data.max_length": 512,
    "data.test_fraction": 0.2,
    "data.split_seed": 0,
    "data.test_source": None,
    "data.columns.question": None,
    "data.columns.passage": None,
    "data.columns.answer": None,
    "data.columns.text": None,
    "data.columns.target": None,
    "data.answers": "auto",
    "data.encoding": None,
    "data.separator": None,
    "data.decimal": None,
    "task.kind": None,
    "task.noise": None,
    "task.seed": 0,
    "task.curvature": 1.0,
    "task.beta": 1.0,
    "task.d": 1,
    "task.n": 2,
    "model.kind": "hyt",
    "model.dim": 128,
    "model.heads": 2,
    "model.head_dim": 1,
    "model.hidden": 4,
    "model.depth": 1,
    "model.positions": "sinusoidal",
    "model.init_scale": 0.5,
    "model.truncate": None,
    "model.factory": None,
    "train.epochs": 20,
    "train.batch_size": 16,
    "train.optimizer": "adam",
    "train.lr": 0.001,
    "train.weight_decay": 0.0005,
    "train.engine": "auto",
    "train.steps": None,
    "train.patience": None,
    "train.validation_fraction": 0.1,
    "train.keep_weights": False,
    "name": None,
    "curvatures": [0.0, 0.0001, 1.0, 10.0],
    "token_counts": None,
    "seeds": 5,
    "vary": {},
    "resources.device": "auto",
    "resources.cpus": 1.0,
    "resources.gpus": None,
    "resources.max_concurrent": None,
}

SECOND_RELEASE: dict[str, Any] = {
    "data.columns.label": None,
    "data.columns.from_node": None,
    "data.columns.to_node": None,
    "data.columns.weight": None,
    "data.header": None,
    "data.vocabulary": None,
    "model.norm": "none",
    "model.learn_curvature": False,
    "model.options": {},
    "train.schedule": "constant",
    "train.warmup": 0.0,
    "train.clip": None,
    "data.resplit": False,
    "train.validate": False,
    "tune": {},
    "tune_seeds": None,
    "precision": None,
    "resources.trial_timeout": None,
}

# Settings added since. Each value must give the behaviour from before the setting existed.
ADDED: dict[str, Any] = {
    "data.columns.group": None,
    "data.unit": "tokens",
    "data.passages": "lines",
    "data.closure": "reduce",  # not as before, since that was a misreading. The fingerprint tells the two apart
    "task.negatives": 50,
    "task.reconstruct": False,
    "model.node_bias": False,
    "model.function": None,
    "model.maximize": (),
    "model.pretrained": None,
    "model.revision": None,
    "model.regularisation": None,
    "model.order": None,
    "train.min_steps": 0,
    "train.dtype": "float32",
    "resources.checkpoint_seconds": 300.0,
    "train_sizes": None,
    "arms": {},
    "tune_by": None,
}

RELEASED_KINDS = ("hyt", "kst", "custom")


def may_be_ignored(name: str, model_kind: str) -> bool:
    """Tell whether a released spec could give a model this setting to no effect.

    Such a spec must still run, with its ids. So the setting keeps its value, and gets a warning in place of a refusal.
    """
    was_never_ignored = name in ("model.factory", "model.options", "model.learn_curvature", "train.keep_weights")
    return model_kind in RELEASED_KINDS and name in FIRST_RELEASE | SECOND_RELEASE and not was_never_ignored


def first_default(name: str, declaration: dataclasses.Field[Any]) -> Any:
    """Return the first default of a dotted name. A setting that is not listed yet has its declared default."""
    for listed in (FIRST_RELEASE, SECOND_RELEASE, ADDED):
        if name in listed:
            return listed[name]
    factory = declaration.default_factory
    return declaration.default if factory is dataclasses.MISSING else factory()
