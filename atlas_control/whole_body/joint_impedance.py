"""Joint impedance: the QP's torques as feed-forward, with a spring along the expected path.

The spring's anchor integrates the expected velocity. Where friction, a wrong mass or a load holds a
joint back, the spring winds up until it has made good the difference.
"""

import numpy as np

from atlas_control.whole_body.dynamics import PERIOD, Dynamics
from atlas_core.arrays import Floats, clip
from atlas_core.msgs.plant_port import damping
from atlas_core.msgs.topics import HANDS
from atlas_core.msgs.types import KP, POSITION, TORQUE, VELOCITY, JointState, torque_of
from atlas_core.robot import Robot

SPRING_SHARE = 0.25  # of peak torque: the most that a spring adds, which bounds a hand's force
SLIDING = 0.1  # rad/s from which a joint's friction is fed forward in full


class JointImpedance:
    """Turns the QP's accelerations and torques into position, velocity and torque setpoints."""

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        self._dynamics, columns = dynamics, dynamics.columns
        self._lead = robot.file.latency + (PERIOD - robot.period) / 2  # s until a setpoint acts
        self._friction, self._damping = robot.friction[columns], robot.damping[columns]
        self._gains = damping(robot, robot.home).take(columns, axis=1)
        self._gains[KP] = robot.kp[columns]
        self._stiffness = np.maximum(robot.kp[columns], 1.0)
        self._stretch = SPRING_SHARE * robot.peak_torque[columns] / self._stiffness  # rad at most
        self.arms = {name: _arm(robot, dynamics, name) for name in HANDS if name in dynamics.frames}
        self.leak: Floats = np.zeros(len(columns))  # 1/s at which each spring unwinds
        self.strain = 0.0  # the share of its most that the tautest spring gives
        self._anchor: Floats = np.zeros(len(columns))
        self._inherited: Floats | None = None

    def start(self, state: JointState, setpoint: Floats | None) -> None:
        """Take over without a jump: the springs make up for the torques of `setpoint`."""
        columns = self._dynamics.columns
        self._anchor = state.position[columns]
        self._inherited = None if setpoint is None else torque_of(setpoint, state)[columns]

    def setpoint(self, acceleration: Floats, torque: Floats, elapsed: float) -> Floats:
        position, velocity = self._dynamics.joint_position, self._dynamics.joint_velocity
        stretch = (self._anchor + velocity * elapsed - position) * (1 - self.leak * elapsed)
        if self._inherited is not None:
            stretch, self._inherited = (self._inherited - torque) / self._stiffness, None
        strain = np.abs(stretch) / self._stretch
        self.strain = float(strain.max())
        if self.strain > 1:
            for arm in self.arms.values():  # as a whole, so that the hand's force keeps its line
                strain[arm] = strain[arm].max()
            stretch /= np.maximum(strain, 1.0)
        self._anchor = position + stretch

        setpoint = self._gains.copy()
        setpoint[POSITION] = self._anchor + velocity * self._lead
        setpoint[VELOCITY] = velocity + acceleration * self._lead
        sliding = clip(velocity / SLIDING, -1.0, 1.0)
        setpoint[TORQUE] = torque + self._friction * sliding + self._damping * velocity
        return setpoint


def _arm(robot: Robot, dynamics: Dynamics, hand: str) -> list[int]:
    """The joints that move this hand and no other target frame."""
    above = {name: set(robot.urdf.joints_above(link)) for name, link in robot.target_frames.items()}
    own = above.pop(hand).difference(*above.values())
    return [index for index, name in enumerate(dynamics.joints) if name in own]
