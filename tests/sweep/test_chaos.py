"""The short form of `benchmarks.chaos`."""

import pytest

from benchmarks.chaos import compare


@pytest.mark.ray
def test_four_sweeps_come_through_a_kill_of_each_kind_unchanged(tmp_path):
    assert compare(tmp_path, kills=4, seed=0) == 1 + 24 + 24 + 4 * (2 + 6)
