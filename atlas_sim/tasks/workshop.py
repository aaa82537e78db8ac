"""The demonstrators of the workshop's three tasks. They serve the test stand and the biped."""

import math
from collections.abc import Callable

import numpy as np

from atlas_core.arrays import Floats
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.tasks.demonstrator import Demonstrator, Hand, Script
from atlas_sim.tasks.grasping import FINGERTIPS, deliver
from atlas_sim.tasks.postures import FLAT, READY, get_ready

STATIONS = {"leg": "cart", "plate": "bench", "part": "blue_bin"}
TOP = 1.11  # m, of those three
TRAVEL, AJAR = 0.19, 1.2  # m of the low bin, and rad of the lid
STANCE_SHARE = (0.4, 0.8, 0.0)  # of an item's offset from its usual place, that a stance makes up
CROUCH = 0.25  # m, to reach the low bin


def legs(robot: Demonstrator) -> Script:
    """The script that moves the folded robot leg from the cart to the shelf."""
    hand, shelf = robot.right, _station(robot.truth, "shelf")

    def to_the_shelf() -> Script:
        robot.walk_to(shelf)
        yield from hand.move((0.28, -0.62, 1.32), -0.8)
        yield from robot.arrive()
        above = robot.local(np.add(shelf, (0, -0.79, 1.30)))
        yield from hand.move(above, -math.pi / 2)
        top = robot.truth.position("shelf")[2]
        yield from hand.shift((0, 0, top + FINGERTIPS + 0.005 - hand.pose[2]))

    robot.walk_to(_stance(robot.truth, "leg"))
    yield from get_ready(robot, -0.85)
    yield from _deliver(robot, hand, "leg", to_the_shelf)
    yield from hand.shift((0, 0.02, 0.1))
    yield from hand.move(hand.beside(READY), -0.3, seconds=0.6)


def plates(robot: Demonstrator) -> Script:
    """The script that pulls out the low bin, and puts the face plate in it."""
    hand, low = robot.left, _station(robot.truth, "low_bin")

    def to_the_low_bin() -> Script:
        yield from hand.move((0.17, 0.22, 1.25), -0.9)
        robot.crouch(CROUCH, robot.right)
        yield from hand.reach((0.16, 0.20, 1.13 + low[2]))
        yield from hand.reach(robot.local(np.add(low, (0.16, 0.18, 1.04))))
        yield from hand.shift((0, 0, -0.05), seconds=0.2)

    robot.walk_to(_station(robot.truth, "bench"))
    yield from get_ready(robot, 0.3)
    yield from robot.arrive()
    grip = robot.local(np.add(robot.truth.frame_pose("handle").position, (0, 0, 0.008)))
    robot.crouch(CROUCH, robot.right)
    yield from hand.move((0.08, 0.30, 1.10 + low[2]), -0.2)
    yield from hand.move(np.add(grip, (0, 0, 0.08)))
    yield from hand.reach(grip)
    yield from hand.squeeze("closed")
    yield from hand.shift((0.01 - TRAVEL, 0, 0), seconds=0.6)
    yield from hand.squeeze("open")
    yield from hand.shift((0, 0, 0.08), seconds=0.2)
    robot.crouch(0.0, robot.right)
    yield from hand.move((0.08, 0.34, 1.16 + low[2]))
    yield from hand.move((0.12, 0.36, 1.27), -0.2)
    yield from _deliver(robot, hand, "plate", to_the_low_bin)
    yield from hand.shift((-0.02, 0.01, 0.08), seconds=0.2)
    robot.crouch(0.0, robot.right)
    yield from hand.move((0.08, 0.34, 1.16 + low[2]), -0.2)
    yield from hand.move(READY, 0.3)


def parts(robot: Demonstrator) -> Script:
    """The script that moves the part from the blue bin to the truck. It opens a shut lid first."""
    hand, truck = robot.left, _station(robot.truth, "truck")

    def to_the_truck() -> Script:
        robot.walk_to(truck)
        yield from hand.move((0.24, 0.64, 1.28), 0.8)
        yield from robot.arrive()
        yield from hand.move(robot.local(np.add(truck, (0, 0.80, 1.20))), 1.3)

    robot.walk_to(_stance(robot.truth, "part"))
    yield from get_ready(robot, 0.85)
    yield from robot.arrive()
    if robot.truth.joint_position("lid") < AJAR:
        yield from _open_lid(robot, hand)
    yield from _deliver(robot, hand, "part", to_the_truck)
    yield from hand.move(READY, 0.3, seconds=0.8)


def _open_lid(robot: Demonstrator, hand: Hand) -> Script:
    """Straight fingers lift it by its overhang until its spring takes over."""
    hinge = robot.local(robot.truth.position("lid"))
    below_the_fingertips = hinge - (0.14, -0.03, 0.065)
    hand.grip(FLAT)
    yield from hand.reach(below_the_fingertips - (0.58, 0, 0.04), 0.0, seconds=1.0)
    yield from hand.shift((0.08, 0, 0))
    for angle in (0.2, 0.5, 0.8, 1.1):
        yield from hand.reach(
            below_the_fingertips + 0.48 * np.array([-math.cos(angle), 0, math.sin(angle)])
        )
    hand.grip("open")
    yield from hand.move((0.25, 0.50, 1.36), 0.3, seconds=1.0)


def _deliver(robot: Demonstrator, hand: Hand, item: str, carry: Callable[[], Script]) -> Script:
    def go_back() -> Script:
        robot.crouch(0.0, robot.right)
        if STATIONS[item] != "bench":
            robot.walk_to(_stance(robot.truth, item))
        yield from hand.move(hand.beside((0.24, 0.45, 1.28)), seconds=0.5)

    return deliver(robot, hand, item, TOP, carry, go_back)


def _stance(truth: GroundTruth, item: str) -> Floats:
    astray = truth.position(item) - truth.usual_position(item)
    return _station(truth, STATIONS[item]) + np.clip(astray, -0.15, 0.15) * STANCE_SHARE


def _station(truth: GroundTruth, name: str) -> Floats:
    """Where the robot stands to work at a station. Its z is how much that is lowered."""
    return truth.frame_pose(f"{name}_stance").position
