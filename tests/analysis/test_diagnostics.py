"""A sweep warns when its curves say little about learning."""

from dataclasses import replace

import pytest

from hyt_core.store import Store
from tests.filling import SPEC, by_a_known_law, fill


@pytest.mark.parametrize(
    ("by_seed", "warning"),
    [
        ((1.80, 1.81, 1.82), None),
        ((1.98, 1.981, 1.982), "never clearly beats its baseline. At the largest t it is 1.981, 0.9% better"),
        ((1.3, 1.8, 2.3), "within the noise between seeds"),
        ((2.0, 2.1, 2.2), "no better than predicting the training mean (2)"),
    ],
)
def test_a_gain_over_the_baseline_must_be_sizeable_and_beyond_the_noise(by_seed, warning, tmp_path):
    def train(cell, corpus):
        return replace(by_a_known_law(cell), scores={"test_rmse": by_seed[cell.seed], "baseline_rmse": 2.0})

    warnings = fill(Store(tmp_path), SPEC | {"curvatures": [0]}, train).status.warnings
    assert [warning in found for found in warnings] == ([True] if warning else [])
