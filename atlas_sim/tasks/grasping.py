"""The pinch from above that the built-in demonstrators share, with its retries."""

import math
from collections.abc import Callable

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FRAME_RATE
from atlas_sim.tasks.demonstrator import Demonstrator, Hand, Script

FINGERTIPS = 0.038  # m from the hand's frame to a surface that they just clear
HOVER, HOVER_NOISE = 0.12, 0.03  # m above a grasp, and by which that place is missed
REACTION_TIME = (0.5, 1.0)  # s for which it goes on with an empty hand
ATTEMPTS = 3


def deliver(
    robot: Demonstrator,
    hand: Hand,
    item: str,
    surface: float,
    carry: Callable[[], Script],
    go_back: Callable[[], Script],
) -> Script:
    """Takes an object from a surface at this height, carries it and lets go.

    Once it notices a miss or a drop, it goes back and tries again.
    """
    for _ in range(ATTEMPTS):
        yield from robot.arrive()
        yield from _grasp(robot, hand, item, surface)
        patience = robot.rng.uniform(*REACTION_TIME) * FRAME_RATE
        for command in _lifted(hand, carry):
            yield command
            patience -= not robot.truth.is_touched(item)
            if patience < 0:
                break
        else:
            yield from hand.squeeze("open")
            return
        hand.grip("open")
        yield from go_back()


def _grasp(robot: Demonstrator, hand: Hand, item: str, surface: float) -> Script:
    def pose() -> tuple[Floats, float]:
        """Across its length, whichever way up and round it lies."""
        x, y, _ = robot.truth.axes(item)[1]
        place = robot.local(np.append(robot.truth.position(item)[:2], surface + FINGERTIPS))
        return place, robot.local_yaw(math.atan2(y, x) % math.pi - math.pi / 2)

    place, yaw = pose()
    slant = robot.rng.uniform(-0.2, 0.2)
    yield from hand.move(np.add(place, (0, 0, HOVER)), yaw + slant, noise=HOVER_NOISE)
    yield from hand.arrive()
    place, yaw = pose()
    yield from hand.reach(np.add(place, (0, 0, HOVER / 2)), yaw)
    yield from hand.reach(place)
    yield from hand.squeeze("closed")


def _lifted(hand: Hand, carry: Callable[[], Script]) -> Script:
    yield from hand.shift((0, 0, HOVER), seconds=0.4)
    yield from carry()
