import numpy as np
import pytest

from atlas_control.limiter import Limiter
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY, JointState

KNEE = 3  # 320 N·m, 24 rad/s, from -0.15 to 2.6 rad


def knee_state(robot, position, velocity):
    state = JointState(0.0, robot.joints, robot.home.copy(), np.zeros(45), np.zeros(45))
    state.position[KNEE], state.velocity[KNEE] = position, velocity
    return state


def limited(limiter, robot, position, velocity, target, kp=400.0, feed_forward=0.0):
    setpoint = damping(robot, robot.home)
    setpoint[[POSITION, TORQUE, KP, KD], KNEE] = target, feed_forward, kp, 1.0
    row = limiter.limit(setpoint, knee_state(robot, position, velocity))[:, KNEE]
    return row[KP] * (row[POSITION] - position) + row[KD] * (row[VELOCITY] - velocity) + row[TORQUE]


@pytest.mark.parametrize(
    ("position", "velocity", "target", "torque"),
    [
        (1.0, 0, 1.1, 40),  # untouched
        (2.3, 0, 2.8, 200),  # a target beyond the range is a way to ask for torque
        (1.0, 0, 9.0, 320),
        (1.0, 0, -9.0, -320),
        (2.575, 0, 9.0, 160),  # halfway into the end stop's margin
        (2.65, 0, 9.0, 0),
        (-0.2, 0, -9.0, 0),
        (2.65, 0, 2.4, -100),  # it may always come back
        (1.0, 21.0, 9.0, 160),  # halfway through the speed band
        (1.0, -23.0, -9.0, 0),
        (1.0, 23.0, -9.0, -320),  # it may always brake
    ],
)
def test_the_torque_of_a_setpoint_is_limited(position, velocity, target, torque, biped):
    assert limited(Limiter(biped), biped, position, velocity, target) == pytest.approx(torque)


def test_a_setpoint_without_stiffness_is_limited_through_its_feed_forward(biped):
    assert limited(Limiter(biped), biped, 1.0, 0, 0, kp=0, feed_forward=900) == pytest.approx(320)


@pytest.mark.parametrize(("degrees", "torque"), [(100, 320), (110, 224), (120, 128), (150, 128)])
def test_heat_derates_peak_torque_to_continuous(degrees, torque, biped):
    limiter = Limiter(biped)
    limiter.derate(np.where(np.arange(45) == KNEE, degrees, 25.0))
    assert limited(limiter, biped, 1.0, 0, 9.0) == pytest.approx(torque)
    assert limiter.derated() == ["left_knee"] * (degrees > 100)


def test_a_cut_is_reported_by_name_once(biped):
    limiter = Limiter(biped)
    limited(limiter, biped, 1.0, 0, 1.1)
    assert limiter.take_limited() == []
    limited(limiter, biped, 1.0, 0, 9.0)
    assert (limiter.take_limited(), limiter.take_limited()) == (["left_knee"], [])


def test_damping_stays_within_the_torque_limit(biped):
    gains = [Limiter(biped).damping(knee_state(biped, 1.0, speed))[KD, KNEE] for speed in (1, 32)]
    assert gains == pytest.approx([20, 10])
