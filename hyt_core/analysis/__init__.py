"""Curves, fits, comparisons, forecasts and figures. Needs neither torch nor Ray."""

from hyt_core.analysis.stats.fit import Fit, fit_decay
from hyt_core.analysis.stats.forecasting import Forecast, forecast

__all__ = ["Fit", "Forecast", "fit_decay", "forecast"]
