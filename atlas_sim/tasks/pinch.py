"""Picking a rope or a cloth off a table, between the fingertips of the built-in grippers."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_sim.tasks.demonstrator import Demonstrator, Hand, Script

TABLE = 1.12  # m, the height of its top
SHOULDER = np.array([0, 0.27, 1.54])  # the left one
WRIST = 0.095  # m behind the hand's frame, and about as far above it
INWARD, OUTWARD = 1.1, 0.7  # rad by which the fingers can point off the line from the shoulder
HOVER, HOVER_NOISE = 0.07, 0.015  # m above a pinch, and by which that place is missed
HELD = 0.06  # m from the hand's frame, within which a lifted vertex is in the hand


class GripperShape(NamedTuple):
    """The fingers and the thumb, as each other's mirror images."""

    knuckle: float  # rad of the first links, inward from straight down
    tip: float  # and of the second

    @property
    def angles(self) -> dict[str, float]:
        base, tip = -math.pi / 2 - self.knuckle, self.knuckle - self.tip
        fingers = {f"finger_{each}_base": base for each in "ab"}
        fingers |= {f"finger_{each}_tip": tip for each in "ab"}
        return fingers | {"thumb_base": -math.pi - base, "thumb_tip": -tip}

    @property
    def span(self) -> float:
        """The distance (m) between the joints of the tips."""
        return 0.1 - 0.1 * math.sin(self.knuckle)

    @property
    def depth(self) -> float:
        """How far (m) the fingertips are below the hand's frame."""
        tips = 0.039 * math.cos(self.tip) + 0.009 * abs(math.sin(self.tip))
        return 0.05 * math.cos(self.knuckle) + tips - 0.059


PARALLEL = GripperShape(0.48, 0.0)  # 3.6 cm apart, which is as near as upright tips come


class Pinch(NamedTuple):
    """Where the fingertips meet, and the yaw of the line along which they close."""

    place: Floats
    yaw: float
    step: float = 0.0  # m by which the fingertips are lower than the thumb's


def relaxed_yaw(hand: Hand, place: Floats) -> float:
    """Returns the yaw in the middle of what the wrist allows at a place."""
    x, y, _ = place - hand.beside(SHOULDER)
    return math.atan2(y, x) + hand.outward * (OUTWARD - INWARD) / 2


def comfortable(hand: Hand, place: Floats, yaw: float) -> float:
    """Returns the yaw that the wrist allows there, and that best closes along the same line."""
    middle = relaxed_yaw(hand, place)
    off, most = (yaw - middle + math.pi / 2) % math.pi - math.pi / 2, (INWARD + OUTWARD) / 2
    return middle + min(max(off, -most), most)


def strain(hand: Hand, pinch: Pinch) -> float:
    """Returns how far (m) a pinch puts the wrist beyond its reach, or into the chest."""
    wrist = pinch.place + WRIST * np.array([-math.cos(pinch.yaw), -math.sin(pinch.yaw), 1.2])
    beyond = math.dist(wrist, hand.beside(SHOULDER)) - 0.58
    return max(beyond, min(0.25 - wrist[0], 0.27 - hand.outward * wrist[1]), 0.0)


def hover(robot: Demonstrator, pinches: Mapping[Hand, Pinch], opened: GripperShape) -> Script:
    """Brings open hands above these places, with some noise."""
    for hand, (place, yaw, _) in pinches.items():
        miss = robot.rng.uniform(-HOVER_NOISE, HOVER_NOISE, 2)
        hand.aim(place + np.r_[miss, opened.depth + HOVER], yaw)
        hand.grip(opened.angles)
    yield from robot.go(0.5)


def close_on(
    robot: Demonstrator, pinches: Mapping[Hand, Pinch], opened: GripperShape, shut: GripperShape
) -> Script:
    """Lowers the hands and shuts them. The fingertips stay at one height, and upright for long."""
    halfway = GripperShape(*np.add(opened, PARALLEL) / 2)
    lowering = [(opened, HOVER / 2, 0.2), (opened, 0, 0.25), (opened, 0, 0.2)]
    closing = [(halfway, 0, 0.2), (PARALLEL, 0, 0.2), (shut, 0, 0.4)]
    for each, above, seconds in lowering + closing:
        for hand, (place, yaw, step) in pinches.items():
            pitch = step / each.span
            hand.aim(np.add(place, (0, 0, each.depth + above)), yaw, pitch=pitch)
            hand.grip(each.angles)
        yield from robot.go(seconds)
    yield from robot.go(0.2)


def shift(
    robot: Demonstrator, hands: Iterable[Hand], by: Iterable[float], seconds: float
) -> Script:
    """Moves these hands together, by an offset that is given for the left one."""
    for hand in hands:
        hand.aim(hand.pose[:3] + hand.beside(np.array(by)))
    yield from robot.go(seconds)


def held(robot: Demonstrator, hand: Hand, thing: str, within: float = HELD) -> Mask:
    """Returns a mask of the vertices that a hand has with it, once it has risen."""
    frame = robot.truth.pose("left_hand" if hand is robot.left else "right_hand")
    return np.linalg.norm(robot.truth.vertices(thing) - frame.position, axis=1) < within
