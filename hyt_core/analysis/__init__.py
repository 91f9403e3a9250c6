"""Curves, fits, comparisons, forecasts and figures. Needs neither torch nor Ray."""

from hyt_core.analysis.comparisons import compare_curves
from hyt_core.analysis.stats.fit import fit_decay
from hyt_core.analysis.stats.forecasting import Forecast, forecast
from hyt_core.analysis.stats.verdicts import Fit

__all__ = ["Fit", "Forecast", "compare_curves", "fit_decay", "forecast"]
