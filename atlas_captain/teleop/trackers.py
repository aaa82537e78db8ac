"""The operator's pose trackers, their calibration, and the clutches that tie them to the robot."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from atlas_captain.teleop.poses import Pose, displaced, pose_distance
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.topics import CHEST, FEET, HANDS, HEAD
from atlas_core.rotations import matrix_yaw, yaw_rotation

LOST_TIME = 0.25  # s without a pose
JUMP = 0.08, 0.5  # m and rad between two poses, on top of what these speeds would give
FASTEST = 3.0, 15.0  # m/s and rad/s
LONGEST_GAP = 0.1  # s; a longer one excuses no larger jump
NARROWEST = 0.08  # m between a left and a right tracker, for them to show where ahead is

CHEST_ABOVE_WAIST = 0.35  # m
LIFTED, LANDED = 0.05, 0.025  # m above the floor; between them a foot stays what it was
HOVER_AFTER = 0.6  # s in the air, from which it is no step but a stance on the other foot
LANDING_TIME = 0.12  # s near the floor, after which a foot has come to rest
MOVED = 0.04, 0.15  # m and rad that a foot must go for the robot's to follow


@dataclass
class PoseTracker:
    """One tracker's latest pose, and its pose at calibration."""

    room: str  # trackers of different rooms share no frame
    pose: Pose
    heard: float
    upright: Pose | None = None  # as at calibration
    facing: float = 0.0  # rad in its room, at calibration

    @property
    def turn(self) -> Floats:
        """Its rotation since calibration, in its room's frame."""
        assert self.upright is not None
        return self.pose.rotation @ self.upright.rotation.T


class Trackers:
    """Keeps all trackers, calibrates them, and detects one that is lost or jumps."""

    def __init__(self) -> None:
        self._all: dict[str, PoseTracker] = {}
        self._jumps: dict[str, str] = {}

    def __getitem__(self, name: str) -> PoseTracker:
        return self._all[name]

    def hear(self, name: str, room: str, pose: Pose | None, now: float) -> None:
        """Take a tracker's pose. None means that the tracker knows that it is lost."""
        known = self._all.get(name)
        if known and known.room != room and now - known.heard < LOST_TIME:
            return
        if pose is None:
            if known:
                known.heard = -math.inf
        elif known is None or known.room != room:
            self._all[name] = PoseTracker(room, pose, now)
            self._jumps[name] = f"the {name} tracker changed"
        else:
            distance, angle = pose_distance(pose, known.pose)
            gap = min(now - known.heard, LONGEST_GAP)
            if distance > JUMP[0] + FASTEST[0] * gap or angle > JUMP[1] + FASTEST[1] * gap:
                size = f"{distance:.2f} m and {math.degrees(angle):.0f}°"
                self._jumps[name] = f"the {name} tracker jumped by {size}"
            known.pose, known.heard = pose, now

    def live(self, now: float) -> list[str]:
        return [name for name, tracker in self._all.items() if now - tracker.heard < LOST_TIME]

    def ready(self, now: float) -> list[str]:
        """Those that are live and calibrated."""
        return [name for name in self.live(now) if self._all[name].upright is not None]

    def problem(self, followed: Iterable[str], now: float) -> str | None:
        """What has gone wrong with any of these since it was last asked."""
        jumps, self._jumps, live = self._jumps, {}, self.live(now)
        for name in followed:
            if name not in live:
                return f"the {name} tracker is lost"
            if name in jumps:
                return jumps[name]
        return None

    def calibrate(self, now: float) -> list[str]:
        """Calibrate the live trackers, while the operator stands upright and looks ahead."""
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

    def yaw_change(self, now: float, *choices: tuple[str, ...]) -> float:
        """How far the operator has turned since calibration, by the first choice that is ready."""
        ready = set(self.ready(now))
        names = next((names for names in choices if ready.issuperset(names)), ())
        return (
            matrix_yaw(np.mean([self._all[name].turn for name in names], axis=0)) if names else 0.0
        )


def _facing(poses: dict[str, Pose]) -> float:
    """The operator's yaw. A tracker's own axes count last, since it may be strapped on anyhow."""
    for left, right in () if HEAD in poses else (FEET, HANDS):
        if left in poses and right in poses:
            x, y, _ = poses[left].translation - poses[right].translation
            if math.hypot(x, y) < NARROWEST:
                raise AtlasError(f"{left} and {right} are too close to tell which way is ahead")
            return math.atan2(-x, y)
    if (pose := poses.get(HEAD, poses.get(CHEST))) is None:
        raise AtlasError("calibration needs the head, the chest, both feet or both hands")
    return matrix_yaw(pose.rotation)


class Clutch:
    """Moves a part as its tracker moves, from where both were when it was engaged.

    `axes` are those of the tracker's room, in the frame of the targets.
    """

    def __init__(self, tracker: PoseTracker, anchor: Pose, axes: Floats) -> None:
        self._tracker, self._anchor, self._axes = tracker, anchor, axes
        self._origin = self._pose()

    def target(self, now: float) -> Pose | None:
        pose, origin = self._pose(), self._origin
        shift, turn = pose.translation - origin.translation, pose.rotation @ origin.rotation.T
        return displaced(self._anchor, shift, turn, self._axes)

    def _pose(self) -> Pose:
        return self._tracker.pose


class TorsoClutch(Clutch):
    """A clutch that follows the operator's waist, so that a bow does not shift the torso."""

    def _pose(self) -> Pose:
        pose, up = self._tracker.pose, self._tracker.turn[:, 2]
        return Pose(pose.rotation, pose.translation - CHEST_ABOVE_WAIST * up)


class FootClutch(Clutch):
    """A clutch that keeps the sole level, measures height from the floor, and ignores jitter."""

    def __init__(self, tracker: PoseTracker, anchor: Pose, axes: Floats) -> None:
        super().__init__(tracker, anchor, axes)
        self._placed, self._lifted_at = _level(anchor, 0.0), math.inf
        self._last_up = -math.inf
        self._hovers = bool(anchor.translation[2] > LANDED)

    def target(self, now: float) -> Pose | None:
        assert self._tracker.upright is not None
        pose = super().target(now)
        height = self._tracker.pose.translation[2] - self._tracker.upright.translation[2]
        self._last_up = now if height >= LANDED else self._last_up
        if height > LIFTED:
            self._lifted_at = min(self._lifted_at, now)
        elif height < LANDED:
            self._lifted_at = math.inf
        if self._lifted_at < math.inf:
            self._hovers |= now - self._lifted_at > HOVER_AFTER
            return _level(pose, max(height, LIFTED)) if self._hovers else None
        distance, angle = pose_distance(on_floor := _level(pose, 0.0), self._placed)
        moved = self._hovers or distance > MOVED[0] or angle > MOVED[1]
        if moved and now - self._last_up > LANDING_TIME:
            self._placed, self._hovers = on_floor, False
            return on_floor
        return None


def _level(pose: Pose, height: float) -> Pose:
    return Pose(yaw_rotation(matrix_yaw(pose.rotation)), np.array([*pose.translation[:2], height]))
