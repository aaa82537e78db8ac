import numpy as np
import pytest

from atlas_control.arbiter import Arbiter, Claim
from atlas_core.msgs.types import POSITION, Offer


@pytest.fixture
def decide(biped):
    """The targets of a knee, an elbow and the neck. The posture's are all 0."""
    arbiter = Arbiter(biped)
    shown = biped.indices(["left_knee", "left_elbow", "neck_yaw"])

    def targets(time, *claims, hand_over=0.0):
        return arbiter.decide(time, np.zeros((5, 45)), claims, hand_over)[POSITION, shown].tolist()

    targets.arbiter = arbiter
    return targets


def claim(source, priority, groups, **targets):
    setpoint = np.tile(list(targets.values()), (5, 1))
    return Claim(source, Offer(0.0, tuple(targets), setpoint, "test", priority, 1.0), groups)


HIGH = claim("high", 20, ("legs",), left_elbow=2.0, left_knee=1.0)
LOW = claim("low", 10, ("legs", "left_arm", "neck"), left_knee=3.0, left_elbow=4.0)


def test_each_group_goes_to_the_highest_claim_that_may_have_it(decide):
    assert decide(0, LOW, HIGH) == [1, 4, 0]
    assert decide.arbiter.owners == {"legs": "high", "left_arm": "low"}
    assert decide(1, HIGH) == [1, 0, 0]
    assert decide(2, HIGH, claim("outbid", 1, ("legs",), left_knee=9.0)) == [1, 0, 0]
    assert decide(3) == [0, 0, 0]


def test_a_hand_over_fades_only_the_joints_that_change_hands(decide):
    decide(0.0, LOW, hand_over=0.1)
    knees, elbows, _ = zip(
        *(decide(t, LOW, HIGH, hand_over=0.1) for t in (1, 1.05, 1.1, 2)), strict=True
    )
    assert knees == pytest.approx((3, 2, 1, 1))
    assert elbows == (4, 4, 4, 4)


def test_a_hand_over_during_another_makes_no_jump(decide):
    decide(0.0)
    decide(1.0, LOW, hand_over=0.1)
    halfway = decide(1.05, LOW, hand_over=0.1)
    assert decide(1.05, LOW, HIGH, hand_over=0.1) == pytest.approx(halfway)
    assert decide(1.2, LOW, HIGH, hand_over=0.1) == [1, 4, 0]


def test_nothing_is_faded_from_after_damping(decide):
    decide(0.0, LOW)
    decide.arbiter.forget()
    assert decide.arbiter.owners == {}
    assert decide(0.1, HIGH, hand_over=1.0) == [1, 0, 0]
