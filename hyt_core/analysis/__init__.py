"""Curves, fits, comparisons, forecasts and figures. Needs neither torch nor Ray."""

from hyt_core.analysis.fit import Fit, fit_decay

__all__ = ["Fit", "fit_decay"]
