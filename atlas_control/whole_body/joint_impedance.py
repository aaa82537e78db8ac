"""Joint impedance: the QP's torques as feed-forward, with a spring along the expected path.

The spring's anchor integrates the expected velocity. Where friction, a wrong mass or a load holds a
joint back, the spring winds up until it has made good the difference.
"""

import numpy as np

from atlas_control.kernels import IndexVector, OutMatrix, OutVector, Vector, kernel
from atlas_control.linalg import clamp
from atlas_control.whole_body.dynamics import PERIOD, Dynamics
from atlas_core.arrays import Floats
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
        self._losses = robot.friction[columns], robot.damping[columns]
        self._gains = damping(robot, robot.home).take(columns, axis=1)
        self._gains[KP] = robot.kp[columns]
        self._stiffness = np.maximum(robot.kp[columns], 1.0)
        stretch = SPRING_SHARE * robot.peak_torque[columns] / self._stiffness  # rad at most
        self.arms = {name: _arm(robot, dynamics, name) for name in HANDS if name in dynamics.frames}
        groups = np.arange(len(columns))
        for arm in self.arms.values():  # it yields as a whole, so the hand's force keeps its line
            groups[arm] = arm[:1]
        self._limits = stretch, groups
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
        if self._inherited is not None:
            self._anchor = position + (self._inherited - torque) / self._stiffness
            self._inherited, elapsed = None, 0.0
        anchor, setpoint = self._anchor, self._gains.copy()
        self.strain = _wind(anchor, position, velocity, self.leak, elapsed, *self._limits)
        _fill(setpoint, anchor, velocity, acceleration, torque, self._lead, *self._losses)
        return setpoint


@kernel
def _wind(
    anchor: OutVector,
    position: Vector,
    velocity: Vector,
    leak: Vector,
    elapsed: float,
    most: Vector,
    groups: IndexVector,
) -> float:
    """Move the anchors, within the `most` that a group may stretch. Returns the largest strain."""
    stretch = (anchor + velocity * elapsed - position) * (1 - leak * elapsed)
    strains = np.zeros(len(anchor))
    for i, group in enumerate(groups):
        strains[group] = max(strains[group], abs(stretch[i]) / most[i])
    for i, group in enumerate(groups):
        anchor[i] = position[i] + stretch[i] / max(strains[group], 1.0)
    return strains.max()


@kernel
def _fill(
    setpoint: OutMatrix,
    anchor: Vector,
    velocity: Vector,
    acceleration: Vector,
    torque: Vector,
    lead: float,
    friction: Vector,
    damping: Vector,
) -> None:
    for i in range(len(anchor)):
        sliding = clamp(velocity[i] / SLIDING, -1.0, 1.0)
        setpoint[POSITION, i] = anchor[i] + velocity[i] * lead
        setpoint[VELOCITY, i] = velocity[i] + acceleration[i] * lead
        setpoint[TORQUE, i] = torque[i] + friction[i] * sliding + damping[i] * velocity[i]


def _arm(robot: Robot, dynamics: Dynamics, hand: str) -> list[int]:
    """The joints that move this hand and no other target frame."""
    above = {name: set(robot.urdf.joints_above(link)) for name, link in robot.target_frames.items()}
    own = above.pop(hand).difference(*above.values())
    return [index for index, name in enumerate(dynamics.joints) if name in own]
