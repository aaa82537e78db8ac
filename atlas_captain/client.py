"""Operates a running stack over ROS."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from atlas_core import topics
from atlas_core.bus import unread
from atlas_core.errors import AtlasError, unknown
from atlas_core.messages import HEADING, JointValues, PoseTarget, Status
from atlas_core.ros import RosBus

TIMEOUT = 10.0  # s for discovery and an answer
DIAGNOSTICS_TIME = 1.2  # s in which every live node reports at least twice
DISCOVERY_TIME = 7.0  # s for a missing node: DDS repeats a lost announcement every 3 s
ALWAYS_UP, PLANTS = {"controller", topics.POLICY, topics.STANDBY}, {"sim", "hardware"}
POLL_PERIOD = 0.01  # s
MATCH_TIME = 0.3  # s for a new publisher and its readers to learn of each other

T = TypeVar("T")


class Client:
    def __init__(self, bus: RosBus, timeout: float = TIMEOUT) -> None:
        self.bus, self._timeout = bus, timeout
        self._catalogues = bus.reader(topics.BEHAVIORS)
        self._outcomes = bus.reader(topics.BEHAVIOR_STATUS)
        self._diagnostics = bus.reader(topics.DIAGNOSTICS)
        self._catalogue: Status | None = None
        self._outcome: Status | None = None
        self._send_velocity: Callable[..., None] | None = None
        self._senders: dict[str, Callable[[Any], None]] = {}
        self._grasps: Callable[[], JointValues | None] | None = None
        self._grasp: dict[str, float] = {}
        self._started, self._run = "", 0  # the behavior, and its earliest possible run

    def behaviors(self) -> dict[str, str]:
        """The behaviors on offer, with their descriptions."""
        self._catalogue = self._await(lambda: self._catalogues() or self._catalogue)
        return dict(self._catalogue.values)

    def plant(self) -> dict[str, float]:
        """The low-level parameters that the controller was started with."""
        return json.loads(self._await(self.bus.reader(topics.PLANT)))

    def start(self, behavior: str) -> str:
        if behavior not in (known := self.behaviors()):
            raise AtlasError(unknown("behavior", behavior, known))
        before = self.behavior_status()
        answer = self.call(topics.start_service(behavior))
        going_on = before.name == behavior and before.values["state"] == "running"
        self._started, self._run = behavior, int(before.values["run"]) + (not going_on)
        return answer

    def wait(self) -> Status:
        """Block until the behavior that was last started has succeeded or failed."""
        heard = time.monotonic()
        while time.monotonic() - heard < self._timeout:
            for outcome in unread(self._outcomes):
                self._outcome, values = outcome, outcome.values
                ours = outcome.name == self._started and int(values["run"]) >= self._run
                if ours and values["state"] != "running":
                    return outcome
                if int(values["run"]) == 0:
                    raise AtlasError("the controller restarted, and resumes nothing")
            if "controller" in self._reports():
                heard = time.monotonic()
            time.sleep(POLL_PERIOD)
        raise AtlasError("the controller has gone silent")

    def call(self, service: str) -> str:
        """The answer of a Trigger service. A refusal is raised, with its reason."""
        if (reply := self.bus.call(service, self._timeout)) is None:
            raise self._no_stack()
        if not reply.success:
            raise AtlasError(reply.message)
        return reply.message

    def drive(self, velocity: Sequence[float]) -> None:
        """Forward, sideways and turn. It must be repeated, or the robot stands."""
        self._send_velocity = self._send_velocity or self.bus.publisher(topics.VELOCITY_COMMAND)
        self._send_velocity(np.array(velocity))

    def place(
        self,
        part: str,
        position: Sequence[float],
        orientation: Sequence[float] = (1.0, 0.0, 0.0, 0.0),
        frame: str = HEADING,
    ) -> None:
        """A target for a hand, a foot or the torso. `orientation` is a quaternion, wxyz."""
        if part not in topics.POSE_TARGETS:
            raise AtlasError(unknown("part", part, topics.POSE_TARGETS))
        if (len(position), len(orientation)) != (3, 4):
            raise AtlasError("a position has 3 numbers, and an orientation has 4")
        pose = np.array(position, dtype=float), np.array(orientation, dtype=float)
        self._send_target(topics.POSE_TARGETS[part], PoseTarget(0.0, frame, *pose))

    def aim(self, angles: Mapping[str, float]) -> None:
        """Targets for joints that nothing else drives, such as those of neck and grippers."""
        values = np.array(list(angles.values()), dtype=float)
        self._send_target(topics.JOINT_TARGETS, JointValues(0.0, tuple(angles), values))

    def limit_grip(self, force: float) -> None:
        """In newtons at each fingertip."""
        self._send_target(topics.GRIP_FORCE, float(force))

    def grasp(self) -> dict[str, float]:
        """The force (N) with which each hand was last heard to hold something, or 0."""
        self._grasps = self._grasps or self.bus.reader(topics.GRASP)
        if heard := self._grasps():
            self._grasp = dict(zip(heard.names, heard.values.tolist(), strict=True))
        return self._grasp

    def behavior_status(self) -> Status:
        def newest() -> Status | None:
            return [self._outcome, *unread(self._outcomes)][-1]

        self._outcome = self._await(newest)
        return self._outcome

    def nodes(self) -> dict[str, Status]:
        """What each live node says of itself now."""
        self._reports()  # these may be old
        found, first = self._await(lambda: self._reports() or None), time.monotonic()
        while (waited := time.monotonic() - first) < DISCOVERY_TIME:
            whole = found.keys() >= ALWAYS_UP and found.keys() & PLANTS
            if whole and waited > DIAGNOSTICS_TIME:
                break
            time.sleep(POLL_PERIOD)
            found |= self._reports()
        return found

    def _send_target(self, topic: topics.Topic[T], target: T) -> None:
        """A target may be sent only once, so the first waits until it will be heard."""
        if not self._senders:
            self.behaviors()
            command: list[topics.Topic[Any]] = [topics.JOINT_TARGETS, topics.GRIP_FORCE]
            command += topics.POSE_TARGETS.values()
            self._senders = {each.name: self.bus.publisher(each) for each in command}
            time.sleep(MATCH_TIME)
        self._senders[topic.name](target)

    def _reports(self) -> dict[str, Status]:
        namespace = self.bus.node.get_namespace()
        batches = unread(self._diagnostics)
        return {s.name: s for _, statuses in batches for s in statuses if s.stack == namespace}

    def _await(self, look: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + self._timeout
        while (found := look()) is None:
            if time.monotonic() > deadline:
                raise self._no_stack()
            time.sleep(POLL_PERIOD)
        return found

    def _no_stack(self) -> AtlasError:
        return AtlasError(
            f"no controller answered within {self._timeout:g} s in the namespace "
            f"'{self.bus.node.get_namespace()}'; is `atlas up` running, with this ROS_DOMAIN_ID?"
        )
