"""Lets through only joint states and IMU samples that can be trusted."""

import math

import numpy as np

from atlas_control.faults import RaiseFault
from atlas_core.arrays import Floats, any_of
from atlas_core.msgs.joint_order import arranged_state
from atlas_core.msgs.plant_port import MAX_GAP
from atlas_core.msgs.types import ImuSample, JointState, Mode, torque_of
from atlas_core.robot import Robot
from atlas_core.robot.end_stops import MARGIN

STATE_TIMEOUT = MAX_GAP + 0.02  # s; longer, so that the plant has the robot before it is damped
IMU_TIMEOUT = MAX_GAP  # s of plant time
STALL_TIME = 0.05  # s between two passes of a loop, or two states, that is more than jitter
FROZEN_TIME = 0.1  # s; a live gyro, or the encoder of a moving joint, never repeats for so long
FROZEN_TORQUE = 0.2  # of peak torque: a change that is well beyond a joint's friction
FROZEN_SPEED = 0.2  # rad/s, at which even a coarse encoder counts within FROZEN_TIME
ABSURD = 1e6  # a reading beyond this is as useless as an infinite one, and would overflow


class SensorMonitor:
    """Keeps the last good state and IMU sample, and raises a fault for each bad or missing one."""

    def __init__(self, robot: Robot, raise_fault: RaiseFault, state_timeout: float) -> None:
        self._robot, self._raise, self._state_timeout = robot, raise_fault, state_timeout
        self.state: JointState | None = None  # the last good one, in the robot's order
        self.imu: ImuSample | None = None
        self._heard = self._looked = math.inf  # monotonic
        self._woke, self._stall = -math.inf, 0.0  # when its last stall ended, and how long it was
        self._resuming_until = -math.inf  # plant time
        self._readings = {"state": (b"", 0.0), "imu": (b"", 0.0)}  # each with when it first came

    def take(
        self,
        state: JointState | None,
        imu: ImuSample | None,
        now: float,
        *,
        active: bool,
        balancing: bool,
    ) -> JointState | None:
        """The state to act on, if this is one. Gaps are no fault unless the robot is `active`."""
        if (away := now - self._looked) > STALL_TIME:  # that time is not the plant's fault
            self._woke, self._stall, self._heard = now, away, self._heard + away
        self._looked = now
        if state is not None:
            state = self._check_state(state, active)
        if state is not None:
            self.state, self._heard = state, now
        elif active and self.is_silent(now):
            self._raise("state_late", f"no usable joint state for {now - self._heard:.3f} s")
        if imu is not None:
            self._check_imu(imu)
        if state is None or self.imu is None:
            return None
        if (lag := state.stamp - self.imu.stamp) > IMU_TIMEOUT and active and not state.takeover:
            self._raise("imu_late", f"the last usable IMU sample is {lag:.3f} s old")
        self._check_frozen(state, self.imu, balancing)
        return state

    def is_silent(self, now: float) -> bool:
        return self.state is None or now - self._heard > self._state_timeout

    def expect_hand_back(self) -> None:
        """For a moment the plant's states will still say that it has taken over."""
        assert self.state is not None
        self._resuming_until = self.state.stamp + MAX_GAP

    def _check_state(self, state: JointState, active: bool) -> JointState | None:
        joints, last = self._robot.joints, self.state
        if state.names != joints and (missing := [j for j in joints if j not in state.names]):
            self._raise("joint_missing", f"joint_states lacks {', '.join(missing[:5])}")
            return None
        state = arranged_state(state, joints)
        if not _sane(state.position.dot(state.position) + state.velocity.dot(state.velocity)):
            worst = np.argmax(np.abs(state.position) + np.abs(state.velocity))
            self._raise("state_not_finite", f"the state of {joints[worst]} is not finite")
            return None
        if last is None:
            return state
        gap = state.stamp - last.stamp
        if state.plant != last.plant:
            self._raise("plant_restarted", f"the plant was '{last.plant}' and is '{state.plant}'")
        elif -MAX_GAP <= gap <= 0:
            self._raise("state_out_of_order", f"a joint state went back by {-gap:.3f} s")
            return None
        elif gap > 0 and (not active or last.cradled):  # start-up may stutter
            pass
        elif gap > 0 and state.takeover not in ("", Mode.ESTOP):
            if state.stamp > self._resuming_until:
                self._raise(*self._cause_of_takeover(gap))
        elif not 0 < gap <= STATE_TIMEOUT:
            self._raise("clock_jump", f"plant time moved by {gap:+.3f} s between two ticks")
        return state

    def _cause_of_takeover(self, gap: float) -> tuple[str, str]:
        """The fault that explains why the plant has stopped waiting for this controller."""
        if self._looked - self._woke < MAX_GAP:  # old states may have come first
            return "controller_stalled", f"the controller was frozen for {self._stall:.2f} s"
        if self._looked - self._heard > STALL_TIME:
            return "state_late", f"no usable joint state for {gap:.3f} s"
        if gap > STALL_TIME:  # it froze just after it had read the clock
            return "controller_stalled", f"the controller was frozen for {gap:.2f} s"
        return "command_late", f"no command has reached the plant for {MAX_GAP:g} s"

    def _check_imu(self, imu: ImuSample) -> None:
        if not is_sane_imu(imu.orientation, imu.angular_velocity, imu.acceleration):
            self._raise("imu_not_finite", "an IMU sample is not finite, or has no unit quaternion")
        elif self.imu and 0 < (back := self.imu.stamp - imu.stamp) <= MAX_GAP:
            self._raise("imu_out_of_order", f"an IMU sample went back by {back:.3f} s")
        else:
            self.imu = imu

    def _check_frozen(self, state: JointState, imu: ImuSample, balancing: bool) -> None:
        """Coarse encoders repeat on a robot that stands still, so that alone is no fault."""

        def repeats(sensor: str, reading: bytes, stamp: float) -> bool:
            if reading != self._readings[sensor][0] or not balancing:
                self._readings[sensor] = reading, stamp
            return stamp - self._readings[sensor][1] > FROZEN_TIME

        cause, gyro = f"the same reading for {FROZEN_TIME} s", imu.angular_velocity
        reading = state.position.tobytes() + state.velocity.tobytes()
        joints_repeat = repeats("state", reading, state.stamp)
        if joints_repeat and np.abs([*state.velocity, *gyro]).max() > FROZEN_SPEED:
            self._raise("state_frozen", cause)
        if repeats("imu", gyro.tobytes(), imu.stamp):
            self._raise("imu_frozen", cause)


class FrozenJointMonitor:
    """Finds a joint whose position and velocity repeat exactly while it is driven to move.

    Repeating alone is no fault, since a coarse encoder on a still robot does that. The joint must
    also report a speed, or its commanded torque must have left the value that it had when the
    joint stopped. Torque does not count at an end stop, and fingers, which grip, are not watched.
    """

    def __init__(self, robot: Robot, raise_fault: RaiseFault) -> None:
        self._robot, self._raise = robot, raise_fault
        self._threshold = FROZEN_TORQUE * robot.peak_torque
        self._last: JointState | None = None
        self._setpoint: Floats = np.empty(0)  # that answered `_last`
        self._torque_at_rest: Floats | None = None  # None while no joint repeats
        self._driven_for: Floats = np.zeros(len(robot.joints))  # s

    def forget(self) -> None:
        """Call while the robot is limp."""
        self._last = None

    def check(self, state: JointState, setpoint: Floats) -> None:
        """`setpoint` is the command that answers `state`."""
        robot, last, last_setpoint = self._robot, self._last, self._setpoint
        self._last, self._setpoint = state, setpoint
        position, velocity = state.position, state.velocity
        if last is None or not any_of(repeats := (position == last.position) & self._robot.limbs):
            self._torque_at_rest = None  # the usual case, which must cost the loop little
            return
        if self._torque_at_rest is None:
            self._torque_at_rest, self._driven_for[:] = torque_of(last_setpoint, last), 0
        torque = torque_of(setpoint, state)
        repeats &= velocity == last.velocity
        self._torque_at_rest = np.where(repeats, self._torque_at_rest, torque)
        self._driven_for *= repeats
        driven = np.abs(torque - self._torque_at_rest) > self._threshold
        driven &= (robot.lower + MARGIN < position) & (position < robot.upper - MARGIN)
        driven |= repeats & (np.abs(velocity) > FROZEN_SPEED)
        self._driven_for += driven * min(state.stamp - last.stamp, 5 * robot.period)
        if self._driven_for[joint := self._driven_for.argmax()] > FROZEN_TIME:
            self._raise(
                "joint_frozen",
                f"{robot.joints[joint]} stays at exactly {position[joint]:.3f} rad although it "
                "should move: its readings have stopped, or it is jammed",
            )


def is_sane_imu(orientation: Floats, angular_velocity: Floats, acceleration: Floats) -> bool:
    """Whether an IMU sample is finite and has a unit quaternion."""
    rates = angular_velocity.dot(angular_velocity) + acceleration.dot(acceleration)
    return _sane(rates) and bool(0.9 < orientation.dot(orientation) < 1.1)


def _sane(sum_of_squares: Floats) -> bool:
    return bool(sum_of_squares < ABSURD**2)  # false for not-a-number too
