"""A law fitted to a design: its estimates, its forecasts and the best use of a compute budget."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from hyt_core.analysis.laws.design import Design
from hyt_core.analysis.laws.forms import HIGHEST, LOWEST, FittedForm, Form, fit_form
from hyt_core.analysis.laws.intervals import Uncertainty
from hyt_core.analysis.stats.sample import Floats

FORMS: tuple[Form, ...] = ("additive", "tied", "coupled")
TAILS = (0.0, 0.5, 1.0)  # powers of N·D in the weights

_SHARED_ERROR = 0.1  # of the predicted change beyond the runs: a standard deviation that all the forms may share
_EXACT = 1e-6  # errors in ln L below this are rounding
_UNTESTED_SHARES = np.array([0.5, 0.5, 0.0])  # too few runs for a back-test are too few for the coupled form
_NO_FALL = 1e-4  # of the loss, over the whole range of N or of D

Estimate = tuple[float, float, float]  # with its 95% interval


class LawModel:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.unit = float(design.loss.min())
        x, y = design.xy
        self.best = fit_form("tied" if design.is_one_line else "additive", x, y, design.loss / self.unit)
        self.residuals = np.log(design.loss / self.unit) - self.best.log_loss(x, y)
        self.uncertainty = self._uncertainty(self.best, 0)

    def estimate(self, function: Callable[[Floats], float]) -> Estimate:
        """Estimate a function of E, A, B, a and b, as `forms` scales them."""
        parameters = self.best.parameters
        steps = np.diag(1e-6 * np.maximum(parameters, 1e-6))
        gradient = np.array([(function(parameters + step) - function(parameters)) / step.sum() for step in steps])
        value = float(function(parameters))
        half = self.uncertainty.half_width(gradient)
        return value, value - half, value + half

    def falls_with(self, axis: int) -> bool:
        """Tell whether the term of N (0) or of D (1) matters at all."""
        scale, exponent = self.best.parameters[[1 + axis, 3 + axis]]
        return bool(scale * np.expm1(-exponent * self.design.xy[axis].min()) > _NO_FALL)

    def exponent(self, axis: int) -> Estimate | None:
        """Return a or b, unless its term is absent or the best value lies at an end of the search."""
        is_inside = LOWEST * 1.01 < self.best.parameters[3 + axis] < HIGHEST * 0.99
        if not (is_inside and self.falls_with(axis)):
            return None
        value, low, high = self.estimate(lambda parameters: parameters[3 + axis])
        return value, max(low, 0.0), high

    def fitted(self, sizes: Floats, tokens: Floats) -> Floats:
        return np.asarray(self.unit * np.exp(self.best.log_loss(*self.design.logs(sizes, tokens))))

    def forecast(self, sizes: Floats, tokens: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the ensemble's value and its band. Where N and D moved together, they are NaN off that line."""
        x, y = self.design.logs(sizes, tokens)
        members = self._log_forecasts(sizes, tokens)
        centre = self.shares @ members.mean(1)
        (own_x, own_y) = self.design.xy
        doubts = (self.shares + 1 / len(FORMS)) / 2  # a form that lost the back-test may yet be right further out
        disagreement = doubts @ np.mean((members - centre) ** 2, axis=1)
        at_the_edge = self.best.log_loss(x.clip(own_x.min(), 0), y.clip(own_y.min(), 0))
        change = self.best.log_loss(x, y) - np.maximum(at_the_edge, 0)
        misfit = self.shares @ np.mean([[fit.misfit**2 for fit in fits] for fits in self._members], axis=1)
        noise = np.array([self._for_noise[1].half_width(gradient) for gradient in self._for_noise[0].jacobian(x, y)])
        half = np.sqrt(1.96**2 * (disagreement + misfit + (_SHARED_ERROR * change) ** 2) + noise**2)
        if self.design.is_one_line:
            centre = np.where(self.design.is_off_the_line(x, y), np.nan, centre)
        value, low, high = np.exp([centre, centre - half, centre + half])
        return value, low, high

    def best_log_size(self, flops: float) -> Estimate:
        """Estimate the ln N that minimises the law at C = 6ND."""
        largest = np.log(self.design.sizes.max())
        budget = np.log(flops / 6) - largest - np.log(self.design.tokens.max())

        def log_size(parameters: Floats) -> float:
            _, size_scale, data_scale, a, b = parameters
            return float(largest + (np.log(a * size_scale / (b * data_scale)) + b * budget) / (a + b))

        return self.estimate(log_size)

    def _uncertainty(self, fit: FittedForm, tail: float) -> Uncertainty:
        design, (x, y) = self.design, self.design.xy
        root = np.exp(tail * (x + y) / 2)
        residuals = np.log(design.loss / self.unit) - fit.log_loss(x, y)
        by_seed = None if design.by_seed is None else root * (design.by_seed / design.loss - 1)
        return Uncertainty(root[:, None] * fit.jacobian(x, y), root * residuals, by_seed)

    @cached_property
    def _for_noise(self) -> tuple[FittedForm, Uncertainty]:
        """The law under the middle weighting, whose noise stands for the ensemble's."""
        fit = fit_form(self.best.form, *self.design.xy, self.design.loss / self.unit, TAILS[1])
        return fit, self._uncertainty(fit, TAILS[1])

    @cached_property
    def _members(self) -> list[list[FittedForm]]:
        """Each form under each weighting."""
        loss = self.design.loss / self.unit
        return [[fit_form(form, *self.design.xy, loss, tail) for tail in TAILS] for form in FORMS]

    def _log_forecasts(self, sizes: Floats, tokens: Floats) -> Floats:
        """Return each member's ln L, as [forms, weightings, points]."""
        x, y = self.design.logs(sizes, tokens)
        return np.array([[np.log(self.unit) + fit.log_loss(x, y) for fit in fits] for fits in self._members])

    @cached_property
    def shares(self) -> Floats:
        """Each form's share of a forecast: the likelihood of the largest runs, when it is fitted to the rest.

        For n runs with normal errors that is MSE^(−n/2), so a few runs leave the shares near equal and many decide.
        """
        for smaller, largest in (self.design.without_the_largest_models(), self.design.without_the_most_compute()):
            if smaller.is_enough:
                forecasts = LawModel(smaller)._log_forecasts(largest.sizes, largest.tokens).mean(1)
                squares = np.mean((forecasts - np.log(largest.loss)) ** 2, axis=1) + _EXACT**2
                return np.asarray(special.softmax(-len(largest.loss) / 2 * np.log(squares)))
        return _UNTESTED_SHARES
