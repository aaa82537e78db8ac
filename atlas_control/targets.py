"""The task-space command: read from the bus, checked, and turned into goals that move smoothly."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pinocchio

from atlas_control.follower import Follower
from atlas_control.whole_body.goals import Goals, Pose
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.topics import FEET, HANDS, POSE_TARGETS
from atlas_core.msgs.types import HEADING, ODOM, PoseTarget

REPEAT_TIME = 1.5  # s within which the same foot target again means the same place


class Targets:
    """A target stands until the next one, so a stream that stops leaves its part where it was sent.

    On a robot that walks, references are kept in `heading`, and so come along. Otherwise they
    are kept in `odom`, and a target in `heading` is placed there when it arrives.
    """

    def __init__(self, bus: Bus) -> None:
        self._readers = {part: bus.reader(topic) for part, topic in POSE_TARGETS.items()}
        self.problems: dict[str, str] = {}  # by part: why its last target was ignored
        self._frame = ODOM  # of the references
        self._goals: dict[str, tuple[str, Pose]] = {}
        self._followers: dict[str, Follower] = {}
        self._references: dict[str, Pose] = {}
        self._last_step: dict[str, tuple[float, str, Pose]] = {}

    def forget(self) -> None:
        for table in (self._goals, self._followers, self._references, self._last_step):
            table.clear()

    def discard_unread(self, why: str = "") -> None:
        """So that no target acts long after it was sent."""
        unread = [part for part, read in self._readers.items() if read()]
        self.problems = dict.fromkeys(unread, why) if why else {}

    def keep_in(self, frame: str, heading: Pose) -> None:
        """The hands stay where they are, with whatever they hold. Other targets are dropped."""
        change = heading.inverse() if frame == HEADING else heading
        hands = {part: pose for part, pose in self._references.items() if part in HANDS}
        hands = {
            part: pose if frame == self._frame else change * pose for part, pose in hands.items()
        }
        self.forget()
        self._frame = frame
        for part, pose in hands.items():
            self._goals[part], self._followers[part] = (frame, pose), Follower(pose)

    def listen(self, time: float, parts: Collection[str], heading: Pose) -> None:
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

    def goals(self, elapsed: float, measured: Mapping[str, Pose], heading: Pose) -> Goals:
        poses, twists, aims, walking = {}, {}, {}, self._frame == HEADING
        for part, (frame, goal) in self._goals.items():
            if part in FEET:
                poses[part] = goal
                continue
            now = heading.actInv(measured[part]) if walking else measured[part]
            if part not in self._followers:
                self._followers[part] = Follower(now)
            follower = self._followers[part]
            goal = goal if frame == self._frame else heading.actInv(goal)
            poses[part] = self._references[part] = follower.step(elapsed, goal, now)
            twists[part] = follower.twist
            if part in HANDS:
                aims[part] = heading * goal if walking else goal
            if walking:
                poses[part] = heading * poses[part]
                twists[part] = follower.twist.reshape(2, 3).dot(heading.rotation.T).ravel()
        return Goals(poses, twists, aims=aims)

    def _take(self, time: float, part: str, frame: str, pose: Pose, heading: Pose) -> None:
        if part in FEET:  # or a repeated "0.3 m ahead" would run away, as the base follows
            heard, *before = self._last_step.get(part, (-math.inf, None, None))
            self._last_step[part] = time, frame, pose
            if time - heard < REPEAT_TIME and before == [frame, pose]:
                return
        if frame == HEADING and self._frame == ODOM:
            frame, pose = ODOM, heading * pose
        self._goals[part] = frame, pose


def _pose_of(target: PoseTarget) -> Pose:
    norm = math.hypot(*target.orientation)
    rotation = pinocchio.Quaternion(*(target.orientation / norm).tolist()).matrix()
    return pinocchio.SE3(rotation, np.asarray(target.position, dtype=float))
