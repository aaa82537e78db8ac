import numpy as np
import pytest

from atlas_policy.lbm.smoothing import smoothed

STEPS = np.arange(48.0)[:, None]


@pytest.mark.parametrize("fixed", [3, 9, 16])
def test_an_even_acceleration_passes_unchanged(fixed):
    chunk = 0.3 - 0.01 * STEPS + 0.001 * STEPS**2
    assert smoothed(chunk, fixed) == pytest.approx(chunk)


def test_the_first_chunk_starts_from_rest():
    speeds = np.diff(smoothed(np.maximum(STEPS - 4, 0) * 0.5 / 30, 1)[:, 0]) * 30
    assert 0 <= speeds[0] < 0.05
    assert speeds.min() >= 0


def test_a_step_after_the_prefix_is_bridged_and_the_prefix_kept():
    chunk = 0.01 * STEPS + 0.02 * (STEPS >= 9)
    result = smoothed(chunk, 9)
    assert result[:9] == pytest.approx(chunk[:9])
    assert result[30:] == pytest.approx(chunk[30:], abs=1e-4)
    assert np.abs(np.diff(result, 2, axis=0)).max() < 0.02 / 10
