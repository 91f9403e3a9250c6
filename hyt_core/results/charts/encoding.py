"""Choose each curve's colour, line and panel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import axis_label
from hyt_core.results.charts.chart import Style
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.variant import ARM

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
GREY = "#666666"
PAPER = Style("#A6761D", (1, 4))  # the line of the HyT paper's rate, which is like no curve's
NO_AXIS = "none"
MARKERS = {  # with matplotlib's names. 13 and 7 are coprime, so 91 curves differ in colour or marker
    **{"circle": "o", "square": "s", "triangle": "^", "diamond": "d", "star": "*", "cross": "P", "hexagon": "h"},
    **{"down": "v", "times": "X", "left": "<", "right": ">", "pentagon": "p", "rhombus": "D"},
}
FILLS = ("full", "left", "top")

_INK = "#1c2330"  # of a line in the legend, where its colour says nothing
_RAMP = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (230, 190, 20)])  # viridis, less pale
_DASHES = ((), (7, 3), (10, 3, 2, 3), (4, 4), (14, 4), (10, 3, 2, 3, 2, 3))
_MARKERS_OF_THE_PAGE = list(MARKERS)[:7]
_MOST_IN_A_PANEL = 8  # curves, unless the user says otherwise


@dataclass(frozen=True, kw_only=True)
class Axis:
    name: str
    values: list[str]
    role: str  # colour, line or panel
    styles: list[Style]  # of each value, for the legend


def distinct_style(number: int) -> Style:
    """Return a style that differs from those of the other numbers, up to 273 of them."""
    fill = FILLS[number // (len(COLOURS) * len(MARKERS)) % len(FILLS)]
    return Style(COLOURS[number % len(COLOURS)], marker=list(MARKERS)[number % len(MARKERS)], fill=fill)


def ramp_colour(share: float) -> str:
    channels = (np.interp(share, np.linspace(0, 1, len(_RAMP)), ramp) for ramp in _RAMP.T)
    return "#" + "".join(f"{round(float(channel)):02x}" for channel in channels)


class OnePanel:
    """Gives each curve a style of its own. Where they fit, colour follows the curvature and marker the variant."""

    def __init__(self, series: Sequence[Series]) -> None:
        self._numbers = {one: number for number, one in enumerate(series)}
        self._curvatures = list(dict.fromkeys(one.curvature for one in series))
        self._variants = list(dict.fromkeys(repr(one.vary) for one in series))

    def style(self, one: Series) -> Style:
        is_a_grid = 1 < len(self._curvatures) <= len(COLOURS) and 1 < len(self._variants) <= len(MARKERS)
        if is_a_grid and ARM not in one.vary:
            marker = list(MARKERS)[self._variants.index(repr(one.vary))]
            return Style(COLOURS[self._curvatures.index(one.curvature)], marker=marker)
        return distinct_style(self._numbers[one])

    def panel(self, one: Series) -> str:
        return ""

    def key(self, shown: Sequence[Series]) -> None:
        """Each curve names itself."""


class Encoding:
    """Lets axes choose the styles. It is made from all the curves, so that hiding one changes no other's.

    An axis that sets neither colour nor line makes panels, so no two curves of a panel look alike.
    """

    def __init__(self, series: Sequence[Series], colour: str | None, line: str | None) -> None:
        places = [one.place for one in series]
        values = {name: list(dict.fromkeys(place[name] for place in places)) for name in places[0]}
        if all(one.curvature is not None for one in series):
            values["curvature"].sort(key=float)
        self._values = {name: found for name, found in values.items() if len(found) > 1}
        for option, name in (("colour", colour), ("line", line)):
            if name not in (None, NO_AXIS, *self._values):
                raise InputError(f"{quoted(name)} is no axis of these curves; {suggest(name, self._values)}", option)
        self.colour = colour or next((name for name in self._values if name != line), NO_AXIS)
        room = _MOST_IN_A_PANEL / len(self._values.get(self.colour, [None]))
        fitting = (name for name, found in self._values.items() if name != self.colour and len(found) <= room)
        self.line = line or next(fitting, NO_AXIS)

    def axes(self) -> list[Axis]:
        return [
            Axis(
                name=name,
                values=values,
                role="colour" if name == self.colour else "line" if name == self.line else "panel",
                styles=[self._style({name: value}, _INK) for value in values],
            )
            for name, values in self._values.items()
        ]

    def style(self, one: Series) -> Style:
        return self._style(one.place, COLOURS[0])

    def panel(self, one: Series) -> str:
        of_panels = (name for name in self._values if name not in (self.colour, self.line))
        return ", ".join(axis_label(name, one.place[name]) for name in of_panels)

    def key(self, shown: Sequence[Series]) -> list[tuple[str, Style]]:
        """Name the colours and lines in use, for a figure's legend."""
        in_use = {item for one in shown for item in one.place.items()}
        named = [
            (axis_label(axis.name, value), style)
            for axis in self.axes()
            for value, style in zip(axis.values, axis.styles, strict=True)
            if axis.role != "panel" and (axis.name, value) in in_use
        ]
        return [(shown[0].label, self.style(shown[0]))] if len(shown) == 1 and not named else named

    def _style(self, place: dict[str, str], colour: str) -> Style:
        if self.colour in place:
            values = self._values[self.colour]
            number = values.index(place[self.colour])
            colour = COLOURS[number] if len(values) <= len(COLOURS) else ramp_colour(number / (len(values) - 1))
        number = self._values[self.line].index(place[self.line]) if self.line in place else 0
        return Style(colour, _DASHES[number % len(_DASHES)], _MARKERS_OF_THE_PAGE[number % len(_MARKERS_OF_THE_PAGE)])
