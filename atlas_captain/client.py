"""Operates a running stack, over ROS or in lockstep."""

import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from atlas_captain.approach import Approach, pickup_of
from atlas_captain.global_planner import GlobalPlanner
from atlas_captain.link import Clock, ScopedBus, StackLink
from atlas_captain.navigation import (
    CARRYING_TOLERANCE,
    STAND,
    TOLERANCE,
    Navigator,
    Pose2D,
    climber_for,
    follows_cmd_vel,
    gaits,
)
from atlas_captain.playback import MotionSource, RehearsedMotion, Rehearser, perform, tracker_in
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import parse
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.speed_limit import checked_speed_limit
from atlas_core.msgs.types import HEADING, ODOM, EndedBy, JointValues, Odometry, PoseTarget, Status
from atlas_core.rotations import wrap
from atlas_core.timing import Every

TIMEOUT = 10.0  # s for discovery and an answer
DIAGNOSTICS_TIME = 1.2  # s in which every live node reports at least twice
DISCOVERY_TIME = 7.0  # s for a missing node: DDS repeats a lost announcement within 3 s
ALWAYS_UP, PLANTS = {"controller", topics.POLICY, topics.STANDBY}, {"sim", "hardware"}
POLL_PERIOD = 0.01  # s
UNDER_WAY = ("starting", "running", "holding")  # states of a prompt
REPEAT_TIME = 2.0  # s after which a prompt that was not heard is sent again
MATCH_TIME = 0.3  # s for a new publisher to be matched by a process that already knows ours
TASK_TIMEOUT = 120.0  # s for a go_to, an approach, a prompt, or a behavior beyond its own duration
RETURN_PERIOD = 2.0  # s between tries to change back to the gait from before the stairs
HOMING_TIME, AT_HOME = 10.0, 0.15  # s and rad
BY_A_PERSON = (EndedBy.STOP, EndedBy.START, EndedBy.ESTOP, EndedBy.SCENE_RESET, EndedBy.LINK)

T = TypeVar("T")


class Interrupted(AtlasError):
    """Somebody else stopped the robot, or gave it another behavior."""


class Client:
    """The Python API of a running stack: it starts behaviors, and sends commands and targets.

    A refusal or a failure is raised as an `AtlasError`. Its methods count plant time.
    """

    def __init__(self, bus: StackLink, timeout: float = TIMEOUT, clock: Clock = time) -> None:
        self.bus, self._timeout, self._clock = bus, timeout, clock
        self._readers: dict[str, Callable[[], Any]] = {}  # by topic
        self._heard: dict[str, Any] = {}  # the newest message, by topic
        self._reader(topics.BEHAVIORS)  # so that its discovery begins
        self._outcomes = bus.reader(topics.BEHAVIOR_STATUS)
        self._diagnostics = bus.reader(topics.DIAGNOSTICS)
        self._records: dict[str, Behavior] = {}
        self._outcome: Status | None = None
        self._senders: dict[str, Callable[[Any], None]] = {}
        self._own_stops = 0
        self._prompted: Status | None = None  # the LBM's answer to our last prompt
        self._started, self._run = "", 0  # the behavior, and its earliest possible run
        self._ended: Status | None = None  # its outcome, until somebody has asked for it
        self._replaced = 0, ""  # the run of a gait that climbs, and the gait that it stands in for
        self.rehearser: Rehearser | None = None
        self.rehearsed: dict[tuple[MotionSource, int], RehearsedMotion] = {}

    def behaviors(self) -> dict[str, str]:
        """The behaviors on offer, with their descriptions."""
        return dict(self._latched(topics.BEHAVIORS).values)

    def records(self) -> dict[str, Behavior]:
        """The record of each behavior on offer, by name."""
        if not self._records:
            texts = self._latched(topics.BEHAVIOR_RECORDS).values
            self._records = {name: Behavior.model_validate_json(texts[name]) for name in texts}
        return self._records

    def running(self) -> str | None:
        """The behavior that runs now, whoever started it."""
        status = self.behavior_status()
        return status.name if status.values["state"] == "running" else None

    def plant(self) -> dict[str, float]:
        """The low-level parameters that the controller was started with."""
        return json.loads(self._latched(topics.PLANT))

    def robot_file(self) -> str:
        """The path of the robot file, on the controller's computer."""
        return self._latched(topics.ROBOT_FILE)

    def stack_files(self) -> dict[str, Any]:
        """The options that name the stack's robot and policies, on the controller's computer."""
        return json.loads(self._latched(topics.STACK_FILES))

    def start(self, behavior: str) -> str:
        """Start a behavior without waiting for its end, and return the controller's answer."""
        if behavior not in (known := self.behaviors()):
            raise AtlasError(unknown("behavior", behavior, known))
        self._started, self._ended = "", None
        before = self.behavior_status()
        answer = self.call(topics.start_service(behavior))
        going_on = before.name == behavior and before.values["state"] == "running"
        self._started, self._run = behavior, int(before.values["run"]) + (not going_on)
        return answer

    def do(self, behavior: str, timeout: float | None = None) -> None:
        """Start a behavior that has an end, and wait until it has succeeded."""
        self.start(behavior)
        self._raise_unless_succeeded(self.wait(timeout))

    def rehearse(self, file: str | Path, **keys: Any) -> RehearsedMotion:
        """Retarget a motion and try it in simulation, once for each version of its file."""
        source = parse(MotionSource, {"file": file, **keys}, "play")
        tracker_in(self.records())
        key = source, source.file.stat().st_mtime_ns if os.path.exists(source.file) else 0
        if key not in self.rehearsed:
            assert self.rehearser, "`connect`, `simulate` and the console each provide one"
            self.rehearsed[key] = self.rehearser(source, self)
        return self.rehearsed[key]

    def play(self, file: str | Path, **keys: Any) -> None:
        """Rehearse a motion, and have the general tracker perform it, from a gait and back."""
        halts, rehearsed = self.halts_by_others(), self.rehearse(file, **keys)
        if self.halts_by_others() > halts:
            raise Interrupted("somebody stopped the robot during the rehearsal")
        perform(self, rehearsed)

    def stop(self) -> str:
        """Stop whatever behavior runs, and return the controller's answer."""
        self._started, self._ended = "", None
        answer = self.call(topics.STOP)
        self._own_stops += 1
        return answer

    def halts_by_others(self) -> int:
        """How often anybody else has asked for a stop or an e-stop."""
        return round(self._latched(topics.HALTS)) - self._own_stops

    def wait(self, timeout: float | None = None) -> Status:
        """Block until the behavior that was last started has succeeded or failed."""
        if not (self._started or self._ended):
            raise AtlasError("nothing that this client started is left to wait for")
        if timeout is None:
            record = self.records().get(self._started)
            timeout = TASK_TIMEOUT + ((record.duration or 0.0) if record else 0.0)
        heard, end, read = self._clock.monotonic(), math.inf, self._reader(topics.ODOMETRY)
        read()  # it may be old
        while self._clock.monotonic() - heard < self._timeout:
            if outcome := self._ending():
                if outcome.values["state"] != "stopping":
                    return outcome
                self._started = outcome.name  # its outcome is still to come
            # Odometry is not awaited: it stops with the robot's states, and the outcome says why.
            if (pose := read()) and pose.stamp > (end := min(end, pose.stamp + timeout)):
                raise AtlasError(f"{self._started} did not end within {timeout:g} s")
            if "controller" in self._reports():
                heard = self._clock.monotonic()
            self._clock.sleep(POLL_PERIOD)
        raise AtlasError("the controller has gone silent")

    def prompt(self, text: str, speed: float = 1.0) -> Status:
        """Give the LBM a task, and start the behavior that it needs. Returns once it has begun."""
        needs = self.prompted_behavior()
        if was_running := self.running() == needs:
            self.start(needs)  # so that its failure is ours from now on
        # The LBM is asked first, so that a refused prompt or a "stop" starts no behavior.
        answer = self._give_prompt(text, speed).values
        if answer["task"] and (answer["needs"] != needs or not was_running):
            self.start(answer["needs"])
            self._give_prompt(text, speed)
        assert self._prompted
        return self._unless_failed(self._prompted)

    def _give_prompt(self, text: str, speed: float) -> Status:
        before, due = self._prompt_status(), -math.inf

        def answer() -> Status | None:
            nonlocal due
            status = self._prompt_status()
            is_new = status.values["run"] != before.values["run"]
            if not is_new and self._clock.monotonic() >= due:
                self._send_target(topics.PROMPT_SPEED, float(speed))
                self._clock.sleep(2 / topics.FRAME_RATE)  # so that the LBM has heard of both
                self._send_target(topics.PROMPT, text)
                due = self._clock.monotonic() + REPEAT_TIME
            return status if is_new and status.values["state"] != "starting" else None

        self._prompted = self._await(answer)
        return self._prompted

    def wait_for_prompt(self, timeout: float | None = None) -> Status:
        """Block until the LBM says that it has finished, and raise if it says that it failed."""
        if self._prompted is None:
            raise AtlasError("this client has given no prompt")
        timeout = TASK_TIMEOUT if timeout is None else timeout
        end = self.odometry().stamp + timeout
        while (status := self._prompt_status()).values["state"] in UNDER_WAY:
            if self.odometry().stamp > end:
                raise AtlasError(f"the LBM did not finish within {timeout:g} s")
            self.sleep(1 / topics.FRAME_RATE)
        if status.values["run"] != self._prompted.values["run"]:
            raise Interrupted("another prompt took its place")
        return self._unless_failed(status)

    def prompted_behavior(self) -> str:
        """The behavior that the last prompt needed. It raises if no LBM is loaded."""
        return self._prompt_status().values["needs"]

    def sleep(self, seconds: float) -> None:
        """Let time pass. It raises if the behavior fails meanwhile."""
        for _ in self.watch(seconds):
            pass

    def pose(self) -> Pose2D:
        """Where the robot believes that it is, in `odom`."""
        return Pose2D.of(self.odometry())

    def odometry(self) -> Odometry:
        """The next estimate of the base."""
        read = self._reader(topics.ODOMETRY)
        read()  # it may be old
        return self._await(read)

    def go_to(
        self,
        x: float,
        y: float,
        yaw: float,
        frame: str = ODOM,
        timeout: float = TASK_TIMEOUT,
        tolerance: float | None = None,
        yaw_tolerance: float | None = None,
    ) -> Pose2D:
        """Go to a pose (m, rad), round what the map shows, and stand within the tolerances."""
        if frame not in (ODOM, HEADING):
            raise AtlasError(unknown("frame", frame, (ODOM, HEADING)))
        if not all(map(math.isfinite, (x, y, yaw))):
            raise AtlasError("go_to needs finite numbers")
        if not all(limit is None or limit > 0 for limit in (tolerance, yaw_tolerance)):
            raise AtlasError("go_to needs tolerances greater than 0")
        goal = Pose2D(x, y, yaw)
        usual = CARRYING_TOLERANCE if self._steered("go_to").load else TOLERANCE
        limits = tolerance or usual[0], yaw_tolerance or usual[1]
        goal = goal if frame == ODOM else self.pose().moved(goal)
        return self._navigate(Navigator(goal, limits), timeout)

    def approach(self, behavior: str, timeout: float = TASK_TIMEOUT) -> Pose2D:
        """Find a behavior's load in the map, and go and stand where its lift starts."""
        pickup = pickup_of(behavior, self.records())
        if (gait := self._steered("approach")).load:
            raise AtlasError("approach needs empty arms; set the load down first")
        if gait.climbs and not self._way_back():  # it would take the load for a step
            self._replaced = self._run, gaits(self.records())[0]
        began = self.odometry().stamp
        with closing(ScopedBus(self.bus)) as bus:
            approach = Approach(behavior, pickup, bus)
            for odometry in self.watch(timeout):
                if leg := approach.next_leg(odometry):
                    self._navigate(leg, timeout, odometry.stamp - began, approach.is_outdated)
                elif approach.has_arrived:
                    return Pose2D.of(odometry)
        raise AtlasError(f"after {timeout:g} s the robot has not reached the load")

    def _steered(self, verb: str) -> Behavior:
        """The behavior that runs, which must follow `cmd_vel`. Its failure is ours from now on."""
        name = self.running()
        if outcome := self._ending():
            self._raise_unless_succeeded(outcome)
        if name is None or not follows_cmd_vel(self.records()[name]):
            raise AtlasError(
                f"{verb} needs a behavior that follows cmd_vel, such as walk: start it"
            )
        if not self._started:
            self._started, self._run = name, int(self.behavior_status().values["run"])
        return self.records()[name]

    def _navigate(
        self,
        navigator: Navigator,
        timeout: float,
        spent: float = 0.0,
        is_outdated: Callable[[Odometry], bool] = lambda _: False,
    ) -> Pose2D:
        """Steer until the robot rests at the navigator's goal, or that goal is outdated."""
        goal, planner = navigator.goal, self._global_planner
        gait = self._steered("go_to")
        climber, halts = climber_for(gait, self.records()), self.halts_by_others()
        planner.begin(complex(goal.x, goal.y), climber.max_step if climber else None)
        return_due = Every(RETURN_PERIOD)
        try:
            for odometry in self.watch(timeout - spent):
                planner.follow(odometry)
                if climber and planner.must_climb and self._started not in ("", climber.name):
                    self._change_gait(climber.name, halts, back_to=self._started)
                elif not planner.must_climb and self._way_back() and return_due(odometry.stamp):
                    self._change_gait(self._way_back(), halts)
                velocity = navigator.steer(odometry, planner.waypoint)
                if velocity is None or is_outdated(odometry):
                    return Pose2D.of(odometry)
                if navigator.is_stalled:
                    break
                self.drive(STAND if planner.is_blocked else velocity)
        finally:
            self.drive(STAND)
            planner.end()
        distance, angle = goal.errors(self.pose())
        what = (
            "the robot has stalled"
            if navigator.is_stalled
            else f"after {timeout:g} s the robot is still"
        )
        miss = f"{distance:.2f} m and {math.degrees(angle):.0f}° from its goal"
        raise AtlasError(f"{what} {miss}{planner.hindrance(self.odometry())}")

    def _way_back(self) -> str:
        """The gait to change back to after the stairs, unless anything has been started since."""
        run, gait = self._replaced
        return gait if self._started and run == self._run and gait != self._started else ""

    def _change_gait(self, gait: str, halts: int, back_to: str = "") -> None:
        """If the way back is refused, as it is to hot drives, the robot goes on as it is."""
        running = self._started
        try:
            self.start(gait)
            self._replaced = self._run, back_to
        except AtlasError:
            if back_to:
                raise
            self.start(running)  # so that its failure is still ours
        if self.halts_by_others() > halts:  # our start has undone their stop
            self.stop()
            raise Interrupted("somebody stopped the robot")

    def call(self, service: str) -> str:
        """The answer of a Trigger service. A refusal is raised, with its reason."""
        if (reply := self.bus.call(service, self._timeout)) is None:
            raise self._no_stack()
        if not reply.success:
            raise AtlasError(reply.message)
        return reply.message

    def drive(self, velocity: Sequence[float]) -> None:
        """Send one velocity: forward, sideways and turn. Unless it is repeated, it lapses."""
        self._send_velocity(np.array(velocity))

    def set_height(self, metres: float) -> None:
        """The base's height above the floor. It holds until changed, within the policy's range."""
        if not 0 < metres < math.inf:
            raise AtlasError(f"a height is a positive number of metres, not {metres}")
        self._send_target(topics.HEIGHT_COMMAND, float(metres))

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
        self._reader(topics.GRASP)  # so that the first call of `grasp` has something to report
        values = np.array(list(angles.values()), dtype=float)
        self._send_target(topics.JOINT_TARGETS, JointValues(0.0, tuple(angles), values))

    def home(self) -> None:
        """Bring the joints that the behavior does not drive to the home pose, and wait for them."""
        from atlas_core.robot import Robot

        robot, record = Robot(self.robot_file()), self.records().get(self.running() or "")
        driven = {*record.policy_groups, *record.whole_body_groups} if record else set()
        free = [i for group in robot.groups.keys() - driven for i in robot.groups[group]]
        goals = {robot.joints[i]: robot.home[i] for i in sorted(free) if robot.kp[i] > 0}
        self.aim(goals)
        errors = dict.fromkeys(goals, math.inf)
        with closing(ScopedBus(self.bus)) as bus:
            read = bus.reader(topics.JOINT_STATES)
            for _ in self.watch(HOMING_TIME):
                if state := read():
                    angles = dict(zip(state.names, state.position, strict=True))
                    errors = {name: abs(wrap(angles[name] - goals[name])) for name in goals}
                if max(errors.values(), default=0) < AT_HOME:
                    return
        worst = max(errors, key=errors.__getitem__)
        raise AtlasError(f"{worst} is still {errors[worst]:.2f} rad from the home pose")

    def limit_grip(self, force: float) -> None:
        """Limit the grip force, in newtons at each fingertip."""
        self._send_target(topics.GRIP_FORCE, float(force))

    def limit_speed(self, speed: float) -> None:
        """Limit the hands' speed, in m/s. A raised limit ends with the behavior."""
        self._send_target(topics.SPEED_LIMIT, checked_speed_limit(float(speed)))

    def grasp(self) -> dict[str, float]:
        """The force (N) with which each hand was last heard to hold something, or 0."""
        heard = self._newest(topics.GRASP)
        return dict(zip(heard.names, heard.values.tolist(), strict=True)) if heard else {}

    def behavior_status(self) -> Status:
        """The newest `behavior_status`, and never one from before this client's last start."""

        def newest() -> Status | None:
            self._hear_outcomes()
            status = self._outcome
            is_old = status and self._started and int(status.values["run"]) < self._run
            return None if is_old else status

        return self._await(newest)

    def status(self) -> dict[str, Any]:
        """The mode, the behavior, the faults with their causes, and what each node reports."""
        nodes = self.nodes()
        if "controller" not in nodes:
            lines = [f"{name}: {node.message}" for name, node in sorted(nodes.items())]
            faults = {name: why for node in nodes.values() for name, why in node.faults.items()}
            lines += [f"FAULT {name}: {cause}" for name, cause in faults.items()]
            raise AtlasError("\n".join(["the controller is silent; these nodes report:", *lines]))
        behavior = self.behavior_status()
        return {
            "mode": nodes["controller"].values["mode"],
            "behavior": {"name": behavior.name, **behavior.values},
            "faults": nodes["controller"].faults,
            "nodes": {name: {"message": it.message, **it.values} for name, it in nodes.items()},
        }

    def nodes(self) -> dict[str, Status]:
        """What each live node says of itself now."""
        self._reports()  # these may be old
        found, first = self._await(lambda: self._reports() or None), self._clock.monotonic()
        while (waited := self._clock.monotonic() - first) < DISCOVERY_TIME:
            whole = found.keys() >= ALWAYS_UP and found.keys() & PLANTS
            if whole and waited > DIAGNOSTICS_TIME:
                break
            self._clock.sleep(POLL_PERIOD)
            found |= self._reports()
        return found

    def _prompt_status(self) -> Status:
        self.behaviors()
        deadline = self._clock.monotonic() + self._timeout / 3
        while (status := self._newest(topics.PROMPT_STATUS)) is None:
            if self._clock.monotonic() > deadline:
                raise AtlasError(
                    "no LBM is loaded; bring the stack up with --scene workshop, or --lbm FILE"
                )
            self._clock.sleep(POLL_PERIOD)
        return status

    @staticmethod
    def _unless_failed(status: Status) -> Status:
        if status.values["state"] == "failed":
            raise AtlasError(f"the prompt {status.message}")
        return status

    def watch(self, seconds: float) -> Iterator[Odometry]:
        """Each estimate of the base for this long. It raises if the behavior fails meanwhile."""
        odometry = self.odometry()
        end = odometry.stamp + seconds
        while odometry.stamp < end:
            if outcome := self._ending():
                self._raise_unless_succeeded(outcome)
            yield odometry
            odometry = self.odometry()

    def _ending(self) -> Status | None:
        """The outcome of the behavior that was last started, the first time that it is known."""
        self._hear_outcomes()
        ended, self._ended = self._ended, None
        return ended

    def _hear_outcomes(self) -> None:
        for outcome in unread(self._outcomes):
            self._outcome, run = outcome, int(outcome.values["run"])
            if self._started and run == 0:
                self._started = ""
                raise AtlasError("the controller restarted, and resumes nothing")
            ours = self._started and outcome.name == self._started and run >= self._run
            is_later_word = self._ended and self._ended.values["run"] == outcome.values["run"]
            if (ours and outcome.values["state"] != "running") or is_later_word:
                self._ended, self._started = outcome, ""

    @staticmethod
    def _raise_unless_succeeded(outcome: Status) -> None:
        if outcome.values.get("ended_by") in BY_A_PERSON:
            raise Interrupted(f"{outcome.name} was interrupted: {outcome.values['reason']}")
        if outcome.values["state"] == "failed":
            raise AtlasError(f"{outcome.name} {outcome.message}")

    @cached_property
    def _global_planner(self) -> GlobalPlanner:
        return GlobalPlanner(self.bus)

    @cached_property
    def _send_velocity(self) -> Callable[[Floats], None]:
        return self.bus.publisher(topics.VELOCITY_COMMAND)

    def _send_target(self, topic: topics.Topic[T], target: T) -> None:
        """Publish a target. The first waits for discovery, since a target may be sent only once."""
        if not self._senders:
            self.behaviors()
            command: list[topics.Topic[Any]] = [topics.JOINT_TARGETS, topics.GRIP_FORCE]
            command += topics.PROMPT, topics.PROMPT_SPEED, topics.HEIGHT_COMMAND, topics.SPEED_LIMIT
            command += topics.POSE_TARGETS.values()
            self._senders = {each.name: self.bus.publisher(each) for each in command}
            self.bus.ping(ALWAYS_UP, DISCOVERY_TIME)
            self._clock.sleep(MATCH_TIME)
        self._senders[topic.name](target)

    def _reports(self) -> dict[str, Status]:
        namespace = self.bus.namespace
        batches = unread(self._diagnostics)
        return {s.name: s for _, statuses in batches for s in statuses if s.stack == namespace}

    def _reader(self, topic: topics.Topic[T]) -> Callable[[], T | None]:
        """The topic's reader, which subscribes when it is first needed."""
        if topic.name not in self._readers:
            self._readers[topic.name] = self.bus.reader(topic)
        return self._readers[topic.name]

    def _newest(self, topic: topics.Topic[T]) -> T | None:
        for message in unread(self._reader(topic)):
            self._heard[topic.name] = message
        return self._heard.get(topic.name)

    def _latched(self, topic: topics.Topic[T]) -> T:
        return self._await(lambda: self._newest(topic))

    def _await(self, look: Callable[[], T | None]) -> T:
        deadline = self._clock.monotonic() + self._timeout
        while (found := look()) is None:
            if self._clock.monotonic() > deadline:
                raise self._no_stack()
            self._clock.sleep(POLL_PERIOD)
        return found

    def _no_stack(self) -> AtlasError:
        return AtlasError(
            f"no controller answered within {self._timeout:g} s in the namespace "
            f"'{self.bus.namespace}'; is `atlas up` running, with this ROS_DOMAIN_ID?"
        )
