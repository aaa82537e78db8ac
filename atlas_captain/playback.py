"""Plays a rehearsed motion: it streams the frames to the tracker, from a gait and back to it."""

import math
import os
import secrets
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from atlas_captain.link import ScopedBus
from atlas_captain.navigation import gaits
from atlas_core import CONFIGURATIONS
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.msgs.types import BASE_COLUMNS, ReferenceChunk, StreamState
from atlas_data.motion import Motion
from atlas_perception.obstacles import MapReader, lack_of_room

if TYPE_CHECKING:
    from atlas_captain.client import Client

NO_TRACKER = (
    "this robot has no general tracker. Train one with `atlas train` and a recipe that has a "
    "`library`, or for a G1 convert TWIST2's with `atlas import`. Then load it with --policy FILE "
    "(see docs/guides/playing.md)"
)
PERIOD = 0.1  # s between two messages
BEHIND, AHEAD = 0.3, 0.7  # s of frames in each, so that several in a row may be lost
STILL_SPEED, STILL_TIME = 0.15, 0.6  # m/s of the base, and for how many s, before the start
PATIENCE = 10.0  # s for the robot to come to rest, and for the tracker to answer
TAKE_OVER = 1.0  # s in which the tracker brings the arms home, and its reader finds our publisher


class MotionSource(Record):
    """A file that `atlas retarget` reads, with what it may leave unsaid."""

    file: Path
    start: NonNegativeFloat | None = None  # s
    end: PositiveFloat | None = None
    motion_rate: PositiveFloat | None = None  # Hz
    source_robot: str | None = None

    def within(self, folder: Path) -> Self:
        """Return the same with absolute paths, of which relative ones start from this folder."""

        def absolute(name: str | Path) -> str:
            return os.path.abspath(folder / os.path.expanduser(name))

        paths: dict[str, object] = {"file": Path(absolute(self.file))}
        if self.source_robot and self.source_robot not in CONFIGURATIONS:
            paths["source_robot"] = absolute(self.source_robot)
        return self.model_copy(update=paths)

    def flags(self) -> list[str]:
        """Return the same, but for the file, as arguments of `atlas retarget` or `atlas play`."""
        given = self.model_dump(exclude={"file"}, exclude_none=True)
        return [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]


@dataclass(frozen=True)
class RehearsedMotion:
    """A motion from standing to standing, which the tracker has followed in simulation."""

    motion: Motion
    sweep: list[tuple[float, float, float]]  # as in a behavior's record
    limb_error: float = math.nan  # m


# Retargets and rehearses a motion for a client's stack. The layers above provide one.
Rehearser: TypeAlias = Callable[[MotionSource, "Client"], RehearsedMotion]


def tracker_in(records: Mapping[str, Behavior]) -> Behavior:
    """Return the first general tracker. The user's own come before a shipped one."""
    if (tracker := next((each for each in records.values() if each.tracks), None)) is None:
        raise AtlasError(NO_TRACKER)
    return tracker


def gait_around(records: Mapping[str, Behavior], running: str | None) -> str:
    """Return the gait from which a motion is played, and to which the robot then returns."""
    if running and records[running].load:
        raise AtlasError("play needs empty arms; set the load down first")
    if not (able := gaits(records)):
        raise AtlasError("play needs a behavior that follows cmd_vel, and this stack has none")
    return running if running in able else able[0]


def perform(client: "Client", rehearsed: RehearsedMotion) -> None:
    """Stand, follow the motion and return to the gait. A failure leaves the robot balancing."""
    tracker, gait = tracker_in(client.records()), gait_around(client.records(), client.running())
    with closing(ScopedBus(client.bus)) as bus:
        maps = MapReader(bus)
        client.start(gait)
        _come_to_rest(client)
        if rehearsed.sweep and (grid := maps.newest()):
            needs = tracker.model_copy(update={"sweep": rehearsed.sweep})
            if problem := lack_of_room(needs, grid, client.odometry()):
                raise AtlasError(f"{rehearsed.motion.source} refused: {problem}")
        client.start(tracker.name)
        try:
            problem = _stream(client, bus, rehearsed.motion)
        except KeyboardInterrupt:
            with suppress(AtlasError):
                client.stop()
            raise
    client.start(gait)
    if problem:
        raise AtlasError(f"{rehearsed.motion.source} was cut short: {problem}")


def _come_to_rest(client: "Client") -> None:
    moved = math.inf
    for base in client.watch(PATIENCE):
        is_moving = np.linalg.norm(base.linear_velocity) > STILL_SPEED
        moved = base.stamp if is_moving else min(moved, base.stamp)
        if base.stamp - moved > STILL_TIME:
            return
    raise AtlasError(f"the robot has not come to rest within {PATIENCE:g} s; is somebody driving?")


def _stream(client: "Client", bus: ScopedBus, motion: Motion) -> str:
    """Send the frames until the tracker stands again, and return why it stopped early, if so."""
    send, statuses = bus.publisher(topics.REFERENCE), bus.reader(topics.REFERENCE_STATUS)
    name, columns = secrets.token_hex(4), (*BASE_COLUMNS, *motion.joints)
    times = np.arange(motion.frames) / motion.rate
    poses = np.hstack([motion.base_position, motion.base_orientation, motion.joint_position])
    client.sleep(TAKE_OVER)
    began, due, played = math.inf, -math.inf, -math.inf
    for base in client.watch(motion.duration + PATIENCE):
        if (status := statuses()) and status.name == name:
            began, played = min(began, base.stamp), float(status.values["time"])
            if status.values["state"] == StreamState.STANDING:
                is_whole = played >= motion.duration
                return status.values["reason"] or ("" if is_whole else "its frames were late")
        if base.stamp >= due:
            elapsed, due = max(base.stamp - began, 0.0), base.stamp + PERIOD
            if (wanted := (times >= elapsed - BEHIND) & (times <= elapsed + AHEAD)).any():
                send(ReferenceChunk(name, times[wanted], columns, poses[wanted]))
    return "the tracker did not follow it"
