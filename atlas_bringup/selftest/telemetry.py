"""Listens to a running stack, and averages what a self-test needs."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from atlas_captain.client import PLANTS, TIMEOUT, Client
from atlas_captain.link import Clock
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.joint_order import arranged_state
from atlas_core.msgs.types import POSITION, ImuSample, JointState, torque_of
from atlas_core.robot import Robot
from atlas_core.robot.imu import Mount
from atlas_learn.identify.selftest.recording import WINDOW

PERIOD = 0.02  # s between targets
QUEUE = 64  # unread states and commands: a mean needs every tick, since the targets are steps
SILENCE = 1.0  # s without a state


class TorqueRecorder:
    """Pairs each joint state with the command that answered it, and keeps their means."""

    def __init__(self, client: Client, robot: Robot, clock: Clock) -> None:
        self._robot, self._clock = robot, clock
        self._states = client.bus.reader(replace(topics.JOINT_STATES, depth=QUEUE))
        self._commands = client.bus.reader(replace(topics.JOINT_COMMAND, depth=QUEUE))
        self._imus = client.bus.reader(topics.IMU)
        self._modes = client.bus.reader(topics.MODE)
        self._reports = client.bus.reader(topics.DIAGNOSTICS)
        self._namespace, self.mode = client.bus.namespace, ""
        self.nodes: dict[str, Mapping[str, str]] = {}  # the values of their last diagnostics
        self._unanswered: dict[float, JointState] = {}  # by stamp
        self._ticks: list[tuple[float | Floats, ...]] = []  # of the window that is filling
        self.windows: defaultdict[str, list[Floats]] = defaultdict(list)  # by Recording's field
        self._imu: ImuSample | None = None
        self._mount = Mount(robot, robot.file.imu.frame)
        self.listen(TIMEOUT)

    def listen(self, timeout: float = SILENCE) -> None:
        """Wait for a period, or until there is news, and renew `state` and `setpoint`."""
        deadline = self._clock.monotonic() + timeout
        self._clock.sleep(PERIOD)
        while not self._take():
            if self._clock.monotonic() > deadline:
                raise AtlasError("the robot or its controller has gone silent; see `atlas status`")
            self._clock.sleep(PERIOD)

    def wait(self, seconds: float) -> None:
        """Listen for this long, in plant time."""
        end = self.state.stamp + seconds
        while self.state.stamp < end:
            self.listen()

    def hears_the_stack(self) -> bool:
        """Whether the controller and the plant have sent their diagnostics."""
        return "controller" in self.nodes and not PLANTS.isdisjoint(self.nodes)

    @property
    def up(self) -> Floats:
        """The specific force in the base frame, over the last whole window."""
        return self.windows["specific_force"][-1]

    def _take(self) -> bool:
        heard, self.mode = False, self._modes() or self.mode
        for _, statuses in unread(self._reports):
            self.nodes |= {s.name: s.values for s in statuses if s.stack == self._namespace}
        self._imu = self._imus() or self._imu
        commands = list(unread(self._commands, QUEUE))  # first, so that their states have come
        self._unanswered |= {state.stamp: state for state in unread(self._states, QUEUE)}
        for command in commands:
            if (state := self._unanswered.get(command.stamp)) and self._imu:
                self.state = arranged_state(state, self._robot.joints)
                self.setpoint, heard = command.setpoint, True
                up = self._mount.on_base(self.state, self._imu).acceleration
                self._add(self.state, self.setpoint, self._robot.imu_rotation @ up)
        self._unanswered = dict(list(self._unanswered.items())[-QUEUE:])
        return heard

    def _add(self, state: JointState, setpoint: Floats, up: Floats) -> None:
        if self._ticks and state.stamp - self._ticks[0][0] >= WINDOW:
            fields = "time", "position", "target", "demand", "reported", "specific_force"
            for name, values in zip(fields, zip(*self._ticks, strict=True), strict=True):
                self.windows[name].append(np.mean(values, axis=0))
            self._ticks.clear()
        torques = torque_of(setpoint, state), state.torque
        self._ticks.append((state.stamp, state.position, setpoint[POSITION], *torques, up))
