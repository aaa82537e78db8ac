"""Moving a tyre: it is too heavy to pinch, so one hand goes through it and it hangs on that."""

import math

import numpy as np

from atlas_sim.tasks.demonstrator import Demonstrator, Script
from atlas_sim.tasks.postures import READY, get_ready

INSIDE, CARRYING = 1.21, 1.38  # m, the hand's heights: clear of the tyre, and with it hanging
THROUGH, OUTSIDE = 0.02, 0.21  # m from the tyre's middle to the hand, along its axis


def tyre(robot: Demonstrator) -> Script:
    """The script that hangs the tyre on the right hand, and stands it on the cart."""
    hand = robot.right
    yield from get_ready(robot, -0.6)
    axis = robot.truth.axes("tyre")[0]
    middle = np.array([*robot.truth.position("tyre")[:2], INSIDE])
    yaw = math.atan2(axis[1], axis[0])
    yield from hand.move(middle - OUTSIDE * axis, yaw, noise=0.025)
    yield from hand.reach(middle + THROUGH * axis, seconds=0.6)
    yield from robot.go(0.8)
    yield from hand.shift((0, 0, CARRYING - INSIDE), seconds=0.7)
    yield from hand.move((0.36, -0.62, CARRYING), -0.8, seconds=0.8)
    yield from hand.reach((-0.04, -0.80, CARRYING), -math.pi / 2, seconds=1.3)
    yield from robot.go(0.2)
    yield from hand.shift((0, 0, INSIDE - CARRYING), seconds=1.6)  # any faster, and it rocks
    yield from robot.go(0.3)
    yield from hand.shift((0, OUTSIDE + THROUGH, 0), seconds=1.0)
    yield from hand.move(hand.beside(np.add(READY, (0.05, -0.05, 0))), -0.3, seconds=1.0)
