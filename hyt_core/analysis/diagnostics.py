"""Signs that a sweep's curves do not measure what its author hoped."""

import math
from collections.abc import Sequence

import pandas as pd

from hyt_core.analysis.curves import Series, Variant

_SWITCHED_OFF = 0.05  # share of a sideways update that survives


def curve_warnings(series: Sequence[Series], trials: pd.DataFrame, variants: Sequence[Variant]) -> list[str]:
    """`series` are those of `test_rmse`."""
    found = list(trials.note.dropna().unique()) if "note" in trials else []
    radii = trials.groupby(["variant", "curvature"]).radius.mean().to_dict()
    places = ((number, variant) for number, variant in enumerate(variants) for _ in variant.curvatures)
    for one, (number, variant) in zip(series, places, strict=True):
        last = one.curve.points[-1] if one.curve.points else None
        if (
            last
            and last.tokens == variant.token_counts[-1]
            and last.mean
            and last.baseline
            and last.mean >= last.baseline
        ):
            found.append(
                f"{one.label}: at the largest t the RMSE ({last.mean:.4g}) is no better than predicting the training "
                f"mean ({last.baseline:.4g}), so the exponent does not describe learning."
            )
        twice = 2 * radii.get((number, one.curvature), 0)
        if twice > 1 and (share := twice / math.sinh(min(twice, 700))) < _SWITCHED_OFF:
            found.append(
                f"{one.label}: the radius √c·|x| is {twice / 2:.3g}, which scales sideways updates by {share:.1g} and "
                "all but switches the residual branches off. Lower c or model.init_scale to test the geometry itself."
            )
    return found
