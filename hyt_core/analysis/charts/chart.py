"""What a chart holds."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

_DEEPEST_BAND = 4  # a log axis makes room for a band down to the lowest value over this

Marker = Literal["circle", "square", "triangle", "diamond", "star", "cross", "hexagon"]


@dataclass(frozen=True)
class Style:
    colour: str
    dash: tuple[int, ...] = ()
    marker: Marker = "circle"


@dataclass(frozen=True, kw_only=True)
class Mark:
    x: float
    y: float | None  # None where every run diverged
    low: float | None = None
    high: float | None = None
    text: str  # its value in words
    is_thinned: bool = False  # some of its runs diverged


@dataclass(frozen=True, kw_only=True)
class Trace:
    """One curve, its forecast, or a line to judge it by."""

    label: str
    style: Style
    role: Literal["curve", "forecast", "guide"] = "curve"
    curve: int | None = None  # its place among the curves that are shown
    marks: list[Mark] = field(default_factory=list)
    line: list[tuple[float, float]] = field(default_factory=list)
    is_faint: bool = False  # the line only joins the marks, and is no fit


@dataclass(frozen=True)
class Panel:
    title: str
    traces: list[Trace]


@dataclass(frozen=True, kw_only=True)
class Chart:
    x_label: str
    y_label: str
    x_name: str = "t"
    log_x: bool
    log_y: bool
    panels: list[Panel]
    x_range: tuple[float, float] | None = None  # shared by the panels; None if there is nothing to draw
    y_range: tuple[float, float] | None = None
    notes: list[str] = field(default_factory=list)

    def framed(self) -> Self:
        """Set the ranges, and say in the notes whatever they cut off."""
        traces = [trace for panel in self.panels for trace in panel.traces]
        marks = [mark for trace in traces for mark in trace.marks]
        ys = [
            y for y in (*(mark.y for mark in marks), *(y for trace in traces for _, y in trace.line)) if y is not None
        ]
        ends = [end for mark in marks for end in (mark.low, mark.high) if end is not None]
        notes = list(self.notes)
        if self.log_y:
            notes += ["Values of 0 have no place on the log axis."] * any(y <= 0 for y in ys)
            ys = [y for y in ys if y > 0]
            lowest = min(ys, default=0) / _DEEPEST_BAND
            ends = [max(end, lowest) for end in ends]
        if not ys or not any(mark.y is not None for mark in marks):
            return replace(self, notes=[])
        x_range, y_range = _padded([mark.x for mark in marks], self.log_x), _padded(ys + ends, self.log_y)
        is_cut = any(mark.low is not None and mark.low < y_range[0] for mark in marks)
        notes += ["▼ marks a band that reaches below the plot, perhaps to 0."] * is_cut
        return replace(self, x_range=x_range, y_range=y_range, notes=notes)


def _padded(values: list[float], is_log: bool) -> tuple[float, float]:
    low, high = min(values), max(values)
    if is_log:
        factor = (high / low) ** 0.04 if high > low else 1.2
        return low / factor, high * factor
    margin = 0.04 * (high - low) or 0.1 * abs(high) or 1
    return low - margin, high + margin
