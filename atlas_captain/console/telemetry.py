"""What the stack says of itself, gathered for the pages."""

import math
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import ValidationError

from atlas_captain.link import StackLink
from atlas_captain.navigation import follows_cmd_vel
from atlas_core.behavior import Behavior, Entry
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.types import Mode, Reply, Status
from atlas_core.robot import Robot
from atlas_core.rotations import tilt_of

SILENCE = 2.0  # s after which a node counts as silent; it reports twice a second
EVENTS = 30
WARNINGS = ("waiting", "derated", "limited", "joint_targets", "out_of_reach", "targets/")

UPRIGHT = Entry().max_tilt  # rad; beyond it, a behavior that starts from a stand is refused


class Telemetry:
    """Gathers the mode, behaviors, faults, temperatures and events that the pages show."""

    def __init__(self, robot: Robot, link: StackLink, *, simulated: bool) -> None:
        self._robot, self._namespace, self._simulated = robot, link.namespace, simulated
        self._modes, self._records = link.reader(topics.MODE), link.reader(topics.BEHAVIOR_RECORDS)
        self._statuses = link.reader(topics.BEHAVIOR_STATUS)
        self._diagnostics = link.reader(topics.DIAGNOSTICS)
        self._temperatures = link.reader(topics.TEMPERATURES)
        self._grasps = link.reader(topics.GRASP)
        self._estimates, self._tilt = link.reader(topics.ODOMETRY), 0.0
        self._prompts = link.reader(topics.PROMPT_STATUS)
        self.mode, self.records = "", dict[str, Behavior]()
        self.running: Behavior | None = None
        self.prompt: Status | None = None  # None without a Large Behavior Model
        self._outcomes: dict[str, tuple[str, str]] = {}  # state and reason, by behavior
        self._nodes: dict[str, tuple[float, Status]] = {}
        self._degrees = np.full(len(robot.joints), math.nan)
        self._grasp: dict[str, float] = {}
        self._events: deque[dict[str, Any]] = deque(maxlen=EVENTS)
        self._told = 0

    def tell(self, text: str, *, ok: bool = True) -> None:
        """Add a line to the pages' event log."""
        self._told += 1
        self._events.append({"number": self._told, "text": text, "ok": ok})

    def note_reply(self, service: str, reply: Reply) -> None:
        self.tell(reply.message, ok=reply.success)
        if service == topics.RESET and reply.success:  # "reset first" is no longer true
            self._outcomes = {n: o for n, o in self._outcomes.items() if o[0] != "refused"}
        for name in self.records:
            if service == topics.start_service(name) and not reply.success:
                self._outcomes[name] = "refused", reply.message

    def listen(self, now: float) -> bool:
        """Read what has arrived, and return whether a behavior has started or ended."""
        self.mode = self._modes() or self.mode
        if catalogue := self._records():
            try:
                texts = catalogue.values
                self.records = {name: Behavior.model_validate_json(texts[name]) for name in texts}
            except ValidationError:
                self.tell("the controller's behaviors are of another release", ok=False)
        for _, statuses in unread(self._diagnostics):
            self._nodes |= {s.name: (now, s) for s in statuses if s.stack == self._namespace}
        if reading := self._temperatures():
            self._degrees = arranged(reading.values, reading.names, self._robot.joints)
        if grasp := self._grasps():
            self._grasp = dict(zip(grasp.names, np.nan_to_num(grasp.values).tolist(), strict=False))
        if (estimate := self._estimates()) and self._robot.file.floating:
            self._tilt = float(tilt_of(estimate.orientation))
        self.prompt = [self.prompt, *unread(self._prompts)][-1]
        news = list(unread(self._statuses)) if self.records else []
        for status in news:
            state, reason = status.values.get("state", ""), status.values.get("reason", "")
            self._outcomes = {
                n: o for n, o in self._outcomes.items() if o[0] not in ("running", "stopping")
            }
            self._outcomes[status.name] = state, reason
            self.running = self.records.get(status.name) if state == "running" else None
            if state == "failed":
                self.tell(f"{status.name} {status.message}", ok=False)
        return bool(news)

    def view(self, now: float) -> dict[str, Any]:
        live = {name: s for name, (heard, s) in self._nodes.items() if now - heard < SILENCE}
        values = live["controller"].values if "controller" in live else {}
        faults = live["controller"].faults if values else {}
        return {
            "mode": self.mode if values else "",
            "steers": bool(self.running and follows_cmd_vel(self.running)),
            "behaviors": [
                [name, record.description, *self._outcomes.get(name, ("", ""))]
                for name, record in self.records.items()
            ],
            "faults": faults,
            "advice": self._advice(has_faults=bool(faults)) if values else "",
            "warnings": {k: text for k, text in values.items() if k.startswith(WARNINGS)},
            "battery": values.get("battery"),
            "temperatures": self._hottest_of_each_group(),
            "nodes": [
                [name, s.values.get("rate"), s.values.get("late_ticks"), s.message, name in live]
                for name, (_, s) in sorted(self._nodes.items())
            ],
            "prompt": self.prompt and {"text": self.prompt.name, **self.prompt.values},
            "events": list(self._events),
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

    def _advice(self, *, has_faults: bool) -> str:
        if self.mode not in (Mode.PASSIVE, Mode.ESTOP):
            return ""
        latched = has_faults or self.mode == Mode.ESTOP
        return recovery_advice(
            self._tilt, self.records.values(), latched=latched, simulated=self._simulated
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


def recovery_advice(
    tilt: float, behaviors: Iterable[Behavior], *, latched: bool, simulated: bool
) -> str:
    """Say how to get a damped robot up from this tilt (rad). It is empty for an upright one."""
    if not tilt > UPRIGHT:
        return ""
    ways = [
        f"start “{each.name.replace('_', ' ')}”"
        for each in behaviors
        if 0 < each.entry.min_tilt <= tilt <= each.entry.max_tilt
    ]
    ways.append("press Reset scene" if simulated else "hoist it and start “hold”")
    steps = " or ".join(ways)
    steps = f"press Reset, then {steps}" if latched else steps
    return f"The robot is down: {steps}"
