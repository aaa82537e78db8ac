"""The driver for ros2_control: stock forward controllers, or one topic of commands by name.

Neither carries gains. So each command is the position or the effort that gives, in the last
state, the torque that the setpoint asks for.
"""

import math
import time
from contextlib import suppress
from typing import cast

import numpy as np
from transforms3d.quaternions import mat2quat

from atlas_control.hardware.driver import Driver, Inertial, Reading
from atlas_control.hardware.forward_controllers import ForwardControllers
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.joint_order import arranged_state
from atlas_core.msgs.types import JointState, torque_of
from atlas_core.robot import GRAVITY, Robot
from atlas_core.wire.link import Link
from atlas_core.wire.ros2_control import RobotTopics, RosLink

ABSENT = np.empty(0)
MAX_REORDERING = 0.1  # s; a stamp that is further back is a clock that was set
MAX_BLIND_WRITES = 5  # efforts worked out from one state
LAST_WORDS = 10  # copies of the final command, since the robot's reader may drop any
BATTERY_TIMEOUT = 5.0  # s
ANSWER_TIMEOUT = 10.0  # s for the controllers to be discovered, and to say which joints they have
RESTART_TIME = 0.5  # s without states, in which a robot may have restarted with other controllers


class Ros2ControlDriver(Driver):
    """Drives a robot over ROS topics, by position or by effort."""

    def __init__(self, robot: Robot, interface: str) -> None:
        super().__init__(robot, interface)
        if interface:
            raise AtlasError(
                "the ros2_control driver takes no --interface: name the robot's topics in the "
                "robot file, and give --discovery subnet if it is on another computer"
            )
        self._topics = names = RobotTopics(robot)
        imu = f" and {names.imu.name}" if robot.file.floating else ""
        self.source = (
            f"on {names.states.name}{imu}; on another computer it needs --discovery subnet"
        )
        self._driven = tuple(name for name in robot.joints if name not in robot.urdf.passive)
        self._state: JointState | None = None
        self._imu_stamp = self._charge_stamp = -math.inf
        self._charge: float | None = None
        self._blind_writes = 0
        self._controllers: ForwardControllers | None = None  # once it has taken control of them
        mounting = robot.imu_rotation  # what an IMU on a fixed, level base would read
        self._level = Inertial(mat2quat(mounting), np.zeros(3), GRAVITY * mounting[2])

    def connect(self, ros: Link) -> None:
        self._ros = cast(RosLink, ros)
        self._topics.check_apart(self._ros.namespace)
        self._states = ros.reader(self._topics.states)
        self._imus, self._charges = ros.reader(self._topics.imu), ros.reader(self._topics.battery)

    def read(self, timeout: float) -> Reading | None:
        robot, name = self.robot, self._topics.states.name
        self._ros.wait(self._topics.states, timeout)
        if self._controllers:
            self._controllers.listen()
        if (state := self._states()) is None:
            return None
        absent = set(robot.joints) - set(state.names) if state.names != robot.joints else set()
        if missing := absent - robot.urdf.passive:
            raise AtlasError(f"{name} lacks {', '.join(sorted(missing)[:5])}")
        if self._state and _stale(state.stamp, self._state.stamp):
            raise AtlasError(f"a state on {name} is stale: its stamp does not advance")
        state = arranged_state(state, robot.joints)
        if absent:  # passive joints without an encoder, of which the node places those it can
            unread = robot.indices(absent)
            state.position[unread], state.velocity[unread] = robot.home[unread], 0
        if np.isfinite(state.position + state.velocity).all():  # else the node drops it
            if self._controllers and self._may_have_restarted():
                self._controllers.ask()
            self._state, self._blind_writes = state, 0
        if (charge := self._charges()) is not None and 0 <= charge <= 1:
            self._charge, self._charge_stamp = charge, state.stamp
        charge = self._charge if abs(state.stamp - self._charge_stamp) < BATTERY_TIMEOUT else None
        failure = self._controllers.problem if self._controllers else ""
        measured = state.position, state.velocity, state.torque
        return Reading(*measured, self._imu(), charge=charge, failure=failure)

    def take_control(self) -> None:
        if not (interfaces := self._topics.controllers):
            self._send = self._ros.publisher(self._topics.commands)
            return
        controllers = self._controllers or ForwardControllers(self.robot, interfaces, self._ros)
        self._controllers, deadline = controllers, time.monotonic() + ANSWER_TIMEOUT
        controllers.ask()
        while controllers.is_waiting() and time.monotonic() < deadline:
            with suppress(AtlasError):
                self.read(self.robot.period)  # so that the first command is for a fresh state
        if controllers.problem:
            raise AtlasError(f"cannot command the robot: {controllers.problem}")

    def write(self, setpoint: Floats) -> None:
        robot, state = self.robot, self._state
        assert state is not None
        self._blind_writes += 1
        torque = torque_of(setpoint, state)
        effort = np.clip(torque, -robot.peak_torque, robot.peak_torque)
        if self._blind_writes > MAX_BLIND_WRITES:  # a drive with its own PD loop can carry on
            effort[:] = 0
        # The drives are taken to have the robot file's gains. One without kp follows a velocity.
        push, stiff = torque + robot.kd * state.velocity, robot.kp > 0
        position = state.position + stiff * push / np.where(stiff, robot.kp, 1.0)
        self._command(position, ~stiff * push / np.where(robot.kd > 0, robot.kd, np.inf), effort)

    def let_go(self, damping: Floats) -> None:
        for _ in range(LAST_WORDS):
            self._rest()
            time.sleep(self.robot.period)

    def _rest(self) -> None:
        """Damping needs fresh states. A braking torque that stayed on would drive the joint."""
        assert self._state is not None
        zero = np.zeros(len(self.robot.joints))
        self._command(self._state.position, zero, zero)

    def _command(self, position: Floats, velocity: Floats, effort: Floats) -> None:
        """Each joint is sent what its interface takes."""
        assert self._state is not None
        if self._controllers:
            if not self._may_have_restarted():
                self._controllers.send(position=position, velocity=velocity, effort=effort)
            return
        by_effort = self._topics.command == "effort"
        at = ~self.robot.passive
        columns = (
            (ABSENT, ABSENT, effort[at]) if by_effort else (position[at], velocity[at], ABSENT)
        )
        self._send(JointState(self._state.stamp, self._driven, *columns))

    def _may_have_restarted(self) -> bool:
        return self._blind_writes * self.robot.period > RESTART_TIME

    def _imu(self) -> Inertial | None:
        if not self.robot.file.floating:
            return self._level
        if (imu := self._imus()) is None or _stale(imu.stamp, self._imu_stamp):
            return None
        self._imu_stamp = imu.stamp
        return Inertial(imu.orientation, imu.angular_velocity, imu.acceleration)


def _stale(stamp: float, last: float) -> bool:
    return 0 <= last - stamp <= MAX_REORDERING
