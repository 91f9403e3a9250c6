"""Draw a trial's embeddings in the Poincaré disk."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from hyt_core.results.charts.chart import Width
from hyt_core.results.charts.drawing import FONT_SIZES, INCHES
from hyt_core.results.charts.encoding import COLOURS

if TYPE_CHECKING:
    from hyt_core.training.disk import Disk


def embeddings_figure(
    disk: "Disk", cell: str, delta: float, control: float | None, name: str | None, width: Width
) -> Figure:
    """Draw the points and edges. `control` is δ of the same cell's c = 0 embeddings, measured at this curvature."""
    inches = INCHES[width]
    figure = Figure(figsize=(inches, inches + 0.9), layout="constrained")
    letters = int(16 * inches)
    title = f"{name}: {cell}" if name else cell
    axes = figure.add_subplot()
    points = disk.points
    axes.set_title(textwrap.fill(title, letters * 3 // 4), loc="left", fontsize=FONT_SIZES[width], parse_math=False)
    axes.set_axis_off()
    reach = 1.05 * (1 if disk.curvature else float(np.abs(points).max()) or 1)
    axes.set(aspect="equal", xlim=(-reach, reach), ylim=(-reach, reach))
    if disk.curvature:
        axes.add_patch(Circle((0, 0), 1, fill=False, color="#444444", linewidth=0.8))
    paths = geodesics(points[disk.edges[:, 0]], points[disk.edges[:, 1]], hyperbolic=disk.curvature > 0)
    axes.add_collection(LineCollection(list(np.stack([paths.real, paths.imag], -1)), colors="#aaaaaa", linewidths=0.5))
    axes.scatter(points.real, points.imag, s=12 if len(points) < 300 else 4, color=COLOURS[0], linewidths=0, zorder=2)
    _name_points(axes, disk, letter_width=reach / (7 * inches))
    figure.supxlabel(textwrap.fill(_caption(disk, delta, control), letters), x=0.02, ha="left", fontsize=7.5)
    return figure


def _name_points(axes: Axes, disk: "Disk", letter_width: float) -> None:
    """Label the named points, apart from those whose label would overlap an earlier one."""
    taken: list[Bbox] = []
    for place, name in disk.names.items():
        x, y, label = disk.points[place].real, disk.points[place].imag, name[:24]
        box = Bbox.from_bounds(x, y, letter_width * (len(label) + 1), 2 * letter_width)
        if not box.count_overlaps(taken):
            axes.annotate(label, (x, y), (2, 2), textcoords="offset points", fontsize=7, parse_math=False)
            taken.append(box)


def geodesics(
    starts: NDArray[np.complex128], ends: NDArray[np.complex128], *, hyperbolic: bool
) -> NDArray[np.complex128]:
    """Return points [edges, 17] along each shortest path: a straight line from 0, moved by a Möbius map."""
    along = np.linspace(0, 1, 17)
    a = starts[:, None]
    b = ends[:, None]
    if not hyperbolic:
        return np.asarray(a + along * (b - a))
    a, b = a * (1 - 1e-9), b * (1 - 1e-9)  # far points round to the boundary
    line = along * (b - a) / (1 - a.conj() * b)
    return np.asarray((line + a) / (1 + a.conj() * line))


def _caption(disk: "Disk", delta: float, control: float | None) -> str:
    space = f"the Poincaré disk at c = {disk.curvature:.3g}" if disk.curvature else "the plane, since c = 0"
    sentences = [
        f"{disk.description}, in {space}. Distances from the centre are true. Angles come from two principal",
        f"components, which hold {disk.variance_shown:.0%} of the variance. Relative δ-hyperbolicity: {delta:.2f}.",
    ]
    if control is not None:
        sentences.append(f"Control: the embeddings trained at c = 0, measured at this curvature, give {control:.2f}.")
    elif disk.curvature:
        sentences.append("δ falls with c by the metric alone; add c = 0 to the sweep for the control.")
    return " ".join(sentences)
