"""The test's end of `puppet`."""

import itertools
from collections import Counter

FACTORY = "tests.sweep.puppet:build"
FUNCTION = "tests.models.functions:in_steps"

_dims = itertools.count(2)


class Strings:
    def __init__(self, folder):
        self.folder, self.dim = folder, next(_dims)

    def spec(self, seeds, curvatures=(0,), **more):
        return {
            "task": {"kind": "holder", "n": 64},
            "model": {"kind": "custom", "factory": FACTORY, "dim": self.dim},
            "train": {"epochs": 1},
            "curvatures": list(curvatures),
            "token_counts": [640],
            "seeds": seeds,
        } | more

    def tell(self, order, seed=None, curvature=0):
        """Gives the file to delete when the order should end."""
        path = self.folder / (f"{order}-{self.dim}" + ("" if seed is None else f"-{curvature}-{seed}"))
        path.touch()
        return path

    def builds(self):
        """(seed, worker's pid, worker's memory) for each time that a trial started."""
        notes = self.folder / f"built-{self.dim}"
        lines = notes.read_text().splitlines() if notes.exists() else []
        return [tuple(map(int, line.rpartition("-")[2].split())) for line in lines]

    def starts(self):
        return Counter(seed for seed, _, _ in self.builds())
