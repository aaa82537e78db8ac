"""`atlas eval navigation`: `go_to` finds its way through two cluttered rooms, touching nothing.

A wall with one doorway parts the rooms. A dead end opens towards the robot, on the straight line
to the goal. The judge reads the simulator's contacts at every tick.
"""

import cmath
import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import mujoco
import numpy as np
from pydantic import Field, PositiveFloat
from transforms3d.euler import euler2quat

from atlas_captain.navigation import gaits
from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_eval.trial import EvalRequest, TrialFailure, TrialResult
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.preflight import preflight

# Lengths are metres, and a place is x + jy.
DISTANCE, HALF_WIDTH, ENDS = 8.0, 3.5, 1.5  # to the goal, to the side walls, and beyond both ends
WALL_HEIGHT, WALL_HALF_THICKNESS = 2.0, 0.05
PARTITION, DOOR_OFFSET = 5.5, 2.2  # x of the wall with the doorway, and its greatest y
DEAD_END = 2.0, 3.4, 0.9  # x of its mouth and of its back, and half its width
CLUTTER_HALF_SIZE, CLUTTER_HEIGHT = (0.1, 0.35), (0.2, 1.5)
AISLE = 0.65  # either side of one way to the goal, which the clutter leaves free
ARRIVED = 0.5  # truly from the goal, which allows for the drift of odometry
OBSTACLES = "obstacles"  # the body


class NavigationSettings(Record):
    """The `--set` keys of the navigation trial."""

    doorway: float = Field(default=1.3, gt=0, le=2.5)  # m
    clutter: int = Field(default=10, ge=0, le=50)  # boxes
    enclosed: bool = False  # there is no doorway, and `go_to` must say that there is no way
    timeout: PositiveFloat = 120.0  # s


class ObstacleBox(NamedTuple):
    """A box that stands on the floor."""

    centre: complex
    half_size: complex
    yaw: float = 0.0
    height: float = WALL_HEIGHT


def wall(start: complex, end: complex) -> ObstacleBox:
    """A wall between two places."""
    half_size = complex(abs(end - start) / 2, WALL_HALF_THICKNESS)
    return ObstacleBox((start + end) / 2, half_size, cmath.phase(end - start))


def add_blocks(blocks: list[ObstacleBox], spec: mujoco.MjSpec) -> None:
    """Adds obstacles to a model, as the geoms of one fixed body."""
    body = spec.worldbody.add_body(name=OBSTACLES)
    for centre, half, yaw, height in blocks:
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=[centre.real, centre.imag, height / 2],
            size=[half.real, half.imag, height / 2],
            quat=euler2quat(0, 0, yaw),
            rgba=[0.72, 0.58, 0.4, 1],
        )


def rooms(settings: NavigationSettings, rng: np.random.Generator) -> Iterator[ObstacleBox]:
    """Yields the walls and the clutter, with the robot at 0 and the goal along x."""
    side, (mouth, back, half) = 1j * HALF_WIDTH, DEAD_END
    corners = [-ENDS - side, -ENDS + side, DISTANCE + ENDS + side, DISTANCE + ENDS - side]
    yield from map(wall, corners, corners[1:] + corners[:1])
    door = complex(PARTITION, rng.uniform(-DOOR_OFFSET, DOOR_OFFSET))
    jamb = 0 if settings.enclosed else 0.5j * settings.doorway
    yield from (wall(PARTITION - side, door - jamb), wall(door + jamb, PARTITION + side))
    pocket = [complex(x, y * half) for x, y in ((mouth, 1), (back, 1), (back, -1), (mouth, -1))]
    yield from map(wall, pocket, pocket[1:])

    lane, turn = 1j * rng.choice([-1, 1]) * rng.uniform(1.7, 2.7), (back + PARTITION) / 2
    marks = [0, 1 + lane, turn + lane, turn + 1j * door.imag, door + 1, DISTANCE]
    aisle = np.linspace(marks[:-1], marks[1:], 50).ravel()
    placed = 0
    while placed < settings.clutter:
        centre = complex(rng.uniform(0, DISTANCE), rng.uniform(-HALF_WIDTH, HALF_WIDTH))
        half_size = complex(*rng.uniform(*CLUTTER_HALF_SIZE, 2))
        if np.abs(aisle - centre).min() > AISLE + abs(half_size):
            placed += 1
            yield ObstacleBox(
                centre, half_size, rng.uniform(0, math.pi), rng.uniform(*CLUTTER_HEIGHT)
            )


class NavigationTrial:
    """Sends the robot to the goal with `go_to`, which has only the map and the estimated state."""

    units = {"time": "s", "miss": "m"}

    def __init__(self, request: EvalRequest) -> None:
        self._settings = request.settings(NavigationSettings)
        self._stack = stack = preflight(request.options)
        if not (gaits(stack.behaviors) and stack.robot.file.range_sensors):
            raise AtlasError("navigation needs range_sensors, and a behavior that follows cmd_vel")
        if stack.options.scene != "flat":
            raise AtlasError("the rooms stand on a bare floor, so they take no --scene")
        self._gait = gaits(stack.behaviors)[0]

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, settings = np.random.default_rng([seed, index]), self._settings
        build = partial(add_blocks, list(rooms(settings, rng)))
        run = Lockstep(self._stack, int(rng.integers(2**31)), build, mapping=True)
        run.observe(watch)
        run.add("judge", partial(_judge, run))
        client, failure = LockstepLink(run).client(), None
        try:
            client.start(self._gait)
            client.go_to(DISTANCE, 0.0, 0.0, timeout=settings.timeout)
        except (AtlasError, TrialFailure) as error:
            failure = str(error)
        miss = abs(complex(*run.truth.planar_pose[:2]) - DISTANCE)
        if settings.enclosed:
            failure = None if failure and "no way" in failure else failure or "it got there"
        elif not failure and miss > ARRIVED:
            failure = f"it stopped {miss:.2f} m from the goal"
        return TrialResult(failure, {"time": run.time, "miss": miss})


def _judge(run: Lockstep) -> None:
    truth = run.truth
    if fall := "touched an obstacle" if truth.is_handled(OBSTACLES) else truth.fall():
        x, y, _ = truth.planar_pose
        raise TrialFailure(f"{fall} at x {x:.1f} m, y {y:.1f} m, after {run.time:.1f} s")
