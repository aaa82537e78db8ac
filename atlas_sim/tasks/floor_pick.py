"""Picking from the floor in `whole_body`: the feet and the torso get targets, as the hands do."""

import numpy as np

from atlas_sim.tasks.demonstrator import Demonstrator, Script
from atlas_sim.tasks.grasping import FINGERTIPS, deliver
from atlas_sim.tasks.postures import READY, get_ready

STANCE = 0.27  # m from the middle to each foot
TOES_OUT = 0.25  # rad, so that the knees leave room for the arm
DEPTH, PITCH, BACK = 0.5, 1.0, 0.2  # m, rad and m, of the torso in the crouch
GRASP = 0.12  # m, the hand's height as it takes the part
LOW_HAND, IDLE_HAND = (0.45, -0.2, 0.3), (0.42, 0.42, 0.55)
CHEST = (0.36, -0.28, 1.37)  # the hand's place as the robot stands up, clear of the shelf
SQUAT_TIME = 2.2  # s


def floor_pick(robot: Demonstrator) -> Script:
    """The script that steps wide, crouches, takes the part, and stands up to shelve it."""
    hand, shelf = robot.right, robot.local(robot.truth.position("shelf"))

    def down() -> Script:
        robot.bend(DEPTH, PITCH, BACK)
        robot.set_joints({"neck_pitch": 0.25})
        robot.left.aim(IDLE_HAND, 0.0)
        yield from hand.move(LOW_HAND, 0.0, seconds=SQUAT_TIME)

    def to_the_shelf() -> Script:
        robot.bend(0.06, 0.0)
        robot.set_joints({"neck_yaw": -0.5, "neck_pitch": 0.55})
        robot.left.aim(READY, 0.3)
        yield from hand.move(CHEST, -0.3, seconds=SQUAT_TIME)
        yield from hand.move(np.add(shelf, (-0.06, 0.04, 0.19)), -0.8, seconds=0.8)
        yield from hand.shift((0, 0, shelf[2] + GRASP + 0.01 - hand.pose[2]), seconds=0.4)

    yield from get_ready(robot, -0.2)
    robot.bend(0.06, 0.0)
    hand.aim(np.subtract(CHEST, (0.06, 0.04, 0.13)), 0.0)
    robot.step_to("left_foot", (0, STANCE, 0), TOES_OUT)
    robot.step_to("right_foot", (0, -STANCE, 0), -TOES_OUT)
    yield from robot.go()
    yield from robot.arrive()
    yield from down()
    yield from deliver(robot, hand, "part", GRASP - FINGERTIPS, to_the_shelf, down)
    yield from hand.shift((0, 0, 0.15))
    yield from hand.shift((-0.18, 0.08, 0))  # on a straight way down, the fingers topple the part
    yield from hand.move(hand.beside(READY), -0.3, seconds=0.5)
