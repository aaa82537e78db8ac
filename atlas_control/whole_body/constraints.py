"""What the QP must respect. Its variables are the accelerations a, then a wrench f for each foot.

A wrench is in odom's axes, about the middle of the sole, and for each kg of the robot. The laws of
physics are hard constraints. Distances are kept by soft ones, since a state may start beyond them.
"""

import math
from functools import lru_cache

import numpy as np

from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.problem import EQUAL, HARD, SOFT, UNBOUNDED, QpBuilder
from atlas_core.arrays import Floats, clip
from atlas_core.robot import Robot

FRICTION = 0.7  # along each of a sole's axes, which is 1.0 diagonally
CALM_FRICTION = 0.5  # between steps there is no need to go so near to slipping
PRESSURE_AREA = 0.9  # of a sole's length and width
SPARE = 0.015  # N/kg or N·m/kg inside each of those limits, so a planted foot is never idle
TORQUE_SHARE = 0.9  # of a drive's limit; the rest is for the joint's spring
APPROACH = 9.0  # 1/s: the speed allowed for each unit of distance that is left
BRAKING = 40.0  # 1/s: the deceleration for each unit of speed beyond that
RETREAT = 0.15  # m/s or rad/s at most, from beyond a limit


def equations_of_motion(dynamics: Dynamics) -> Floats:
    """The matrix E of E (a, f) + h = Sᵀ τ, which is [M, -m J₁ᵀ, -m J₂ᵀ]."""
    contacts = [foot.jacobian.T * -dynamics.mass for foot in dynamics.feet]
    return np.concatenate((dynamics.inertia, *contacts), axis=1)


def floating_base(qp: QpBuilder, motion: Floats, bias: Floats) -> None:
    """Require that no motor drives the base: the first six rows of E (a, f) + h are zero."""
    rest = -bias[:6]
    qp.add_constraint(motion[:6], rest, rest, EQUAL)


def contact_wrench_cone(
    qp: QpBuilder, wrench: slice, half_size: complex, yaw: float, *, settled: bool
) -> None:
    """Keep friction and centre of pressure within a level sole of half length X and half width Y.

    In its axes, |fx|, |fy| ≤ μ fz, |τx| ≤ Y fz, |τy| ≤ X fz, and |τz| ≤ μ (X + Y) fz / 2.
    """
    cone = _wrench_cone(half_size, round(yaw, 2), CALM_FRICTION if settled else FRICTION)
    qp.add_constraint(cone, SPARE, UNBOUNDED, HARD, wrench.start)


def zero_wrench(qp: QpBuilder, wrench: slice) -> None:
    """Require f = 0 of a foot that is in the air."""
    qp.bound(wrench, 0.0, 0.0, EQUAL)


def velocity_damper(qp: QpBuilder, rows: Floats, distances: Floats, rates: Floats) -> None:
    """Keep distances d, with d'' = rows a, positive: d'' ≥ -braking (d' + approach · d)."""
    qp.add_constraint(rows, -_slack(distances, rates, UNBOUNDED), UNBOUNDED, SOFT)


class JointLimits:
    """Brakes each joint before the ends of its range (rad), and at its top speed (rad/s)."""

    def __init__(self, lower: Floats, upper: Floats, speed: Floats) -> None:
        self.lower, self.upper, self.speed = lower, upper, speed

    def add(self, qp: QpBuilder, dynamics: Dynamics) -> None:
        position, velocity = dynamics.joint_position, dynamics.joint_velocity
        down = _slack(position - self.lower, velocity, self.speed)
        up = _slack(self.upper - position, -velocity, self.speed)
        qp.bound(dynamics.driven, -down, up, SOFT)


class TorqueLimits:
    """Keeps each torque under the drive's torque-speed curve.

    Peak torque holds up to the corner speed, and then falls to zero at the no-load speed.
    """

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        columns = dynamics.columns
        self._peak = TORQUE_SHARE * robot.peak_torque[columns]
        self._slope = self._peak / (robot.no_load_speed - robot.corner_speed)[columns]
        self._stall = self._slope * robot.no_load_speed[columns]

    def add(self, qp: QpBuilder, rows: Floats, bias: Floats, velocity: Floats) -> None:
        """Bound the torques τ = rows (a, f) + bias, in N·m."""
        lost = self._slope * velocity
        highest = np.minimum(self._stall - lost, self._peak)
        lowest = -np.minimum(self._stall + lost, self._peak)
        qp.add_constraint(rows, lowest - bias, highest - bias, HARD)


class PassiveJoints:
    """Keeps the joints without a drive to their linkage, and moves their torques to the drives.

    With q̇ = G q̇, accelerations obey (I - G) a = 0 and the drives give Gᵀ τ, by virtual work. A
    joint with a spring counts as rigid, and a free one must have τ = 0.
    """

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        self._linkage, self._dynamics, names = robot.linkage, dynamics, dynamics.joints
        self._passive = robot.passive[dynamics.columns]
        self._among = np.ix_(dynamics.columns, dynamics.columns)
        self._sprung = self._passive & [robot.urdf.joints[name].stiffness > 0 for name in names]
        self._bound = self._sprung | np.isin(names, list(robot.linkage.dependent))

    def constrain(self, qp: QpBuilder, position: Floats) -> Floats:
        """Require (I - G) x = 0 of accelerations or of small steps x, and return G."""
        coupling = self._linkage.coupling(position)[self._among] * ~self._sprung
        rows = (np.eye(len(coupling)) - coupling)[self._bound]
        qp.add_constraint(rows, 0.0, 0.0, EQUAL, self._dynamics.driven.start)
        return coupling

    def add(
        self, qp: QpBuilder, position: Floats, rows: Floats, bias: Floats
    ) -> tuple[Floats, Floats]:
        """Take the joints' torques τ = rows (a, f) + bias, and return the same for the drives."""
        transposed, free = self.constrain(qp, position).T, self._passive & ~self._bound
        rows, bias = transposed.dot(rows), transposed.dot(bias)
        qp.add_constraint(rows[free], -bias[free], -bias[free], EQUAL)
        return rows * ~self._passive[:, None], bias * ~self._passive


def passive_joints(robot: Robot, dynamics: Dynamics) -> PassiveJoints | None:
    """Return the constraint, if any of the QP's joints needs it."""
    return PassiveJoints(robot, dynamics) if robot.passive[dynamics.columns].any() else None


def _slack(distance: Floats, rate: Floats, speed: Floats | float) -> Floats:
    """The acceleration towards a limit that may still be had."""
    return BRAKING * (clip(APPROACH * distance, -RETREAT, speed) + rate)


@lru_cache(maxsize=8)
def _wrench_cone(half_size: complex, yaw: float, friction: float) -> Floats:
    length, width = PRESSURE_AREA * half_size.real, PRESSURE_AREA * half_size.imag
    cos, sin = math.cos(yaw), math.sin(yaw)
    to_sole = np.kron(np.eye(2), [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    parts = to_sole[[0, 1, 3, 4, 5]]
    limits = [friction, friction, width, length, friction * (length + width) / 2]
    pressing = np.outer(limits, to_sole[2])
    return np.concatenate((pressing - parts, pressing + parts))
