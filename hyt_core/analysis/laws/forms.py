"""Three published forms of L(N, D), each fitted by least squares on ln L.

- `additive`: E + A·N^(−a) + B·D^(−b), of Hoffmann et al. 2022. This is the law whose exponents are reported.
- `tied`: the same with a = b, of Gadre et al. 2024.
- `coupled`: E + ((A·N^(−a))^(1/k) + (B·D^(−b))^(1/k))^k. At k = 1 it is additive, and at k = b Kaplan et al.'s.

N and D are taken relative to the largest of each, as x = ln(N/N_max) and y = ln(D/D_max).
"""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize

from hyt_core.analysis.stats.sample import Floats

Form = Literal["additive", "tied", "coupled"]

LOWEST, HIGHEST = 0.005, 3.0  # of an exponent

_COUPLINGS = 0.05, 0.5, 3.0  # k: its lowest, starting and highest value
_SCAN = np.geomspace(0.02, 2, 16)
_MOST_SCANNED = 500  # points


@dataclass(frozen=True)
class FittedForm:
    form: Form
    parameters: Floats  # E, A, B, a, b; and if coupled, k
    misfit: float  # the weighted RMS residual of ln L

    def log_loss(self, x: Floats, y: Floats) -> Floats:
        return _log_loss(self.form, self.parameters, x, y)

    def jacobian(self, x: Floats, y: Floats) -> Floats:
        """Return the derivatives of the additive form's ln L, as [points, parameters]."""
        floor, size_scale, data_scale, a, b = self.parameters
        of_size, of_data = np.exp(-a * x), np.exp(-b * y)
        columns = [np.ones(len(x)), of_size, of_data, -size_scale * x * of_size, -data_scale * y * of_data]
        return np.asarray(np.stack(columns, axis=1) / (floor + size_scale * of_size + data_scale * of_data)[:, None])


def fit_form(form: Form, x: Floats, y: Floats, loss: Floats, tail: float = 0) -> FittedForm:
    """Fit a form with weights (ND)^tail. E, A and B are at least 0. `loss` should be near 1."""
    weights = np.exp(tail * (x + y)) + 1e-12
    root = np.sqrt(weights / weights.sum())
    start = _scan(x, y, loss, root, tied=form == "tied")
    if form == "coupled":
        start[1:3] = np.maximum(start[1:3], 1e-3)
    lowest_k, first_k, highest_k = _COUPLINGS
    free = slice({"tied": 4, "additive": 5, "coupled": 6}[form])

    def residuals(parameters: Floats) -> Floats:
        return np.asarray(root * (_log_loss(form, parameters, x, y) - np.log(loss)))

    bounds = [0, 0, 0, LOWEST, LOWEST, lowest_k][free], [np.inf, np.inf, np.inf, HIGHEST, HIGHEST, highest_k][free]
    first = np.append(start, first_k)[free]
    best = optimize.least_squares(residuals, first, bounds=bounds, x_scale="jac", gtol=1e-14, max_nfev=300)
    parameters = np.append(best.x, best.x[3]) if form == "tied" else best.x
    return FittedForm(form, parameters, float(np.sqrt(2 * best.cost)))


def _log_loss(form: Form, parameters: Floats, x: Floats, y: Floats) -> Floats:
    floor, size_scale, data_scale, a = parameters[:4]
    b = a if form == "tied" else parameters[4]
    logs = np.log(np.maximum([floor, size_scale, data_scale], 1e-300))
    k = parameters[5] if form == "coupled" else 1
    return np.asarray(np.logaddexp(logs[0], k * np.logaddexp((logs[1] - a * x) / k, (logs[2] - b * y) / k)))


def _scan(x: Floats, y: Floats, loss: Floats, root: Floats, *, tied: bool) -> Floats:
    """Find starting values. For fixed exponents the additive form is linear in E, A and B."""
    some = np.unique(np.linspace(0, len(x) - 1, _MOST_SCANNED).round().astype(int))
    x = x[some]
    y = y[some]
    loss = loss[some]
    root = root[some]
    found = []
    for a, b in zip(_SCAN, _SCAN, strict=True) if tied else itertools.product(_SCAN, _SCAN):
        design = np.stack([np.ones(len(x)), np.exp(-a * x), np.exp(-b * y)], axis=1) * (root / loss)[:, None]
        lengths = np.linalg.norm(design, axis=0)
        scales, misfit = optimize.nnls(design / lengths, root, maxiter=100)
        found.append((misfit, *(scales / lengths), a, b))
    return np.array(min(found)[1:])
