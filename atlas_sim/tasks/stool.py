"""Turning a stool over: one hand takes its column, and the forearm rolls half a turn."""

import math

import numpy as np

from atlas_sim.tasks.demonstrator import Demonstrator, Script
from atlas_sim.tasks.postures import get_ready

THUMB_UP = math.pi / 2
LIFT = 0.10  # m, so that it clears the table as it turns
WRAPPED = {"finger_a_base": -1.95, "finger_b_base": -1.95, "thumb_base": -1.15}
WRAPPED |= {"finger_a_tip": -0.9, "finger_b_tip": -0.9}  # a pinch would let it pivot
SHOULDER = -0.35  # m; the fingers point away from here


def stool(robot: Demonstrator) -> Script:
    """The script that grasps the stool's column, turns it over, and stands it on its seat."""
    hand = robot.right
    yield from get_ready(robot, -0.25)
    column = robot.local(robot.truth.position("stool"))
    yaw = math.atan2(column[1] - SHOULDER, column[0])
    inward = np.array([-math.sin(yaw), math.cos(yaw), 0])
    yield from hand.move(column - 0.15 * inward, yaw, roll=THUMB_UP, noise=0.03)
    yield from hand.reach(column - 0.07 * inward)
    yield from hand.reach(column + 0.015 * inward)
    yield from hand.squeeze(WRAPPED)
    yield from hand.shift((0, 0, LIFT), seconds=0.4)
    above = np.add(robot.truth.usual_position("stool"), (0, -0.1, LIFT))
    yield from hand.move(above, 0.3)
    yield from hand.reach(above, 0.3, roll=-THUMB_UP)
    yield from hand.shift((0, 0, 0.003 - LIFT), seconds=0.6)
    yield from hand.squeeze("open")
    yield from hand.shift((-0.04, 0.11, 0), seconds=0.4)
    yield from robot.go(0.6)
