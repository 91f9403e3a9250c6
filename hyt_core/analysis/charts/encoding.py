"""Let a sweep's axes choose each curve's colour, line and panel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from hyt_core.analysis.charts.chart import Marker, Style
from hyt_core.analysis.curves import Series
from hyt_core.analysis.formatting import as_setting, axis_label
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
GREY = "#666666"
NO_AXIS = "none"

_RAMP = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (230, 190, 20)])  # viridis, less pale
_DASHES = ((), (7, 3), (10, 3, 2, 3), (4, 4), (14, 4), (10, 3, 2, 3, 2, 3))
_MOST_IN_A_PANEL = 8  # curves, unless the user says otherwise


@dataclass(frozen=True, kw_only=True)
class Axis:
    name: str
    values: list[str]
    role: str  # colour, line or panel
    styles: list[Style]  # of each value, for the legend


def place_of(one: Series) -> dict[str, str]:
    """Return a curve's value on each axis, as text."""
    return {name: as_setting(value) for name, value in {"curvature": one.curvature, **one.vary}.items()}


class Encoding:
    """It is made from all the curves, so that hiding one changes no other's style.

    An axis that sets neither colour nor line makes panels, so no two curves of a panel look alike.
    """

    def __init__(self, series: Sequence[Series], colour: str | None, line: str | None) -> None:
        places = [place_of(one) for one in series]
        values = {name: list(dict.fromkeys(place[name] for place in places)) for name in places[0]}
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
                styles=[self._style({name: value}, GREY) for value in values],
            )
            for name, values in self._values.items()
        ]

    def style(self, one: Series) -> Style:
        return self._style(place_of(one), COLOURS[0])

    def panel(self, one: Series) -> str:
        place = place_of(one)
        return ", ".join(axis_label(name, place[name]) for name in self._values if name not in (self.colour, self.line))

    def _style(self, place: dict[str, str], colour: str) -> Style:
        if self.colour in place:
            colours = self._values[self.colour]
            colour = _colour(colours.index(place[self.colour]), len(colours))
        number = self._values[self.line].index(place[self.line]) if self.line in place else 0
        markers = get_args(Marker)
        return Style(colour, _DASHES[number % len(_DASHES)], markers[number % len(markers)])


def _colour(number: int, count: int) -> str:
    if count <= len(COLOURS):
        return COLOURS[number]
    channels = (np.interp(number / (count - 1), np.linspace(0, 1, len(_RAMP)), ramp) for ramp in _RAMP.T)
    return "#" + "".join(f"{round(float(channel)):02x}" for channel in channels)
