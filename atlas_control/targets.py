"""Pose targets from the bus: checked, and filtered into smooth references for the QP."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pinocchio

from atlas_control.reference_filter import ReferenceFilter, TargetStream
from atlas_control.whole_body.frames import Pose
from atlas_control.whole_body.tasks import Goals, feed_forward
from atlas_core.arrays import Floats
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.speed_limit import DEFAULT
from atlas_core.msgs.topics import FEET, HANDS, POSE_TARGETS
from atlas_core.msgs.types import HEADING, ODOM, PoseTarget

REPEAT_TIME = 1.5  # s within which the same foot target again means the same place


class Targets:
    """Holds the latest pose target of each hand, foot and the torso, and makes goals of them.

    A target stands until the next one, so a stream that stops leaves its part where it was sent. On
    a robot that walks, references are kept in `heading`, and so come along. Otherwise they are kept
    in `odom`, and a target in `heading` is placed there when it arrives.
    """

    def __init__(self, bus: Bus) -> None:
        self._readers = {part: bus.reader(topic) for part, topic in POSE_TARGETS.items()}
        self.problems: dict[str, str] = {}  # by part: why its last target was ignored
        self._frame = ODOM  # of the references
        self._streams: dict[str, TargetStream] = {}
        self._filters: dict[str, ReferenceFilter] = {}
        self._references: dict[str, Pose] = {}
        self._last_step: dict[str, tuple[float, str, Pose]] = {}

    def forget(self) -> None:
        for table in (self._streams, self._filters, self._references, self._last_step):
            table.clear()

    def discard_unread(self, why: str = "") -> None:
        """Drop the targets that are waiting, so that none acts long after it was sent."""
        unread = [part for part, read in self._readers.items() if read()]
        self.problems = dict.fromkeys(unread, why) if why else {}

    def keep_in(self, frame: str, heading: Pose) -> None:
        """Change the references' frame. The hands stay in place, and other targets are dropped."""
        change = heading.inverse() if frame == HEADING else heading
        hands = {part: pose for part, pose in self._references.items() if part in HANDS}
        if frame != self._frame:
            hands = {part: change * pose for part, pose in hands.items()}
        self.forget()
        self._frame = frame
        for part, pose in hands.items():
            self._streams[part] = TargetStream(-math.inf, frame, pose)
            self._filters[part] = ReferenceFilter(pose)

    def listen(self, time: float, parts: Collection[str], heading: Pose) -> None:
        """Take the new targets of `parts`, and note why any other was ignored."""
        for part, read in self._readers.items():
            if (target := read()) is None:
                continue
            if part not in parts:
                self.problems[part] = f"here, only these take targets: {', '.join(parts)}"
            elif flaw := target.flaw():
                self.problems[part] = flaw
            else:
                self._take(time, part, target.frame, _pose_of(target), heading)
                self.problems.pop(part, None)

    def goals(
        self,
        time: float,
        elapsed: float,
        measured: Mapping[str, Pose],
        heading: Pose,
        speed_limit: float,
    ) -> Goals:
        """Advance the references. `speed_limit` (m/s) is for the hands alone."""
        poses, twists, accelerations, targets = {}, {}, {}, {}
        walking = self._frame == HEADING
        for part, stream in self._streams.items():
            if part in FEET:
                poses[part] = stream.pose
                continue
            now = heading.actInv(measured[part]) if walking else measured[part]
            if part not in self._filters:
                self._filters[part] = ReferenceFilter(now)
            smoother, limit = self._filters[part], speed_limit if part in HANDS else DEFAULT
            before, share = smoother.twist, feed_forward(limit)
            goal, twist = stream.extrapolated(time, share)
            if stream.frame != self._frame:
                goal = heading.actInv(goal)
                twist = None if twist is None else _rotated(heading.rotation.T, twist)
            poses[part] = self._references[part] = smoother.step(elapsed, goal, now, limit, twist)
            twists[part] = smoother.twist
            if share:
                change = (smoother.twist - before) * (share / elapsed)
                accelerations[part] = _rotated(heading.rotation, change) if walking else change
            if part in HANDS:
                targets[part] = heading * goal if walking else goal
            if walking:
                poses[part] = heading * poses[part]
                twists[part] = _rotated(heading.rotation, smoother.twist)
        return Goals(poses, twists, targets=targets, accelerations=accelerations)

    def _take(self, time: float, part: str, frame: str, pose: Pose, heading: Pose) -> None:
        if part in FEET:  # or a repeated "0.3 m ahead" would run away, as the base follows
            heard, *before = self._last_step.get(part, (-math.inf, None, None))
            self._last_step[part] = time, frame, pose
            if time - heard < REPEAT_TIME and before == [frame, pose]:
                return
        if frame == HEADING and self._frame == ODOM:
            frame, pose = ODOM, heading * pose
        if (stream := self._streams.get(part)) and stream.frame == frame:
            stream.hear(time, pose)
        else:
            self._streams[part] = TargetStream(time, frame, pose)


def _rotated(rotation: Floats, twist: Floats) -> Floats:
    return twist.reshape(2, 3).dot(rotation.T).ravel()


def _pose_of(target: PoseTarget) -> Pose:
    norm = math.hypot(*target.orientation)
    rotation = pinocchio.Quaternion(*(target.orientation / norm).tolist()).matrix()
    return pinocchio.SE3(rotation, np.asarray(target.position, dtype=float))
