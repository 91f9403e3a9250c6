"""The runs behind a joint law, as one mean for each size and amount of data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hyt_core.analysis.formatting import counted
from hyt_core.analysis.stats.sample import Floats, as_floats
from hyt_core.settings import InputError

MAX_POINTS = 100_000
FEWEST_LEVELS, FEWEST_POINTS, FEWEST_SEEDS = 3, 6, 3

_LEAST_SCATTER = 0.1  # of ln D around its line on ln N, or the reverse: below it the two move together
_HELD_OUT = 0.2
_LARGEST_MODELS = 1.5  # are within this factor of the largest
_SAME_LEVEL = 0.02  # in ln N or ln D


@dataclass(frozen=True)
class Design:
    sizes: Floats  # [points]
    tokens: Floats
    loss: Floats
    by_seed: Floats | None  # [seeds, points], where enough seeds have a run at every point
    runs: int
    notes: list[str]

    def logs(self, sizes: Floats, tokens: Floats) -> tuple[Floats, Floats]:
        """Return the x and y of `forms`."""
        return np.log(sizes / self.sizes.max()), np.log(tokens / self.tokens.max())

    @cached_property
    def xy(self) -> tuple[Floats, Floats]:
        return self.logs(self.sizes, self.tokens)

    @property
    def is_enough(self) -> bool:
        return len(self.loss) >= FEWEST_POINTS and min(map(levels, (self.sizes, self.tokens))) >= FEWEST_LEVELS

    @property
    def is_one_line(self) -> bool:
        """Whether N and D move together, as when D = 20N throughout."""
        x, y = self.xy
        return bool(max(x.std(), y.std()) * np.sqrt(max(1 - np.corrcoef(x, y)[0, 1] ** 2, 0)) < _LEAST_SCATTER)

    def is_off_the_line(self, x: Floats, y: Floats) -> NDArray[np.bool_]:
        return np.asarray(np.abs(y - np.polyval(np.polyfit(*self.xy, 1), x)) > 3 * _LEAST_SCATTER)

    def without_the_most_compute(self) -> tuple["Design", "Design"]:
        """Split off the fifth of the points with the largest N·D. They come second, in rising order."""
        order = np.argsort(self.sizes * self.tokens, kind="stable")
        count = max(round(_HELD_OUT * len(order)), 1)
        return self.take(order[:-count]), self.take(order[-count:])

    def without_the_largest_models(self) -> tuple["Design", "Design"]:
        is_large = self.sizes > self.sizes.max() / _LARGEST_MODELS
        return self.take(~is_large), self.take(is_large)

    def take(self, points: NDArray[Any]) -> "Design":
        by_seed = None if self.by_seed is None else self.by_seed[:, points]
        return Design(self.sizes[points], self.tokens[points], self.loss[points], by_seed, 0, [])


def design_of(parameters: ArrayLike, tokens: ArrayLike, loss: ArrayLike, seeds: ArrayLike | None) -> Design:
    given = {"parameters": parameters, "tokens": tokens, "loss": loss}
    runs = pd.DataFrame(_checked(given))
    if seeds is not None:
        if np.shape(seeds) != (len(runs),):
            raise InputError(f"must have an entry for each of the {len(runs)} runs", "seeds")
        runs["seed"] = pd.factorize(np.asarray(seeds), use_na_sentinel=False)[0]
    finished = runs[np.isfinite(runs.loss) & (runs.loss > 0)]
    lost = len(runs) - len(finished)
    flattered = (
        f"{counted(lost, 'run')} had no finite, positive value. If that is from divergence, the law is flattered."
    )
    notes = [flattered] if lost else []
    points = finished.groupby(["parameters", "tokens"])
    if points.ngroups > MAX_POINTS:
        raise InputError(
            f"a law may have {MAX_POINTS:,} distinct pairs of size and tokens, and this has {points.ngroups:,}"
        )
    means = points.loss.mean().reset_index()
    by_seed = None
    if seeds is not None and FEWEST_SEEDS <= finished.seed.nunique() <= len(finished) / max(points.ngroups, 1):
        grid = finished.pivot_table("loss", "seed", ["parameters", "tokens"]).to_numpy()
        by_seed = grid if np.isfinite(grid).all() and np.ptp(grid, axis=0).any() else None
    sizes, amounts, mean = (means[name].to_numpy(float) for name in given)
    return Design(sizes, amounts, mean, by_seed, len(finished), notes)


def levels(values: Floats) -> int:
    """Count the values that differ by more than rounding."""
    return len(np.unique(np.round(np.log(values / values.min(initial=np.inf)) / _SAME_LEVEL)))


def positive_numbers(values: ArrayLike, name: str) -> Floats:
    numbers = _numbers(values, name)
    for wrong in numbers[~((numbers >= 1e-30) & (numbers <= 1e40))][:1]:
        raise InputError(f"must be positive and finite, and {wrong:g} is not", name)
    return numbers


def _checked(given: dict[str, ArrayLike]) -> dict[str, Floats]:
    arrays = {name: (_numbers if name == "loss" else positive_numbers)(values, name) for name, values in given.items()}
    for name, values in arrays.items():
        if values.shape != (arrays["loss"].size,):
            shapes = ", ".join(str(array.shape) for array in arrays.values())
            raise InputError(f"parameters, tokens and loss must each have one entry a run; got {shapes}", name)
    for wrong in arrays["loss"][arrays["loss"] < 0][:1]:
        raise InputError(f"cannot be negative, and {wrong:g} is", "loss")
    return arrays


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return as_floats(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"must be numbers ({error})", name) from error
