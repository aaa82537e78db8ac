"""The shipped athletic behaviors, through the whole stack."""

import pytest

from atlas_bringup.evaluation import trial_for
from atlas_bringup.options import Options
from atlas_bringup.trials.trial import Request

FACE_DOWN, FACE_UP = 0, 1  # trials of `get_up`


def judged(name, index=0):
    return trial_for(Request(name, Options(), (("shove", "0"),))).run(0, index)


@pytest.mark.parametrize("name", ["side_dash", "side_dash_right"])
def test_it_meets_its_criteria_and_hands_over(name):
    assert judged(name).failure is None


@pytest.mark.parametrize("side", [FACE_DOWN, FACE_UP])
def test_the_robot_gets_up_after_a_fall_and_a_reset(side):
    outcome = judged("get_up", side)
    assert (outcome.failure, outcome.metrics["face_up"]) == (None, side)
