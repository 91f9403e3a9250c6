"""Curves, fits, joint laws, comparisons, forecasts and figures. Needs neither torch nor Ray."""

from hyt_core.analysis.comparisons import compare_curves
from hyt_core.analysis.laws.law import Law, fit_law
from hyt_core.analysis.stats.fit import fit_decay
from hyt_core.analysis.stats.forecasting import Forecast, forecast
from hyt_core.analysis.stats.verdicts import Fit

__all__ = ["Fit", "Forecast", "Law", "compare_curves", "fit_decay", "fit_law", "forecast"]
