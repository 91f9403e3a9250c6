"""The built-in studies, shared by `hyt demo`, the job scripts, the dashboard's form and the API's examples."""

from typing import Any

from hyt_service.contests import CONTESTS

_LANGUAGE_MODEL: dict[str, Any] = {
    "data": {"source": "boolq", "vocabulary": 1024, "max_length": 32},
    "model": {"dim": 32, "heads": 4, "head_dim": 8, "hidden": 64},
    "train": {
        "epochs": 4,
        "batch_size": 32,
        "optimizer": "adamw",
        "lr": 0.01,
        "weight_decay": 0.1,
        "schedule": "linear",
    },
    "curvatures": [0, 1],
    "token_counts": [20000, 40000, 80000, 160000, 320000],
    "seeds": 3,
}
_DISTANCE: dict[str, Any] = {
    "task": {"kind": "distance"},
    "model": {"dim": 6, "init_scale": 0.02},
    "train": {
        "steps": 600,
        "batch_size": 256,
        "weight_decay": 0,
        "schedule": "linear",
        "keep_weights": True,
    },
    "tune": {"train.lr": [0.003, 0.01, 0.03, 0.1, 0.3]},
    "curvatures": [0, 10],
    "token_counts": [1250, 2500, 5000, 10000],
    "seeds": 5,
}

PRESETS: dict[str, dict[str, Any]] = {
    "tree": _DISTANCE | {"name": "tree", "data": {"source": "synthetic:tree"}},
    "plane": _DISTANCE | {"name": "plane", "data": {"source": "synthetic:plane"}},
    "graph-rivals": {
        "name": "graph-rivals",
        "data": {"source": "synthetic:tree", "resplit": True},
        "task": {"kind": "distance"},
        "arms": {name: CONTESTS["distance"].arms[name] for name in ("flat", "curved")},
        "token_counts": _DISTANCE["token_counts"],
        "tune_seeds": 2,
        "seeds": 8,
    },
    "corpus-rivals": {
        "name": "corpus-rivals",
        "data": {"source": "boolq", **CONTESTS["next_token"].data},
        "task": {"kind": "next_token"},
        "arms": CONTESTS["next_token"].arms,
        "curvatures": [0, 1],
        "token_counts": [20000, 40000, 80000, 160000],
        "seeds": 3,
    },
    "tweetqa-tokens": {
        "name": "tweetqa-tokens",
        "data": {"source": "tweetqa"},
        "curvatures": [0.0001, 1, 10],
        "token_counts": [20000, 40000, 80000, 160000, 320000],
        "seeds": 3,
    },
    "tweetqa-epochs": {
        "name": "tweetqa-epochs",
        "data": {"source": "tweetqa"},
        "train": {"epochs": 50},
        "curvatures": [0, 0.0001, 1, 10],
        "token_counts": "all",
        "seeds": 1,
    },
    "next-token": _LANGUAGE_MODEL | {"name": "next-token", "task": {"kind": "next_token"}},
    "masked": {
        **_LANGUAGE_MODEL,
        "name": "masked",
        "task": {"kind": "masked"},
        "model": _LANGUAGE_MODEL["model"] | {"positions": "learned", "init_scale": 1},
        "train": _LANGUAGE_MODEL["train"] | {"epochs": 10},
    },
    "banking77": {
        "name": "banking77",
        "data": {
            "source": "banking77/train.csv",
            "test_source": "banking77/test.csv",
            "columns": {"label": "category"},
        },
        "task": {"kind": "classify"},
        "model": _LANGUAGE_MODEL["model"],
        "train": _LANGUAGE_MODEL["train"] | {"epochs": 10, "lr": 0.03},
        "curvatures": [0, 1],
        "token_counts": [8000, 16000, 32000, 64000, 128000],
        "seeds": 3,
    },
    "denoise": {
        "name": "demo",
        "data": {"source": "synthetic"},
        "task": {"kind": "denoise"},
        "model": {"dim": 32},
        "train": {"epochs": 5, "optimizer": "adamw", "lr": 0.01},
        "curvatures": [0, 1, 10],
        "token_counts": [8000, 16000, 32000, 64000, 128000],
        "seeds": 3,
    },
    "known-rate": {
        "name": "known-rate",
        "task": {"kind": "holder", "beta": 1, "d": 1, "n": 2, "noise": 0.3},
        "model": {"kind": "kst"},
        "curvatures": [0],
        "token_counts": {"start": 128, "stop": 2097152, "num": 15},
        "seeds": 5,
    },
}
