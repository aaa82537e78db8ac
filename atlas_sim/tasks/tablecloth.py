"""Spreading a cloth: hanging it from two corners undoes any fold, and it is then laid down."""

import math
from collections.abc import Generator
from typing import NamedTuple, TypeAlias

import numpy as np

from atlas_core.arrays import Floats
from atlas_sim.deformables import cloth
from atlas_sim.tasks import pinch
from atlas_sim.tasks.demonstrator import Demonstrator, Hand, Script
from atlas_sim.tasks.pinch import TABLE, GripperShape, Pinch
from atlas_sim.tasks.postures import get_ready

CLOTH, SIDE = "cloth", 7  # vertices along a side
GRID = np.arange(SIDE**2).reshape(SIDE, SIDE)
WIDE, SHUT = GripperShape(-0.1, 0.0), GripperShape(0.48, 0.65)
INSET = 0.028  # m from a corner to the middle of its pinch
SLANT = 0.45  # rad off the diagonal, towards a line across the side
THICKNESS, STEP = 0.01, 0.007  # m, of the cloth and between the jaws' heights
CLEARANCE = 0.0045  # m under the pinch; a jaw that presses on the table sticks there
HALF_SPAN = 0.16  # m from the middle to each hand; any more would pull a corner out of its pinch
HANGING = (0.66, HALF_SPAN, TABLE + 0.45)  # clear of the table, or the hem is dragged under
LAID = (0.29, HALF_SPAN, TABLE + 0.04)
APART = 0.2  # m sideways, that two hands need to pinch at once
SPREAD = 0.9  # of its area, with which the script is content
ATTEMPTS, PINCHES = 3, 3


class Corner(NamedTuple):
    """A corner of the cloth, as an end of one side. Each field is a vertex."""

    tip: int
    along: int  # the next on that side
    inner: int  # the next on its diagonal


Side: TypeAlias = dict[Hand, Corner]
VIEWS = [np.rot90(grid, turns) for grid in (GRID, GRID.T) for turns in range(4)]
ENDS = [[Corner(*map(int, (g[0, 0], g[0, 1], g[1, 1]))) for g in (v, v[:, ::-1])] for v in VIEWS]


def tablecloth(robot: Demonstrator) -> Script:
    """The script that spreads the cloth. It starts again after a drop, or if a fold is left."""
    hands, thing = (robot.left, robot.right), robot.truth.deformables[CLOTH]
    yield from get_ready(robot, 0.0)
    for hand in hands:
        hand.aim(hand.beside((0.25, 0.38, TABLE + 0.15)), -0.2 * hand.outward)
    yield from robot.go()
    for _ in range(ATTEMPTS):
        side = yield from _take(robot)
        yield from _lay(robot, side)
        vertices = robot.truth.vertices(CLOTH)
        is_spread = cloth.coverage(vertices, thing.rest_shape, thing.elements) > SPREAD
        if is_spread and not cloth.is_folded(vertices, thing.elements):
            break


def _take(robot: Demonstrator) -> Generator[Floats, None, Side]:
    """Pinches the corners of the easiest side. If they are close, one is first drawn aside."""
    sides = [dict(zip((robot.left, robot.right), ends, strict=True)) for ends in ENDS]
    side, empty = sides[0], list(sides[0])
    for tries in range(PINCHES):
        kept = {(hand, side[hand].tip) for hand in side if hand not in empty}
        possible = [each for each in sides if all(each[hand].tip == tip for hand, tip in kept)]
        side = min(possible, key=lambda side: _difficulty(robot, side, empty))
        pinches = {hand: _pinch_at(robot, hand, side[hand]) for hand in empty}
        if len(empty) == 2 and pinches[robot.left].place[1] - pinches[robot.right].place[1] < APART:
            empty = [min(empty, key=lambda hand: _cover(robot, side[hand]))]
        for idle in side.keys() - set(empty):
            x, y, _ = pinches[empty[0]].place
            idle.aim((min(max(x, 0.35), 0.5), y + 0.3 * idle.outward, TABLE + 0.13))
        yield from pinch.hover(robot, {hand: pinches[hand] for hand in empty}, WIDE)
        yield from robot.go(0.2)
        slant = SLANT + robot.rng.uniform(-0.25, 0.25) * (tries > 0)  # so as not to miss alike
        pinches = {hand: _pinch_at(robot, hand, side[hand], slant) for hand in empty}
        yield from pinch.close_on(robot, pinches, WIDE, SHUT)
        yield from pinch.shift(robot, empty, (0, 0, 0.12), 0.3)
        yield from robot.go(0.4)
        if not (empty := [hand for hand in side if not _is_lifted(robot, hand, side[hand])]):
            break
        if any(pinch.held(robot, hand, CLOTH).any() for hand in empty):  # the wrong part
            for hand in empty:
                hand.grip(WIDE.angles)
            yield from pinch.shift(robot, empty, (0, 0.05, 0), 0.7)
    return side


def _lay(robot: Demonstrator, side: Side) -> Script:
    """Hangs the cloth over the far side of the table, and draws it down towards the robot."""

    def carry(place: tuple[float, float, float], yaw: float, seconds: float) -> Script:
        for hand in side:
            hand.aim(hand.beside(place), yaw * hand.outward)
        yield from robot.go(seconds)

    if any(_is_lifted(robot, *each) for each in side.items()):  # one corner undoes most folds
        yield from carry((0.56, HALF_SPAN, TABLE + 0.46), -0.3, 0.9)
        yield from carry(HANGING, -0.3, 0.6)
        yield from robot.go(0.3)
        yield from carry((0.53, HALF_SPAN, TABLE + 0.25), -0.4, 0.6)
        yield from carry(LAID, -0.6, 0.8)
    for hand in side:
        hand.grip(WIDE.angles)
    yield from pinch.shift(robot, side, (-0.04, 0.05, 0.005), 0.6)  # it wipes each corner flat
    yield from pinch.shift(robot, side, (0, 0.06, 0.12), 0.4)
    yield from robot.go(0.3)


def _is_lifted(robot: Demonstrator, hand: Hand, corner: Corner) -> bool:
    """Whether the hand has this corner, and no other layer with it."""
    flat = robot.truth.deformables[CLOTH].rest_shape
    others = np.linalg.norm(flat - flat[corner.tip], axis=1) > 0.15
    has_others = pinch.held(robot, hand, CLOTH, within=0.035)[others].any()
    return bool(pinch.held(robot, hand, CLOTH)[corner.tip] and not has_others)


def _pinch_at(robot: Demonstrator, hand: Hand, corner: Corner, slant: float = SLANT) -> Pinch:
    """One jaw drags the corner against the other, which stands on whatever the corner lies on."""
    vertices = robot.truth.vertices(CLOTH)
    tip, (x, y, _) = vertices[corner.tip], vertices[corner.inner] - vertices[corner.tip]
    place = tip + INSET * np.array([x, y, 0]) / math.hypot(x, y)
    is_on_a_layer = (_layers(robot, corner) < 0).any()
    place[2] = max(TABLE + CLEARANCE + THICKNESS * is_on_a_layer, tip[2] - 0.03)
    along = vertices[corner.along] - tip
    inward = math.atan2(y, x) + math.copysign(slant, along[0] * y - along[1] * x)
    yaw = pinch.comfortable(hand, place, inward)
    return Pinch(place, yaw, -math.copysign(STEP, math.cos(yaw - inward)))


def _layers(robot: Demonstrator, corner: Corner) -> Floats:
    """The heights above a corner of the other parts of the cloth that a pinch would meet."""
    vertices, thing = robot.truth.vertices(CLOTH), robot.truth.deformables[CLOTH]
    middles, flat = (each[thing.elements].mean(axis=1) for each in (vertices, thing.rest_shape))
    others = np.linalg.norm(flat - thing.rest_shape[corner.tip], axis=1) > 0.11
    offsets = middles[others] - vertices[corner.tip]
    return offsets[np.linalg.norm(offsets[:, :2], axis=1) < 0.055, 2]


def _cover(robot: Demonstrator, corner: Corner) -> float:
    """2 for a corner under another layer, 1 for one on top of another, and 0 for a free one."""
    layers = _layers(robot, corner)
    return float(len(layers) > 0) + float((layers > 0).any())


def _difficulty(robot: Demonstrator, side: Side, empty: list[Hand]) -> float:
    """Corners should be free and within reach, and the side should already run across the table."""
    pinches = {hand: _pinch_at(robot, hand, corner) for hand, corner in side.items()}
    across = pinches[robot.left].place[1] - pinches[robot.right].place[1]
    strain = sum(pinch.strain(hand, pinches[hand]) for hand in empty)
    cover = sum(_cover(robot, side[hand]) ** 2 for hand in empty)
    thumbs = sum(each.step < 0 for each in pinches.values())  # a corner may slip past the thumb
    return 0.3 * thumbs + 60 * strain + 0.5 * cover + 6 * max(0.3 - across, 0)
