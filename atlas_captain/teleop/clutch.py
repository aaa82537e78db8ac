"""While a clutch is in, a part of the robot moves as its tracker does, from where both were."""

import math

import numpy as np

from atlas_captain.teleop.poses import Pose, about_z, apart, displaced
from atlas_captain.teleop.trackers import Tracker
from atlas_core.arrays import Floats
from atlas_core.rotations import matrix_yaw

CHEST_ABOVE_WAIST = 0.35  # m
LIFTED, LANDED = 0.05, 0.025  # m above the floor; between them a foot stays what it was
HOVER_AFTER = 0.6  # s in the air, from which it is no step but a stance on the other foot
LANDING_TIME = 0.12  # s near the floor, after which a foot has come to rest
MOVED = 0.04, 0.15  # m and rad that a foot must go for the robot's to follow


class Clutch:
    """`axes` are those of the tracker's room, in the frame of the targets."""

    def __init__(self, tracker: Tracker, anchor: Pose, axes: Floats) -> None:
        self._tracker, self._anchor, self._axes = tracker, anchor, axes
        self._origin = self._pose()

    def target(self, now: float) -> Pose | None:
        pose, origin = self._pose(), self._origin
        shift, turn = pose.translation - origin.translation, pose.rotation @ origin.rotation.T
        return displaced(self._anchor, shift, turn, self._axes)

    def _pose(self) -> Pose:
        return self._tracker.pose


class TorsoClutch(Clutch):
    """The robot's torso is placed by its waist, which a bow of the chest leaves where it is."""

    def _pose(self) -> Pose:
        pose, up = self._tracker.pose, self._tracker.turn[:, 2]
        return Pose(pose.rotation, pose.translation - CHEST_ABOVE_WAIST * up)


class FootClutch(Clutch):
    """The sole stays level, its height counts from the floor, and jitter takes no steps."""

    def __init__(self, tracker: Tracker, anchor: Pose, axes: Floats) -> None:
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
        distance, angle = apart(on_floor := _level(pose, 0.0), self._placed)
        moved = self._hovers or distance > MOVED[0] or angle > MOVED[1]
        if moved and now - self._last_up > LANDING_TIME:
            self._placed, self._hovers = on_floor, False
            return on_floor
        return None


def _level(pose: Pose, height: float) -> Pose:
    return Pose(about_z(matrix_yaw(pose.rotation)), np.array([*pose.translation[:2], height]))
