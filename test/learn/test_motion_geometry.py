"""The wrappers of SciPy's rotations keep URDF's angles and the wxyz order."""

import numpy as np
import pytest
from transforms3d.euler import euler2mat, euler2quat

from atlas_learn.motion.geometry import (
    about,
    from_angles,
    from_quaternions,
    to_angles,
    to_quaternions,
)

ANGLES = np.array([[0.3, -0.7, 2.0], [-1.0, 0.2, 0.5], [0.4, np.pi / 2, 0.0]])
MATRICES = np.array([euler2mat(*row) for row in ANGLES])


@pytest.mark.filterwarnings("error")
def test_angles_convert_both_ways_even_in_gimbal_lock():
    np.testing.assert_allclose(from_angles(ANGLES), MATRICES, atol=1e-12)
    np.testing.assert_allclose(to_angles(MATRICES), ANGLES, atol=1e-7)


def test_quaternions_are_wxyz_of_any_length():
    quaternions = np.array([euler2quat(*row) for row in ANGLES])
    np.testing.assert_allclose(from_quaternions(3 * quaternions), MATRICES, atol=1e-12)
    np.testing.assert_array_equal(from_quaternions(np.zeros(4)), np.eye(3))


def test_a_whole_turn_gives_quaternions_that_never_flip():
    half = np.linspace(0, np.pi, 20)
    expected = np.c_[np.cos(half), 0 * half, np.sin(half), 0 * half]
    np.testing.assert_allclose(to_quaternions(about("y", 2 * half)), expected, atol=1e-12)
