"""The built-in studies, shared by `hyt demo`, the job scripts, the dashboard's form and the API's examples."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "demo": {
        "name": "demo",
        "data": {"source": "synthetic"},
        "task": {"kind": "denoise"},
        "model": {"dim": 32},
        "train": {"epochs": 5, "optimizer": "adamw", "lr": 0.01},
        "curvatures": [0, 1, 10],
        "token_counts": [8000, 16000, 32000, 64000, 128000],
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
    "known-rate": {
        "name": "known-rate",
        "task": {"kind": "holder", "beta": 1, "d": 1, "n": 2, "noise": 0.3},
        "model": {"kind": "kst"},
        "curvatures": [0],
        "token_counts": {"start": 128, "stop": 2097152, "num": 15},
        "seeds": 5,
    },
}
