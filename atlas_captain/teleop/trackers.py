"""The operator as the trackers see them: whether that can be believed, and which way they face."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from atlas_captain.teleop.poses import Pose, apart
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import CHEST, FEET, HANDS, HEAD
from atlas_core.rotations import matrix_yaw

LOST_TIME = 0.25  # s without a pose
JUMP = 0.08, 0.5  # m and rad between two poses, on top of what these speeds would give
FASTEST = 3.0, 15.0  # m/s and rad/s
LONGEST_GAP = 0.1  # s; a longer one excuses no larger jump
NARROWEST = 0.08  # m between a left and a right tracker, for them to show where ahead is


@dataclass
class Tracker:
    room: str  # trackers of different rooms share no frame
    pose: Pose
    heard: float
    upright: Pose | None = None  # as at calibration
    facing: float = 0.0  # rad in its room, at calibration

    @property
    def turn(self) -> Floats:
        """Since calibration, in its room."""
        assert self.upright is not None
        return self.pose.rotation @ self.upright.rotation.T


class Trackers:
    def __init__(self) -> None:
        self._all: dict[str, Tracker] = {}
        self._jumps: dict[str, str] = {}

    def __getitem__(self, name: str) -> Tracker:
        return self._all[name]

    def hear(self, name: str, room: str, pose: Pose | None, now: float) -> None:
        """None means that the tracker knows that it is lost."""
        known = self._all.get(name)
        if known and known.room != room and now - known.heard < LOST_TIME:
            return
        if pose is None:
            if known:
                known.heard = -math.inf
        elif known is None or known.room != room:
            self._all[name] = Tracker(room, pose, now)
            self._jumps[name] = f"the {name} tracker changed"
        else:
            (distance, angle), gap = apart(pose, known.pose), min(now - known.heard, LONGEST_GAP)
            if distance > JUMP[0] + FASTEST[0] * gap or angle > JUMP[1] + FASTEST[1] * gap:
                size = f"{distance:.2f} m and {math.degrees(angle):.0f}°"
                self._jumps[name] = f"the {name} tracker jumped by {size}"
            known.pose, known.heard = pose, now

    def live(self, now: float) -> list[str]:
        return [name for name, tracker in self._all.items() if now - tracker.heard < LOST_TIME]

    def ready(self, now: float) -> list[str]:
        """Those that are live and calibrated."""
        return [name for name in self.live(now) if self._all[name].upright is not None]

    def trouble(self, followed: Iterable[str], now: float) -> str | None:
        """What has gone wrong with any of these since it was last asked."""
        jumps, self._jumps, live = self._jumps, {}, self.live(now)
        for name in followed:
            if name not in live:
                return f"the {name} tracker is lost"
            if name in jumps:
                return jumps[name]
        return None

    def calibrate(self, now: float) -> list[str]:
        """The operator stands upright on both feet, and looks ahead."""
        live = {name: self._all[name] for name in self.live(now)}
        if not live:
            raise AtlasError("no tracker is live")
        facings = {
            room: _facing({name: t.pose for name, t in live.items() if t.room == room})
            for room in {tracker.room for tracker in live.values()}
        }
        self.forget_calibration()
        for tracker in live.values():
            tracker.upright, tracker.facing = tracker.pose, facings[tracker.room]
        return list(live)

    def forget_calibration(self, room: str | None = None) -> None:
        for tracker in self._all.values():
            if room in (None, tracker.room):
                tracker.upright = None

    def turned(self, now: float, *choices: tuple[str, ...]) -> float:
        """How far the operator has turned since calibration, by the first choice that is ready."""
        ready = set(self.ready(now))
        names = next((names for names in choices if ready.issuperset(names)), ())
        return (
            matrix_yaw(np.mean([self._all[name].turn for name in names], axis=0)) if names else 0.0
        )


def _facing(poses: dict[str, Pose]) -> float:
    """How a tracker is strapped on is unknown, so its own axes come last."""
    for left, right in () if HEAD in poses else (FEET, HANDS):
        if left in poses and right in poses:
            x, y, _ = poses[left].translation - poses[right].translation
            if math.hypot(x, y) < NARROWEST:
                raise AtlasError(f"{left} and {right} are too close to tell which way is ahead")
            return math.atan2(-x, y)
    if (pose := poses.get(HEAD, poses.get(CHEST))) is None:
        raise AtlasError("calibration needs the head, the chest, both feet or both hands")
    return matrix_yaw(pose.rotation)
