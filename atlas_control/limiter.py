"""The last stage of every command: position, speed, torque and temperature limits."""

import numpy as np

from atlas_core.arrays import Floats, any_of, clip
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY, JointState
from atlas_core.robot import Robot
from atlas_core.robot.end_stops import MARGIN, push_allowed

SPEED_LIMIT, SPEED_BAND = 0.95, 0.15  # of no-load speed: driving torque fades to zero over the band
DERATING_BAND = 20.0  # K below a winding's limit, over which peak torque falls to continuous
NOTICEABLE = 0.01  # of peak torque: a smaller cut is not reported


class Limiter:
    """Limits the torque that a setpoint would give in this state, by moving its target."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._passive = robot, np.flatnonzero(robot.passive)
        self._top_speed = SPEED_LIMIT * robot.no_load_speed
        self._band = SPEED_BAND * robot.no_load_speed
        self._centre = np.nan_to_num(robot.lower) / 2 + np.nan_to_num(robot.upper) / 2
        free_speed, free_reach = self._top_speed - self._band, robot.upper - self._centre - MARGIN
        self._comfort = np.concatenate(
            (robot.peak_torque, robot.peak_torque, free_speed, free_reach)
        )
        self.torque_limit = self._comfort[: len(robot.joints)]  # a view, which derating changes
        self._largest_cut = np.zeros(len(robot.joints))

    def derate(self, temperatures: Floats) -> None:
        """Lower each joint's torque limit towards its continuous torque as its winding heats up."""
        robot = self._robot
        headroom = np.clip((robot.max_temperature - temperatures) / DERATING_BAND, 0, 1)
        self.torque_limit[:] = robot.peak_torque - (1 - headroom) * (
            robot.peak_torque - robot.continuous_torque
        )

    def limit(self, setpoint: Floats, state: JointState) -> Floats:
        """Limit `setpoint` in place. It must be finite, with gains of at least zero."""
        setpoint[TORQUE:, self._passive] = 0  # whatever a source asks of a joint without a drive
        robot, kp, kd, velocity = self._robot, setpoint[KP], setpoint[KD], state.velocity
        push = (
            kp * (setpoint[POSITION] - state.position) + kd * setpoint[VELOCITY] + setpoint[TORQUE]
        )
        drag = kd * velocity
        # Nearly always nothing is near a limit, and this finds that out in half the time.
        readings = np.concatenate((push - drag, push, velocity, state.position - self._centre))
        if not any_of(~(np.abs(readings) < self._comfort)):
            return setpoint
        allowed = push_allowed(push, state.position, robot.lower, robot.upper, robot.peak_torque)
        highest = self.torque_limit * clip((self._top_speed - velocity) / self._band, 0.0, 1.0)
        lowest = self.torque_limit * -clip((self._top_speed + velocity) / self._band, 0.0, 1.0)
        cut = clip(allowed, lowest + drag, highest + drag) - push
        if cut.any():
            # The target moves where it can, since some drivers carry no feed-forward torque.
            stiff = kp >= 1.0
            setpoint[POSITION] += stiff * cut / np.maximum(kp, 1.0)
            setpoint[TORQUE] += ~stiff * cut
            np.maximum(self._largest_cut, np.abs(cut), out=self._largest_cut)
        return setpoint

    def damping(self, state: JointState) -> Floats:
        """Pure damping, softened for a joint so fast that it would exceed the torque limit."""
        setpoint = damping(self._robot, state.position)
        setpoint[KD] = np.minimum(setpoint[KD], self.torque_limit / (np.abs(state.velocity) + 1e-9))
        return setpoint

    def take_limited(self) -> list[str]:
        """The joints whose commands were cut since the last call."""
        limited = np.flatnonzero(self._largest_cut > NOTICEABLE * self._robot.peak_torque)
        self._largest_cut[:] = 0
        return [self._robot.joints[i] for i in limited]

    def derated(self) -> list[str]:
        robot = self._robot
        return [robot.joints[i] for i in np.flatnonzero(self.torque_limit < robot.peak_torque)]
