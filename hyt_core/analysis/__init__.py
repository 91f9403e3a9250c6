"""Curves, fits, joint laws, comparisons and forecasts, with their summaries. It reads no file and draws nothing."""

from hyt_core.analysis.comparisons import Comparison, compare_curves
from hyt_core.analysis.laws.law import Allocation, Law, Prediction, fit_law
from hyt_core.analysis.stats.differences import Difference
from hyt_core.analysis.stats.fit import fit_decay
from hyt_core.analysis.stats.forecasting import Forecast, forecast
from hyt_core.analysis.stats.multiplier import Multiplier
from hyt_core.analysis.stats.tokens_needed import DataNeeded, data_needed
from hyt_core.analysis.stats.verdicts import Fit

__all__ = [
    "Allocation",
    "Comparison",
    "DataNeeded",
    "Difference",
    "Fit",
    "Forecast",
    "Law",
    "Multiplier",
    "Prediction",
    "compare_curves",
    "data_needed",
    "fit_decay",
    "fit_law",
    "forecast",
]
