"""`fit_law`: L = E + A·N^(−a) + B·D^(−b), with intervals, a verdict, forecasts and the best use of compute."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hyt_core.analysis.formatting import with_interval
from hyt_core.analysis.laws.design import FEWEST_LEVELS, FEWEST_POINTS, Design, design_of, levels, positive_numbers
from hyt_core.analysis.laws.model import FORMS, Estimate, LawModel
from hyt_core.analysis.stats.sample import Floats
from hyt_core.settings import InputError

LawVerdict = Literal["insufficient_data", "not_separable", "poor_fit", "identified", "not_identifiable"]

_SIGNIFICANCE = 0.01
_MISFIT_THAT_MATTERS = 0.01  # as a share of the range of ln L
_MORE_RUNS = "Add sizes and amounts of data over a wider range."
_MOST_BACK_TESTED = 50
_CHECKPOINTS = 20  # points for each size, from which they are likely to come from one run


@dataclass(frozen=True, kw_only=True)
class LawFit:
    """Intervals are 95%. What the runs cannot tell is None."""

    size_exponent: float | None = None  # a
    size_exponent_low: float | None = None
    size_exponent_high: float | None = None
    data_exponent: float | None = None  # b
    data_exponent_low: float | None = None
    data_exponent_high: float | None = None
    floor: float | None = None  # E
    floor_low: float | None = None
    floor_high: float | None = None
    allocation_exponent: float | None = None  # b/(a + b): the best N grows as compute to this power
    allocation_exponent_low: float | None = None
    allocation_exponent_high: float | None = None
    size_coefficient: float | None = None  # A
    data_coefficient: float | None = None  # B
    rms_residual: float | None = None  # relative to the loss
    verdict: LawVerdict = "insufficient_data"
    summary: str = ""
    advice: str | None = None
    n_runs: int = 0
    n_points: int = 0  # distinct pairs of N and D
    intervals_from: Literal["seeds", "residuals"] | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Prediction:
    """Arrays. The 95% band allows for noise, and for the law's form being wrong."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, kw_only=True)
class Allocation:
    """The best model for a budget. The intervals of its size and tokens take the law's form as right."""

    flops: Any  # each field is a number for one budget, and an array for several
    parameters: Any
    parameters_low: Any
    parameters_high: Any
    tokens: Any
    tokens_low: Any
    tokens_high: Any
    loss: Any
    loss_low: Any
    loss_high: Any


@dataclass(frozen=True, kw_only=True)
class BackTest:
    """One of the largest runs, and its forecast from the smaller ones."""

    parameters: float
    tokens: float
    measured: float
    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Law(LawFit):
    _model: LawModel | None = field(default=None, repr=False, compare=False)

    @np.errstate(all="ignore")
    def predict(self, parameters: ArrayLike, tokens: ArrayLike) -> Prediction:
        """Forecast the loss. This averages several forms of law, so it differs a little from the formula.

        Under `not_separable` it is NaN away from the line on which the runs lie.
        """
        given = positive_numbers(parameters, "parameters"), positive_numbers(tokens, "tokens")
        try:
            sizes, amounts = np.atleast_1d(*np.broadcast_arrays(*given))
        except ValueError:
            raise InputError(
                f"must have as many entries as parameters, or one; got {given[1].shape}", "tokens"
            ) from None
        if self._model is None:
            raise InputError(f"a forecast needs {FEWEST_POINTS} points or more. {self.summary}")
        return Prediction(*(part.reshape(sizes.shape) for part in self._model.forecast(sizes.ravel(), amounts.ravel())))

    @np.errstate(all="ignore")
    def allocate(self, flops: ArrayLike) -> Allocation:
        """Return the size and the tokens with the lowest loss at C = 6ND."""
        budgets = positive_numbers(flops, "flops")
        if self._model is None or self.allocation_exponent is None:
            raise InputError(f"the best size for a budget needs both exponents. {self.summary}")
        logs = np.reshape([self._model.best_log_size(budget) for budget in budgets.ravel()], (-1, 3))
        sizes = np.exp(logs.T)  # [3, budgets]
        tokens = budgets.ravel() / 6 / sizes[[0, 2, 1]]
        loss = self._model.forecast(sizes[0], budgets.ravel() / 6 / sizes[0])
        parts = (
            {"flops": budgets.ravel()} | _named("parameters", sizes) | _named("tokens", tokens) | _named("loss", loss)
        )
        return Allocation(**{name: values.reshape(budgets.shape)[()] for name, values in parts.items()})

    @property
    @np.errstate(all="ignore")
    def forecast_shares(self) -> dict[str, float]:
        """The share of each form in a forecast: additive, tied and coupled. A back-test on these runs decides them."""
        return dict(zip(FORMS, self._model.shares.tolist(), strict=True)) if self._model else {}

    @cached_property
    @np.errstate(all="ignore")
    def back_test(self) -> list[BackTest]:
        """The fifth of the points with the most compute, forecast from the rest. Empty if the rest are too few."""
        if self._model is None:
            return []
        smaller, largest = self._model.design.without_the_most_compute()
        largest = largest.take(np.arange(len(largest.loss))[-_MOST_BACK_TESTED:])
        if not smaller.is_enough:
            return []
        rows = zip(
            largest.sizes,
            largest.tokens,
            largest.loss,
            *LawModel(smaller).forecast(largest.sizes, largest.tokens),
            strict=True,
        )
        names = ("parameters", "tokens", "measured", "value", "low", "high")
        return [BackTest(**dict(zip(names, map(float, row), strict=True))) for row in rows if np.isfinite(row).all()]


def fit_law(parameters: ArrayLike, tokens: ArrayLike, loss: ArrayLike, seeds: ArrayLike | None = None) -> Law:
    """Fit L = E + A·N^(−a) + B·D^(−b) to runs, each with one entry in every argument. NaN marks a missing loss.

    Runs of one size and token count are averaged. If three or more `seeds` each have a run at every point, the
    intervals come from the spread between them. Otherwise they come from the residuals, and take points as independent.
    """
    return fit_design(design_of(parameters, tokens, loss, seeds))


@np.errstate(all="ignore")
def fit_design(design: Design, noun: str = "loss") -> Law:
    law = Law(n_runs=design.runs, n_points=len(design.loss), notes=design.notes)
    is_one_line = min(levels(design.sizes), levels(design.tokens)) >= FEWEST_LEVELS and design.is_one_line
    model = LawModel(design) if design.is_enough else None
    law = replace(law, _model=model, rms_residual=model.best.misfit if model else None)
    if is_one_line:
        power = np.polyfit(*design.xy, 1)[0]
        summary = f"Size and data move together here (D ∝ N^{power:.2g}), so their exponents cannot be separated."
        advice = "Train some sizes on several amounts of data."
        if model:
            advice += " Forecasts hold only along that line."
        return replace(law, verdict="not_separable", summary=summary, advice=advice)
    if model is None:
        has = f"{levels(design.sizes)}, {levels(design.tokens)} and {law.n_points}"
        needs = f"{FEWEST_LEVELS} sizes, {FEWEST_LEVELS} amounts of data and {FEWEST_POINTS} points"
        return replace(law, summary=f"A joint law needs {needs}; these runs have {has}.", advice=_MORE_RUNS)
    law = _with_estimates(law, model)
    if design.by_seed is None and law.n_points > _CHECKPOINTS * levels(design.sizes):
        law = replace(
            law, notes=[*law.notes, "If these points are checkpoints of a few runs, the intervals are too narrow."]
        )
    return _judged(law, model, noun)


def _with_estimates(law: Law, model: LawModel) -> Law:
    of_size, of_data = model.exponent(0), model.exponent(1)
    _, size_scale, data_scale, a, b = model.best.parameters.tolist()
    floor = np.clip(model.estimate(lambda parameters: parameters[0]), 0, 1)  # the unit is the smallest loss
    found = _named("floor", (model.unit * floor).tolist())
    if of_size:
        found |= _named("size_exponent", of_size) | {
            "size_coefficient": model.unit * size_scale * float(model.design.sizes.max()) ** a
        }
    if of_data:
        found |= _named("data_exponent", of_data) | {
            "data_coefficient": model.unit * data_scale * float(model.design.tokens.max()) ** b
        }
    if of_size and of_data:
        share = model.estimate(lambda parameters: parameters[4] / parameters[3:].sum())
        found |= _named("allocation_exponent", np.clip(share, 0, 1).tolist())
    return replace(law, **found, intervals_from="residuals" if model.design.by_seed is None else "seeds")


def _judged(law: Law, model: LawModel, noun: str) -> Law:
    """Add the verdict, and a summary that it makes true."""
    exponents = {"size": model.exponent(0), "data": model.exponent(1)}
    said = [
        f"the {name} exponent is {with_interval(*found)}"
        if found
        else f"the {name} exponent has no estimate"
        if model.falls_with(axis)
        else f"the {noun} does not fall with {name}"
        for axis, (name, found) in enumerate(exponents.items())
    ]
    estimates = f"{', '.join(said)}, and the floor is {with_interval(law.floor, law.floor_low, law.floor_high)}"
    is_sizeable = model.best.misfit > _MISFIT_THAT_MATTERS * np.ptp(np.log(model.design.loss)) + 1e-9
    if is_sizeable and model.uncertainty.pattern_in_residuals(*model.design.xy) < _SIGNIFICANCE:
        summary = (
            f"The {noun} departs from a joint power law, by {model.best.misfit:.1%} RMS. In the closest, {estimates}."
        )
        advice = "These exponents describe only this range. Look at the residuals, and leave out runs that stand apart."
        return replace(law, verdict="poor_fit", summary=summary, advice=advice)
    if all(map(_is_narrow, exponents.values())):
        return replace(law, verdict="identified", summary=f"The {noun} fits a joint law: {estimates}.")
    loose = " or the ".join(name for name, found in exponents.items() if not _is_narrow(found))
    is_entangled = abs(np.corrcoef(*model.design.xy)[0, 1]) > 0.9
    advice = "Size and data nearly move together: vary the data more at each size." if is_entangled else _MORE_RUNS
    summary = f"These runs do not pin down the {loose} exponent: {estimates}."
    return replace(law, verdict="not_identifiable", summary=summary, advice=advice)


def _is_narrow(estimate: Estimate | None) -> bool:
    return estimate is not None and 0 < estimate[2] <= 3 * estimate[1]


def _named(name: str, estimate: Any) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
