"""Teleoperation: maps trackers and dragged handles to the robot's targets, through clutches."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import pinocchio

from atlas_captain.teleop.poses import Pose, displaced, pose_of
from atlas_captain.teleop.target_sender import TargetSender
from atlas_captain.teleop.trackers import Clutch, FootClutch, TorsoClutch, Trackers
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.speed_limit import DEFAULT, HandSpeedLimit
from atlas_core.msgs.topics import CHEST, FEET, HEAD, TORSO
from atlas_core.msgs.types import Reply
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, wrap, yaw_rotation

TOPIC_ROOM = "topic "  # followed by its frame
WORK_PITCH, LEVEL = 0.68, 0.1  # rad down: to see the hands at a bench, and too little for that
CLUTCHES: dict[str, type[Clutch]] = {CHEST: TorsoClutch, **dict.fromkeys(FEET, FootClutch)}


class Teleoperator:
    """Moves the robot's parts as the operator's trackers move, while their clutches are engaged.

    It sends nothing until somebody engages it, and after a tracking problem until they do so again.
    """

    def __init__(self, robot: Robot, bus: Bus) -> None:
        self._robot, self._bus, self.trackers = robot, bus, Trackers()
        self._readers = {name: bus.reader(topic) for name, topic in topics.TRACKERS.items()}
        self.speed_limit = HandSpeedLimit(bus, sends=True)
        self._has_raised_limit = False
        self._clutches: dict[str, Clutch] = {}
        self._drags: dict[str, tuple[Pose, float]] = {}  # where each began, and the robot's yaw
        self._behavior: Behavior | None = None
        self._looks = False  # the head follows, from the first clutch until a hold
        self._yaw = self.now = 0.0  # from the operator's calibrated facing to the targets' frame
        self.held = ""  # why the robot was held still, until a clutch is in again
        self.cut_off: set[str] = set()  # handles that were held up in mid-drag, until let go
        self._squeezed: dict[str, float] = {}  # by hand, the share that it was last closed by
        self._is_aimed = False  # the head, since the behavior began
        actions = {
            topics.CALIBRATE: self.calibrate,
            topics.ENGAGE: self.engage_topics,
            topics.RELEASE: self.let_go,
        }
        for service, action in actions.items():
            bus.service(service, partial(_answer, action))

    @cached_property
    def command(self) -> TargetSender:
        """The sender of targets, made at first need since it subscribes to every joint state."""
        return TargetSender(self._robot, self._bus)

    @property
    def engaged(self) -> list[str]:
        return [*self._clutches, *([HEAD] * self._looks)]

    @property
    def parts(self) -> list[str]:
        """The parts that take targets now."""
        return self.command.parts if self._behavior else []

    def follow(self, behavior: Behavior | None) -> None:
        """Call when the running behavior changes. The controller has then dropped its targets."""
        if self.engaged:
            self.held = "the behavior changed"
        self.cut_off.update(self._drags)
        self._clutches, self._drags, self._looks = {}, {}, False
        self._squeezed, self._is_aimed = {}, False
        if self._behavior:
            self.speed_limit.fall_back()
            self._has_raised_limit = False
        self._behavior = behavior if behavior and behavior.whole_body_groups else None
        if self._behavior or "command" in vars(self):
            self.command.start_over(walking=bool(behavior and behavior.policy_groups))

    def calibrate(self) -> str:
        self.let_go()
        return f"calibrated {', '.join(self.trackers.calibrate(self.now))}"

    def engage(self, names: Iterable[str]) -> str:
        """Engage the named trackers whose parts the behavior places. The head comes with any."""
        parts, trackers, names = self._parts_or_refusal(), self.trackers, list(names)
        if problem := trackers.problem(self.engaged, self.now):
            self.hold(problem)
        ready = trackers.ready(self.now)
        names = [name for name in names if name == HEAD or _part_of(name) in parts]
        if not names:
            raise AtlasError("no tracker is live whose part this behavior places")
        if lacking := [name for name in names if name not in ready]:
            live = lacking[0] in trackers.live(self.now)
            raise AtlasError("calibrate first" if live else f"the {lacking[0]} tracker is lost")
        if not self._clutches:
            self._yaw = self.command.ahead() - trackers.yaw_change(self.now, FEET, (CHEST,))
        for name in set(names) - {HEAD, *self._clutches}:
            axes, anchor = yaw_rotation(self._yaw - trackers[name].facing), self._anchor(name)
            self._clutches[name] = CLUTCHES.get(name, Clutch)(trackers[name], anchor, axes)
        self._looks, self.held = HEAD in ready, ""
        return f"following {', '.join(sorted(self.engaged))}"

    def engage_topics(self) -> str:
        live = self.trackers.live(self.now)
        return self.engage(n for n in live if self.trackers[n].room.startswith(TOPIC_ROOM))

    def release(self, names: Iterable[str]) -> None:
        """Release these trackers' clutches. Their parts go on to their last targets."""
        for name in names:
            self._clutches.pop(name, None)

    def let_go(self) -> str:
        self._clutches, self._looks = {}, False
        return "following nothing"

    def hand_over(self) -> None:
        """Let go, since the LBM or a mission will move the parts and the fingers from now on."""
        self.let_go()
        self._squeezed = {}
        self.restore_speed_limit()

    def limit_speed(self, limit: float) -> None:
        """Set the hands' speed limit (m/s)."""
        self._parts_or_refusal()
        self.speed_limit.send(limit)
        self._has_raised_limit = self.speed_limit.is_raised

    def restore_speed_limit(self) -> None:
        """Take back a limit that the operator raised, which whoever comes next does not expect."""
        if self._has_raised_limit and self.speed_limit.is_raised:
            self.speed_limit.send(DEFAULT)
        self._has_raised_limit = False

    def hold(self, why: str) -> None:
        """Release everything and stop the robot's parts where they are, for the reason `why`."""
        if self.engaged or self._drags:
            self.let_go()
            self.cut_off.update(self._drags)
            self._drags, self.held = {}, why
            with suppress(AtlasError):  # without a state, the controller is damping anyway
                self.command.freeze()

    def drag(self, part: str, shift: Sequence[float], turn: Sequence[float], *, done: bool) -> None:
        """Move a part as its handle has moved since it was grabbed, along `heading`'s axes."""
        if part in self.cut_off:
            if done:
                self.cut_off.remove(part)
            return
        if part not in (parts := self._parts_or_refusal()):
            raise AtlasError(unknown("part", part, parts))
        if part in map(_part_of, self._clutches):
            raise AtlasError(f"{part} follows its tracker")
        if part not in self._drags:
            self._drags[part], self.held = (self.command.anchor(part), self.command.ahead()), ""
        anchor, yaw = self._drags.pop(part) if done else self._drags[part]
        if done or part not in FEET:  # a foot takes one step, to where it is let go
            rotation, axes = pinocchio.exp3(np.array(turn)), yaw_rotation(yaw)
            self.command.place(part, displaced(anchor, np.array(shift), rotation, axes))

    def squeeze(self, hand: str, share: float) -> None:
        self._parts_or_refusal()
        self.command.squeeze(hand, share)
        self._squeezed[hand] = share

    def grip(self, hand: str) -> float:
        """The share by which a hand was told to close, or else by which it is closed."""
        if self._behavior and hand not in self._squeezed:
            with suppress(AtlasError):
                return self.command.closure(hand)
        return self._squeezed.get(hand, 0.0)

    def look(self, yaw: float, pitch: float) -> None:
        self._parts_or_refusal()
        self.command.look(yaw, pitch)
        self._is_aimed = True

    def look_at_work(self) -> None:
        """Tilt a level head down to where the hands work, unless somebody has aimed it."""
        if self._behavior and not self._is_aimed and self.head()[1] < LEVEL:
            self.look(0.0, WORK_PITCH)

    def head(self) -> tuple[float, float]:
        """The head's measured yaw and pitch, as `look` takes them."""
        with suppress(AtlasError):
            if self._behavior:
                return self.command.gaze()
        return 0.0, 0.0

    def gaze(self) -> tuple[float, float] | None:
        """The yaw and pitch in the head tracker's room at which the robot is looking."""
        with suppress(AtlasError):
            if self._looks:
                yaw, pitch = self.command.gaze()
                return yaw + self._straight_ahead(), pitch
        return None

    def listen(self, now: float) -> None:
        """Read the trackers' topics. `now` is monotonic."""
        self.now = now
        self.speed_limit.listen()
        for name, read in self._readers.items():
            if heard := read():
                pose = pose_of([*heard.position, *heard.orientation])
                self.trackers.hear(name, TOPIC_ROOM + heard.frame, pose, now)

    def step(self) -> None:
        if problem := self.trackers.problem(self.engaged, self.now):
            self.hold(problem)
        for name, clutch in self._clutches.items():
            if (target := clutch.target(self.now)) is not None:
                self.command.place(_part_of(name), target)
        if self._looks:
            rotation = self.trackers[HEAD].pose.rotation
            pitch = -math.asin(min(max(rotation[2, 0], -1), 1))
            self.look(wrap(matrix_yaw(rotation) - self._straight_ahead()), pitch)
        if self._behavior:
            with suppress(AtlasError):
                self.command.step(self.now, self.speed_limit.value)

    def _anchor(self, name: str) -> Pose:
        self._drags.pop(_part_of(name), None)
        return self.command.anchor(_part_of(name))

    def _straight_ahead(self) -> float:
        return self.trackers[HEAD].facing + self.trackers.yaw_change(self.now, (CHEST,), FEET)

    def _parts_or_refusal(self) -> list[str]:
        if not self.parts:
            raise AtlasError("no behavior that follows targets is running; start whole_body")
        return self.parts


def _part_of(tracker: str) -> str:
    return TORSO if tracker == CHEST else tracker


def _answer(action: Callable[[], str]) -> Reply:
    try:
        return Reply(True, action())
    except AtlasError as error:
        return Reply(False, str(error))
