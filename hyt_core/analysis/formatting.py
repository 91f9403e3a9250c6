"""Write numbers for sentences and tables."""

import math

from hyt_core.settings.variant import ARM


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    """Format a value such as `0.196 [0.191, 0.200]`, with enough digits to show the interval's width."""
    if value is None:
        return "–"
    if low is None or high is None:
        return f"{value:.4g}"
    if not 0 < high - low < 1e4 or high - low < 1e-7:
        return f"{value:.4g} [{low:.4g}, {high:.4g}]"
    digits = max(3, 1 - math.floor(math.log10(high - low)))
    return f"{value:z.{digits}f} [{low:z.{digits}f}, {high:z.{digits}f}]"


def as_factor(value: float | None, low: float | None, high: float | None) -> str:
    """Format a ratio such as `2.31× [1.90, 2.81]`, or a bound on one such as `more than 16×`."""
    if value is None:
        return f"more than {low:.3g}×" if low else f"less than {high:.3g}×" if high else "–"
    if low is None or high is None:
        return f"{value:.3g}×"
    if not 0.01 <= low < high < 1000:
        return f"{value:.3g}× [{low:.3g}, {high:.3g}]"
    digits = min(max(2, 1 - math.floor(math.log10(high - low))), 5)
    return f"{value:.{digits}f}× [{low:.{digits}f}, {high:.{digits}f}]"


def as_count(tokens: float) -> str:
    return f"{tokens:,.0f}" if 1e9 <= tokens < 1e18 else f"{tokens:,.10g}"


def as_setting(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def axis_label(name: str, value: object) -> str:
    if name == ARM and isinstance(value, str):
        return value
    return f"{'c' if name == 'curvature' else name} = {as_setting(value)}"


def counted(count: int, one: str, several: str | None = None) -> str:
    """Write "1 run" or "2 runs". `several` is for words that change by more than an s."""
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


def as_amount(count: float, digits: int = 3) -> str:
    """Format a size or an amount of data to at most three digits, such as `1.44B`."""
    rounded = float(f"{count:.{digits}g}")
    scale = math.floor(math.log10(rounded) / 3) if 1e3 <= rounded < 1e15 else 0
    return f"{rounded / 1000**scale:.3g}{' kMBT'[scale].strip()}"


def with_range(amount: float, low: float | None, high: float | None, unit: str, digits: int = 3) -> str:
    """Format an amount of data with its 95% interval, such as `2.9k examples (95% interval 2.5k to 3.4k)`."""

    def written(count: float) -> str:
        return as_amount(count, digits if count >= 100 else 2)

    interval = "no interval"
    if low and high:
        interval = f"95% interval {written(low)} to {written(high)}"
    elif low:
        interval = f"at least {written(low)}, with no upper bound"
    elif high:
        interval = f"at most {written(high)}, with no lower bound"
    return f"{written(amount)} {unit} ({interval})"


def listed(items: list[str], most: int = 6, joiner: str = "and") -> str:
    """Join items as "a, b and c", and count those past `most`."""
    shown = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f" {joiner} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
