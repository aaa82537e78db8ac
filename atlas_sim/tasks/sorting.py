"""Sorting: the left hand puts any of three things in any of three places."""

import numpy as np

from atlas_sim.tasks.demonstrator import Demonstrator, Script
from atlas_sim.tasks.grasping import FINGERTIPS, HOVER, deliver
from atlas_sim.tasks.postures import READY, get_ready

DROP = 0.02  # m above the place at which it lets go, so that the fingers open over the rim
WIDE = (0.36, 0.52, 1.27)  # a straight way to the table would fold the elbow fully
# Every carry pauses here. Or else a policy reads the place from where the hand has come from, and
# misses it in a pair that it was never shown.
VIA_POINT, PAUSE = (0.37, 0.2, 1.27), 0.6  # m and s


def sort(robot: Demonstrator, thing: str, place: str) -> Script:
    """The script that moves a thing on the sorting table to a place on it."""
    hand, middle = robot.left, robot.local(robot.truth.position(place))

    def to_the_place() -> Script:
        yield from hand.move(VIA_POINT, 0.0, seconds=0.4)
        yield from robot.go(PAUSE)
        yield from hand.move(np.add(middle, (0, 0, FINGERTIPS + HOVER)), 0.0, seconds=0.6)
        yield from hand.reach(np.add(middle, (0, 0, FINGERTIPS + DROP)), seconds=0.4)

    def back() -> Script:
        yield from hand.move(WIDE, seconds=0.5)

    yield from get_ready(robot, 0.45)
    yield from hand.move(WIDE, 0.0)
    yield from deliver(robot, hand, thing, middle[2], to_the_place, back)
    yield from hand.shift((0, 0, HOVER))
    yield from hand.move(WIDE)
    yield from hand.move(READY, 0.3)
