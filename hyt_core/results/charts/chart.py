"""What a chart holds, and how it is asked to look."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

_DEEPEST_BAND = 4  # a log axis makes room for a band down to the lowest value over this

Band = Literal["interval", "sd"]
Width = Literal["column", "page"]
Layer = Literal["band", "fit", "baseline", "reference", "log_x", "log_y"]


@dataclass(frozen=True, kw_only=True)
class Look:
    band: Band = "interval"
    width: Width = "page"
    off: Collection[Layer] = ()
    has_panels: bool = False  # as on the dashboard. For a paper there is one, and the legend names each curve
    colour: str | None = None  # with panels: the axis that sets the colour
    line: str | None = None  # and the one that sets the line


@dataclass(frozen=True)
class Style:
    colour: str
    dash: tuple[int, ...] = ()
    marker: str = "circle"
    fill: str = "full"


@dataclass(frozen=True, kw_only=True)
class Mark:
    x: float
    y: float | None  # None where every run diverged
    low: float | None = None
    high: float | None = None
    text: str = ""  # its value in words
    is_hollow: bool = False  # it is in doubt, and a note says why
    stacked: int = 0  # without a y: how many such marks stand above it


@dataclass(frozen=True, kw_only=True)
class Trace:
    """A curve with its band, points or a forecast with their bars, or a line to judge them by."""

    label: str = ""  # without one, it is not in the legend
    style: Style
    role: Literal["curve", "points", "forecast", "guide"] = "curve"
    curve: int | None = None  # its place among the curves that are shown
    marks: list[Mark] = field(default_factory=list)
    line: list[tuple[float, float]] = field(default_factory=list)
    is_faint: bool = False  # the line is no fit, or one that the data reject


@dataclass(frozen=True)
class Panel:
    title: str
    traces: list[Trace]


@dataclass(frozen=True, kw_only=True)
class Chart:
    x_label: str
    y_label: str
    x_name: str = "t"
    x_unit: str = ""  # follows a value of x in a tooltip
    log_x: bool
    log_y: bool
    panels: list[Panel]
    x_range: tuple[float, float] | None = None  # shared by the panels; None if there is nothing to draw
    y_range: tuple[float, float] | None = None
    x_names: list[str] | None = None  # of the places 0, 1, 2, …, where x is a category
    key: list[tuple[str, Style]] | None = None  # for the legend, in place of each curve's label
    notes: list[str] = field(default_factory=list)
    why_empty: str = ""

    def framed(self) -> Self:
        """Set the ranges, and say in the notes whatever they cut off."""
        traces = [trace for panel in self.panels for trace in panel.traces]
        marks = [mark for trace in traces for mark in trace.marks]
        values = [mark.y for mark in marks if mark.y is not None]
        ys = values + [y for trace in traces for _, y in trace.line]
        ends = [end for mark in marks for end in (mark.low, mark.high) if end is not None]
        notes = list(self.notes)
        if self.log_y:
            if any(y <= 0 for y in ys):
                notes.append("Values of 0 have no place on the log axis.")
            ys = [y for y in ys if y > 0]
            lowest = min(ys, default=0) / _DEEPEST_BAND
            ends = [max(end, lowest) for end in ends]
        if not (ys and values):
            return replace(self, notes=[])
        xs = [mark.x for mark in marks] + [x for trace in traces if trace.role != "guide" for x, _ in trace.line]
        x_range = (-0.5, len(self.x_names) - 0.5) if self.x_names else _padded(xs, self.log_x)
        y_range = _padded(ys + ends, self.log_y)
        if any(mark.low is not None and mark.low < y_range[0] for mark in marks):
            notes.append("▼ marks a band that reaches below the plot, perhaps to 0.")
        return replace(self, x_range=x_range, y_range=y_range, notes=notes, panels=list(map(_stacked, self.panels)))


def _stacked(panel: Panel) -> Panel:
    """Give the marks of diverged points at one x a place each."""
    taken: dict[float, Iterator[int]] = defaultdict(itertools.count)

    def placed(mark: Mark) -> Mark:
        return mark if mark.y is not None else replace(mark, stacked=next(taken[mark.x]))

    return Panel(panel.title, [replace(trace, marks=list(map(placed, trace.marks))) for trace in panel.traces])


def _padded(values: list[float], is_log: bool) -> tuple[float, float]:
    low = min(values)
    high = max(values)
    if is_log:
        factor = (high / low) ** 0.04 if high > low else 1.2
        return low / factor, high * factor
    margin = 0.04 * (high - low) or 0.1 * abs(high) or 1
    return low - margin, high + margin
