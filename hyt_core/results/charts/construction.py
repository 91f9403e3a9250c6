"""The figure of `hyt construct`: a function, its approximation, and what a smaller error costs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from hyt_core.results.charts.encoding import COLOURS

if TYPE_CHECKING:
    from hyt_core.models.kst.construction import Function
    from hyt_core.models.kst.functions import Measurement
    from hyt_core.models.kst.network import Network

_ELSEWHERE = 0.3  # the inputs that the slice holds still


def construction_figure(f: "Function", network: "Network", ladder: Sequence["Measurement"]) -> Figure:
    """`ladder` holds the same construction at each number of digits."""
    figure = Figure(figsize=(10.5, 3.4), layout="constrained")
    along, by_size, by_bits = figure.subplots(1, 3)
    sizes = network.sizes
    inputs = np.full((min(max(4 * 2**sizes.digits, 64), 256), sizes.d, sizes.n), _ELSEWHERE)
    inputs[:, 0, 0] = x = (np.arange(len(inputs)) + 0.5) / len(inputs)
    along.plot(x, [np.asarray(f(point))[0, 0] for point in inputs], color=COLOURS[0], label="Function")
    along.step(x, [network(point)[0, 0] for point in inputs], where="mid", color=COLOURS[1], label="Transformer")
    along.set(xlabel=f"First input, with the others at {_ELSEWHERE}", ylabel="First output")
    along.set_title(f"Variant {sizes.variant}, K = {sizes.digits}, H = {sizes.label_bits}", loc="left", fontsize=10)

    by_bits.sharey(by_size)
    costs = {
        "Width × depth": (by_size, [step.width * step.depth for step in ladder]),
        "Bits of the longest weight": (by_bits, [step.weight_bits for step in ladder]),
    }
    for label, (axes, cost) in costs.items():
        axes.plot(cost, [step.error_bound for step in ladder], "s--", color="#666666", label="Bound")
        axes.plot(cost, [step.error for step in ladder], "o-", color=COLOURS[1], label="Measured")
        axes.set(xscale="log", yscale="log", xlabel=label, ylabel=f"Error, {ladder[-1].norm} norm")
    by_size.sharex(by_bits)  # one scale, to show which of the two grows
    by_bits.autoscale()
    for axes in (along, by_size, by_bits):
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure
