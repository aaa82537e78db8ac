"""What the stack says of itself, gathered for the pages."""

import math
from typing import Any

import numpy as np
from pydantic import ValidationError

from atlas_captain.console.event_log import EventLog
from atlas_captain.console.stages import StageTracker
from atlas_captain.console.wording import GROUPS, group_of, plain, recovery_advice, spaced
from atlas_captain.link import StackLink
from atlas_captain.navigation import Pose2D, follows_cmd_vel
from atlas_core.behavior import Behavior
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.types import EndedBy, Mode, Odometry, Reply, Status
from atlas_core.robot import Robot
from atlas_core.rotations import tilt_of

SILENCE = 2.0  # s after which a node counts as silent; it reports twice a second
WARNINGS = ("waiting", "derated", "limited", "slowed", "joint_targets", "out_of_reach", "targets/")
COMMANDS = ("max_speed", "min_height", "max_height", "height")  # in the policy node's diagnostics


class Telemetry:
    """Gathers the mode, behaviors, faults and temperatures, and logs how they change."""

    def __init__(self, robot: Robot, link: StackLink, log: EventLog, *, simulated: bool) -> None:
        self._robot, self._namespace, self._simulated = robot, link.namespace, simulated
        self._modes, self._records = link.reader(topics.MODE), link.reader(topics.BEHAVIOR_RECORDS)
        self._clocks = link.reader(topics.BEHAVIOR_CLOCK)
        self._statuses = link.reader(topics.BEHAVIOR_STATUS)
        self._diagnostics = link.reader(topics.DIAGNOSTICS)
        self._temperatures = link.reader(topics.TEMPERATURES)
        self._grasps, self._estimates = link.reader(topics.GRASP), link.reader(topics.ODOMETRY)
        self._log, self._stages = log, StageTracker(robot.max_temperature)
        self.mode, self.records = "", dict[str, Behavior]()
        self.controller_is_away = False  # as the pages were last shown
        self.running: Behavior | None = None
        self._degrees = np.full(len(robot.joints), math.nan)  # of each winding
        self._menu: list[list[str]] = []  # each behavior's name, group and description
        self._outcomes: dict[str, tuple[str, str]] = {}  # state and reason, by behavior
        self._nodes: dict[str, tuple[float, Status]] = {}
        self._faults: dict[str, str] = {}
        self._estimate: Odometry | None = None
        self._grasp: dict[str, float] = {}
        self.estop_is_ours = False  # a page has pressed the e-stop, since the last reset

    @property
    def pose(self) -> Pose2D:
        """Where the robot believes that it is, in `odom`."""
        return Pose2D.of(self._estimate) if self._estimate else Pose2D(0.0, 0.0, 0.0)

    def note_reply(self, service: str, reply: Reply) -> None:
        started = next((n for n in self.records if service == topics.start_service(n)), None)
        if started and not reply.success:
            self._outcomes[started] = "refused", plain(reply.message)
        if not (started and reply.success):  # the behavior's status tells of that
            self._log.tell(plain(reply.message), ok=reply.success)
        if reply.success and service == topics.RESET:
            self._forget("refused")
        if reply.success and service == topics.SIM_RESET:
            self._forget("refused", "failed", "succeeded")

    def listen(self, now: float) -> bool:
        """Read what has arrived, and return whether a behavior has started or ended."""
        if (estimate := self._estimates()) and _is_finite(estimate):
            self._estimate = estimate
        if mode := self._modes():
            self._hear_mode(mode)
        self._stages.clock = self._clocks() or self._stages.clock
        if catalogue := self._records():
            self._hear_records(catalogue)
        for _, statuses in unread(self._diagnostics):
            self._nodes |= {s.name: (now, s) for s in statuses if s.stack == self._namespace}
        if "controller" in self._nodes:
            self._hear_faults(self._nodes["controller"][1].faults)
        if reading := self._temperatures():
            self._degrees = arranged(reading.values, reading.names, self._robot.joints)
            self._stages.hear_temperatures(self._degrees, reading.stamp)
        if grasp := self._grasps():
            self._grasp = dict(zip(grasp.names, np.nan_to_num(grasp.values).tolist(), strict=False))
        news = list(unread(self._statuses)) if self.records else []
        for status in news:
            self._hear_status(status)
        return bool(news)

    def view(self, now: float) -> dict[str, Any]:
        live = {name: s for name, (heard, s) in self._nodes.items() if now - heard < SILENCE}
        values = live["controller"].values if "controller" in live else {}
        self.controller_is_away = not values and ("controller" in self._nodes or not self.mode)
        policy = live[topics.POLICY].values if topics.POLICY in live else {}
        said = {**policy, **values}
        faults, estimate = self._faults if values else {}, self._estimate if values else None
        return {
            "mode": self.mode if values else "",
            "steers": bool(self.running and follows_cmd_vel(self.running)),
            "carries": bool(self.running and self.running.load),
            "paused": self._stages.clock.is_paused,
            "commands": {key: float(policy[key]) for key in COMMANDS if key in policy},
            "behaviors": [[*row, *self._outcomes.get(row[0], ("", ""))] for row in self._menu],
            "stage": estimate and self._stages.view(self.records, estimate.stamp),
            "pose": estimate and self.pose,
            "speed": estimate and math.hypot(*estimate.linear_velocity[:2]),
            "faults": {spaced(name): plain(cause) for name, cause in faults.items()},
            "advice": self._advice() if values else "",
            "warnings": {k: plain(text) for k, text in said.items() if k.startswith(WARNINGS)},
            "battery": values.get("battery"),
            "temperatures": self._hottest_of_each_group(),
            "nodes": [
                [name, s.values.get("rate"), s.values.get("late_ticks"), s.message, name in live]
                for name, (_, s) in sorted(self._nodes.items())
            ],
        }

    def grasp(self) -> dict[str, float]:
        """Return each hand's grasp force, as a share of the robot's grip force."""
        robot = self._robot
        return {
            hand: round(force / robot.file.grip_force, 2)
            for hand, frame in robot.target_frames.items()
            for palm, force in self._grasp.items()
            if hand in topics.HANDS and palm in (frame, *robot.urdf.links_above(frame))
        }

    def _hear_mode(self, mode: str) -> None:
        if mode == Mode.ESTOP != self.mode and not self.estop_is_ours:
            self._log.tell("E-STOP from outside the console", ok=False)
        self.estop_is_ours &= self.mode != Mode.ESTOP
        self.mode = mode

    def _hear_records(self, catalogue: Status) -> None:
        try:
            texts = catalogue.values
            self.records = {name: Behavior.model_validate_json(texts[name]) for name in texts}
        except ValidationError:
            self._log.tell("the controller's behaviors are of another release", ok=False)
        rows = [[n, group_of(r), spaced(plain(r.description))] for n, r in self.records.items()]
        self._menu = sorted(rows, key=lambda row: GROUPS.index(row[1]))

    def _hear_faults(self, faults: dict[str, str]) -> None:
        for name, cause in faults.items():
            if name not in self._faults:
                self._log.tell(f"fault {spaced(name)}: {plain(cause)}", ok=False)
        self._faults = faults

    def _hear_status(self, status: Status) -> None:
        state, reason = status.values.get("state", ""), plain(status.values.get("reason", ""))
        self._forget("running", "stopping")
        self._outcomes[status.name] = state, reason
        self.running = self.records.get(status.name) if state == "running" else None
        name, ended_by = spaced(status.name), status.values.get("ended_by")
        if state == "running":
            self._forget("refused")  # for the state in which the robot was
            self._log.tell(f"{name} started")
        elif state == "failed":
            self._log.tell(f"{name} failed: {reason}", ok=False)
        elif state == "succeeded" and ended_by == EndedBy.ITSELF:
            self._log.tell(f"{name} succeeded")
        if ended_by == EndedBy.SCENE_RESET or (state == "succeeded" and ended_by != EndedBy.ITSELF):
            del self._outcomes[status.name]  # it was merely ended

    def _forget(self, *states: str) -> None:
        self._outcomes = {n: o for n, o in self._outcomes.items() if o[0] not in states}

    def _advice(self) -> str:
        is_limp = self.mode in (Mode.PASSIVE, Mode.ESTOP)
        if not (is_limp and self._estimate and self._robot.file.floating):
            return ""
        tilt = float(tilt_of(self._estimate.orientation))
        latched = bool(self._faults) or self.mode == Mode.ESTOP
        return recovery_advice(
            tilt, self.records.values(), latched=latched, simulated=self._simulated
        )

    def _hottest_of_each_group(self) -> list[list[Any]]:
        robot, rows = self._robot, []
        margins = np.nan_to_num(robot.max_temperature - self._degrees, nan=math.inf)
        for group, members in robot.groups.items():
            joint = members[margins[members].argmin()]
            if math.isfinite(degrees := self._degrees[joint]):
                limit = float(robot.max_temperature[joint])
                rows.append([group, robot.joints[joint], round(degrees), limit])
        return rows


def _is_finite(estimate: Odometry) -> bool:
    """Whether it can be sent to a page, since JSON has no NaN or infinity."""
    parts = estimate.position, estimate.orientation, estimate.linear_velocity
    return bool(np.isfinite(np.concatenate(parts)).all())
