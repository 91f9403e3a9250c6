"""Write the study's numbers for the page of findings."""

import math

from matplotlib.ticker import EngFormatter

from hyt_core.analysis import Difference
from study.contrasts import DISTANCES, LINKS, Contrast
from study.curves import Curve

NAMES = {sweep: sweep.capitalize().replace("_", ", ") for sweep in (*DISTANCES, *LINKS)}
NAMES |= {"labels": "BANKING77, labels", "novels": "Novels, next token"}


def model(curve: Curve) -> str:
    """Name a model among those of its sweep: a table of nodes by its width, and any other by its arm."""
    return f"d = {curve.width}" if curve.arm == "table" else curve.arm


def arm(curve: Curve) -> str:
    """Name a curve by its arm, and by its curvature if it has one."""
    return f"`{curve.arm}`, c = {curve.curvature:g}" if curve.curvature else f"`{curve.arm}`"


def sizes(curve: Curve) -> str:
    """Write a curve's training sizes as the heads of a table's columns."""
    return " | ".join(map(EngFormatter(sep=""), curve.tokens))


def number(value: float, digits: int = 2, sign: str = "") -> str:
    return f"{value:{sign}.{digits}f}".replace("-", "−")


def interval(value: float, low: float, high: float, unit: str = "", sign: str = "") -> str:
    """Write a value and its interval, with digits enough to show the interval's width."""
    digits = max(-math.floor(math.log10((high - low) / 5)), 1 if high > 5 else 2)
    return f"{number(value, digits, sign)}{unit} [{number(low, digits, sign)}, {number(high, digits, sign)}]"


def score(value: float) -> str:
    return f"{value:#.3g}"


def multiplier(contrast: Contrast) -> str:
    found = contrast.comparison.data_multiplier
    if found is None:
        return "none"
    if found.estimate and found.low and found.high:
        return interval(found.estimate, found.low, found.high, "×")
    return f"over {found.low:.2g}×" if found.low else f"under {found.high:.2g}×"


def gap(difference: Difference) -> str:
    assert difference.low is not None and difference.high is not None
    return interval(difference.estimate, difference.low, difference.high, sign="+")


def marked(text: str, test: Difference | None) -> str:
    """Make bold what is clear after Holm's adjustment."""
    return f"**{text}**" if test and test.sign else text


def exponent(curve: Curve, times: float = 1) -> str:
    """Write a curve's exponent, or a dash if it is no power law."""
    fit = curve.fit
    if fit.verdict == "poor_fit" or fit.exponent is None or fit.exponent_low is None or fit.exponent_high is None:
        return "–"
    return interval(times * fit.exponent, times * fit.exponent_low, times * fit.exponent_high)


def slope(curve: Curve, times: float = 1) -> str:
    """Write the local exponent of a curve that has just two points."""
    (local,) = curve.fit.local_exponents
    assert local.low is not None and local.high is not None
    return interval(times * local.estimate, times * local.low, times * local.high)


def scores(curve: Curve) -> str:
    """Write the score at the smallest t and at the largest."""
    return f"{score(curve.means[0])} → {score(curve.means[-1])}"


def gain(curve: Curve) -> str:
    """Say by how much the curve ends below its baseline."""
    return f"{1 - curve.means[-1] / curve.baseline:.1%}"
