"""Scripted trackers move the simulated robot, in lockstep. The simulator's state is the judge."""

import math

import numpy as np
import pytest
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult, rotate_vector

from atlas_captain.teleop.teleoperator import Teleoperator
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import PoseTarget
from atlas_core.rotations import angle_between
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

PERIOD = 0.02
FACING = euler2quat(0, 0, 2.0)  # of the operator in the room
STANDING = {
    "head": (0, 0, 1.7),
    "chest": (0.1, 0, 1.35),
    "left_hand": (0.3, 0.2, 1.1),
    "right_hand": (0.3, -0.2, 1.1),
    "left_foot": (0, 0.12, 0.08),
    "right_foot": (0, -0.12, 0.08),
}


class Operator:
    """Stands somewhere in a room, with jittery trackers that are strapped on anyhow."""

    def __init__(self, stack, *names):
        self.run, self._rng = Lockstep(stack), np.random.default_rng(0)
        self.truth, self.teleop = self.run.truth, Teleoperator(stack.robot, self.run.bus)
        self.places = {name: np.array(STANDING[name], dtype=float) for name in names}
        self.turns = {name: np.zeros(3) for name in names}
        self._straps = {n: euler2quat(*self._rng.uniform(-3, 3, 3) * (n != "head")) for n in names}
        self.run.start("whole_body")
        self.teleop.follow(stack.behaviors["whole_body"])
        self.wait(0.3)

    def call(self, *services):
        return [self.run.bus.call(service) for service in services][-1]

    def wait(self, seconds):
        for _ in range(round(seconds / PERIOD)):
            for name, place in self.places.items():
                position = rotate_vector(place, FACING) + self._rng.normal([3, -1, 0], 0.001)
                turn = qmult(qmult(FACING, euler2quat(*self.turns[name])), self._straps[name])
                self.run.bus.publisher(topics.TRACKERS[name])(PoseTarget(0, "room", position, turn))
            self.teleop.listen(self.run.time)
            self.teleop.step()
            self.run.run(PERIOD)

    def move(self, name, shift, seconds, turn=(0, 0, 0)):
        for _ in range(steps := round(seconds / PERIOD)):
            self.places[name] += np.array(shift) / steps
            self.turns[name] += np.array(turn) / steps
            self.wait(PERIOD)

    def where(self, part):
        return self.truth.pose(part).position


@pytest.fixture(scope="module")
def stand():
    return Stack(Options("test_stand"))


@pytest.fixture
def operator(stand):
    operator = Operator(stand, "head", "left_hand", "right_hand")
    assert operator.call(topics.CALIBRATE, topics.ENGAGE).success
    return operator


def test_foot_trackers_make_the_biped_step_crouch_and_stand_on_one_foot(biped_stack):
    operator = Operator(biped_stack, "chest", "left_foot", "right_foot")
    assert operator.call(topics.CALIBRATE, topics.ENGAGE).success
    truth, left, right = operator.truth, *map(operator.where, topics.FEET)
    waist = operator.where("torso")[2]

    operator.move("left_foot", (0.1, 0, 0.08), 0.2)
    operator.move("left_foot", (0.1, 0, -0.08), 0.2)
    operator.move("chest", (0.1, 0, -0.08), 0.6)
    operator.wait(1.6)
    assert operator.where("left_foot") - left == pytest.approx([0.2, 0, 0], abs=0.03)
    assert operator.where("right_foot") == pytest.approx(right, abs=0.01)
    assert operator.where("torso")[2] - waist == pytest.approx(-0.08, abs=0.02)

    operator.move("right_foot", (0.1, 0, 0.15), 0.4)
    operator.wait(2.6)
    for _ in range(10):
        operator.wait(0.2)
        assert truth.lowest_point("right_foot") > 0.1
    assert (operator.run.mode, truth.is_on_floor("left_foot")) == ("whole_body", True)


def test_an_operator_raises_the_speed_limit_until_something_else_takes_the_hands(operator):
    teleop, limit = operator.teleop, operator.run.controller.controller.task_space.speed_limit
    with pytest.raises(AtlasError, match="not 4"):
        teleop.limit_speed(4.0)
    teleop.limit_speed(3.0)
    before = operator.where("left_hand")
    teleop.squeeze("left_hand", 1.0)
    operator.move("left_hand", (0.3, 0, 0.4), 0.3)
    assert math.dist(operator.where("left_hand"), before) > 0.35
    assert teleop.command.closure("left_hand") > 0.9
    teleop.hand_over()
    operator.wait(0.04)
    assert limit.value == 1


def test_hands_and_head_follow_one_to_one_and_only_while_the_clutch_is_in(operator):
    before = operator.truth.pose("left_hand")
    operator.move("left_hand", (0.2, 0.05, 0.25), 0.6, turn=(0, -0.8, 0))
    operator.move("head", (0, 0, 0), 0.4, turn=(0, 0.4, -0.5))
    operator.wait(0.3)
    after = operator.truth.pose("left_hand")
    assert after.position - before.position == pytest.approx([0.2, 0.05, 0.25], abs=0.01)
    assert (
        angle_between(after.orientation, qmult(euler2quat(0, -0.8, 0), before.orientation)) < 0.05
    )
    neck = operator.run.plant.position[operator.run.stack.robot.groups["neck"]]
    assert neck == pytest.approx([-0.5, 0.4], abs=0.05)

    operator.call(topics.RELEASE)
    operator.move("left_hand", (-0.3, 0, 0), 0.3)
    operator.call(topics.ENGAGE)
    operator.wait(0.3)
    assert operator.where("left_hand") == pytest.approx(after.position, abs=0.01)


@pytest.mark.parametrize(
    ("disturbance", "cause"),
    [
        (lambda o: o.places.pop("right_hand"), "right_hand tracker is lost"),
        (lambda o: o.places["head"].fill(math.nan), "head tracker is lost"),
        (lambda o: o.move("left_hand", (0, 0, 0.3), PERIOD), "left_hand tracker jumped"),
        (lambda o: o.move("left_hand", (0, 0, 0), PERIOD, (2, 0, 0)), "left_hand tracker jumped"),
    ],
)
def test_lost_tracking_or_a_jump_holds_the_robot_still(disturbance, cause, operator):
    operator.move("left_hand", (0.3, 0, 0.3), 0.2)  # faster than the robot
    disturbance(operator)
    while not operator.teleop.held and operator.run.time < 1:
        operator.wait(PERIOD)
    assert cause in operator.teleop.held
    there = operator.where("left_hand")
    operator.move("left_hand", (0, 0.3, 0.2), 0.8)
    assert operator.where("left_hand") == pytest.approx(there, abs=0.02)


def test_the_clutch_needs_calibration_and_a_behavior_that_follows(stand):
    operator = Operator(stand, "left_hand")
    assert operator.call(topics.ENGAGE).message == "calibrate first"
    assert "both hands" in operator.call(topics.CALIBRATE).message
    operator.teleop.follow(None)
    assert "start whole_body" in operator.call(topics.ENGAGE).message
