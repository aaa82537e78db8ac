"""Tying an overhand knot with one hand, in three moves on the table.

1. The end is lifted high, and the rope is let down in a loop that crosses the standing part.
2. The standing part is lifted over the end, which then lies inside the loop.
3. The end is picked out of the loop, and pulled against the post.
"""

import math
from collections.abc import Generator, Sequence

import numpy as np

from atlas_core.arrays import Floats
from atlas_sim.deformables.rope import is_knotted
from atlas_sim.tasks import pinch
from atlas_sim.tasks.demonstrator import Demonstrator, Hand, Script
from atlas_sim.tasks.pinch import TABLE, GripperShape, Pinch
from atlas_sim.tasks.postures import get_ready

ROPE, END = "rope", 46  # the vertex that it pinches, counted from the post
OPEN = GripperShape(0.35, -0.1)
SHUT = GripperShape(0.48, 0.42)  # any tighter, and the rope is squeezed out
SPEED = 0.33  # m/s, at which a hanging rope hardly swings
TAUT = 0.88  # m between the ends, at which the knot has been pulled
ATTEMPTS, PINCHES = 3, 3

# The loop's x and y. A rope that is lowered as fast as it is moved lands under the hand.
LOOP = np.transpose(
    [
        (0.41, 0.49, 0.545, 0.53, 0.45, 0.385, 0.365, 0.37),
        (0.20, 0.19, 0.10, -0.02, -0.09, -0.085, -0.03, 0.02),
    ]
)
HANGING = np.cumsum([0.015, *np.linalg.norm(np.diff(LOOP[::-1], axis=0), axis=1)])[::-1]

# Paths of the pinched vertex: x, y, and the height above the table.
STRAIGHTEN_AND_LOOP = [(0.36, 0.745, 0.04)] * 2 + [(0.385, 0.52, 0.36), (0.4, 0.27, 0.54)]
STRAIGHTEN_AND_LOOP += map(tuple, np.c_[LOOP, HANGING])
OVER_THE_END = [(0.33, 0.12, 0.1), (0.275, 0.05, 0.02)]
PULL = [(0.38, 0.12, 0.25), (0.37, 0.56, 0.06)]


def rope(robot: Demonstrator) -> Script:
    """The script that ties the knot. If it gets none, it straightens the rope and starts again."""
    yield from get_ready(robot, 0.2)
    yield from robot.left.reach((0.25, 0.55, TABLE + 0.15), 0.3)
    for _ in range(ATTEMPTS):
        if not (yield from _carry(robot, END, STRAIGHTEN_AND_LOOP)):
            continue
        yield from _carry(robot, _bight(robot.truth.vertices(ROPE)), OVER_THE_END)
        for _ in range(PINCHES):
            yield from _carry(robot, _clearest(robot.truth.vertices(ROPE)), PULL)
            vertices = robot.truth.vertices(ROPE)
            if math.dist(*vertices[[0, -1]]) > TAUT:
                break
        if is_knotted(vertices):
            break
    yield from robot.go(0.6)  # the knot rocks for a while


def _bight(vertices: Floats) -> int:
    """The last vertex of the standing part that a pinch can take without the loop's turn."""
    turns = np.diff(vertices[:, 1]) < 0.012  # m; half of a segment
    return int(np.clip(19 + turns[19:].argmax() - 2, 19, 21))


def _clearest(vertices: Floats) -> int:
    """The vertex near the end that has the most room round it."""
    ends = np.arange(END - 1, END + 2)
    room = np.linalg.norm(vertices[ends, None] - vertices[: END - 7], axis=2).min(axis=1)
    return int(ends[room.argmax()])


def _carry(
    robot: Demonstrator, vertex: int, path: Sequence[Sequence[float]]
) -> Generator[Floats, None, bool]:
    """Takes a vertex along a path, and puts it down. Returns whether it held on to the end."""
    hand = robot.left
    yield from _pick(robot, vertex)
    for x, y, height in path:
        if not (holds := bool(pinch.held(robot, hand, ROPE)[vertex])):
            break
        place = np.array([x, y, TABLE + height + 0.01])
        seconds = max(math.dist(place, hand.pose[:3]) / SPEED, 0.25)
        yield from hand.reach(place, pinch.relaxed_yaw(hand, place), seconds=seconds)
    if holds:
        yield from hand.reach(np.r_[hand.pose[:2], TABLE + SHUT.depth + 0.004], seconds=0.25)
    hand.grip(OPEN.angles)
    yield from robot.go(0.45 if holds else 1.0)  # a dropped rope takes time to land
    yield from hand.shift((0, 0, pinch.HOVER))
    return holds


def _pick(robot: Demonstrator, vertex: int) -> Script:
    """Pinches the rope across its length, and lifts it. It tries again after a miss."""
    hand = robot.left

    def across() -> dict[Hand, Pinch]:
        vertices = robot.truth.vertices(ROPE)
        x, y, _ = vertices[vertex + 1] - vertices[vertex - 1]
        place = np.r_[vertices[vertex, :2], TABLE + 0.001]
        return {hand: Pinch(place, pinch.comfortable(hand, place, math.atan2(x, -y)))}

    for _ in range(PINCHES):
        yield from pinch.hover(robot, across(), OPEN)
        yield from pinch.close_on(robot, across(), OPEN, SHUT)
        yield from hand.shift((0, 0, 0.08), 0.25)
        yield from robot.go(0.25)
        if pinch.held(robot, hand, ROPE)[vertex]:
            return
