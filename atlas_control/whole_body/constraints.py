"""What the QP must respect. Its variables are the accelerations a, then a wrench f for each foot.

A wrench is in odom's axes, about the middle of the sole, and for each kg of the robot. The laws of
physics are hard constraints. Distances are kept by soft ones, since a state may start beyond them.
"""

import math

import numpy as np

from atlas_control.kernels import (
    IndexVector,
    Matrix,
    OutMatrix,
    OutVector,
    Vector,
    in_kernels,
    kernel,
)
from atlas_control.linalg import clamp, dot
from atlas_control.whole_body.active_set import EQUAL, HARD, SOFT
from atlas_control.whole_body.dynamics import BASE, Dynamics
from atlas_control.whole_body.problem import NO_LIMIT, ZEROS, Qp, add_constraints, bound, set_bounds
from atlas_core.arrays import Floats
from atlas_core.robot import Robot

FRICTION = 0.7  # along each of a sole's axes, which is 1.0 diagonally
CALM_FRICTION = 0.5  # between steps there is no need to go so near to slipping
PRESSURE_AREA = 0.9  # of a sole's length and width
SPARE = 0.015  # N/kg or N·m/kg inside each of those limits, so a planted foot is never idle
TORQUE_SHARE = 0.9  # of a drive's limit; the rest is for the joint's spring
APPROACH = 9.0  # 1/s: the speed allowed for each unit of distance that is left
BRAKING = 40.0  # 1/s: the deceleration for each unit of speed beyond that
RETREAT = 0.15  # m/s or rad/s at most, from beyond a limit


class EquationsOfMotion:
    """E (a, f) + h = Sᵀ τ, where E is [M, -m J₁ᵀ, -m J₂ᵀ]. The base's rows have no motor."""

    def __init__(self, dynamics: Dynamics) -> None:
        size, contacts = dynamics.size, dynamics.contact_jacobian
        self.matrix, self.bias = np.zeros((size, size + len(contacts))), np.zeros(size)
        self.torques: tuple[Floats, Floats] = (
            self.matrix[dynamics.driven],
            self.bias[dynamics.driven],
        )
        self._model = dynamics.inertia, dynamics.bias, dynamics.free, contacts, dynamics.mass
        self._base = dynamics.centroidal_map, dynamics.frames[BASE].rotation

    def add(self, qp: Qp, disturbance: Floats, mass_ratio: float) -> None:
        """Update E and h, and require that no motor drives a standing base.

        `disturbance` is a wrench per kg at the centre of mass, whose moment acts on the base.
        """
        _equations(qp, self.matrix, self.bias, *self._model, *self._base, disturbance, mass_ratio)


@kernel
def _equations(
    qp: Qp,
    matrix: OutMatrix,
    bias: OutVector,
    inertia: Matrix,
    forces: Vector,
    free: IndexVector,
    contacts: Matrix,
    mass: float,
    centroidal_map: Matrix,
    base_rotation: Matrix,
    disturbance: Vector,
    ratio: float,
) -> None:
    size = len(free)
    for row in range(size):
        bias[row] = ratio * forces[free[row]]
        for column in range(size):
            matrix[row, column] = ratio * inertia[free[column], free[row]]
        for column in range(len(contacts)):
            matrix[row, size + column] = -ratio * mass * contacts[column, row]
    if len(contacts):
        for row in range(size):
            bias[row] -= ratio * mass * dot(disturbance[:3], centroidal_map[:, row])
        for axis in range(3):
            bias[3 + axis] -= ratio * mass * dot(disturbance[3:], base_rotation[:, axis])
        add_constraints(qp, 0, matrix[:6], -bias[:6], -bias[:6], EQUAL)


@in_kernels
def contact_wrench_cone(qp: Qp, first: int, half_size: complex, yaw: float, settled: bool) -> None:
    """Keep friction and centre of pressure within a level sole of half length X and half width Y.

    In its axes, |fx|, |fy| ≤ μ fz, |τx| ≤ Y fz, |τy| ≤ X fz, and |τz| ≤ μ (X + Y) fz / 2.
    """
    length, width = PRESSURE_AREA * half_size.real, PRESSURE_AREA * half_size.imag
    friction, cos, sin = CALM_FRICTION if settled else FRICTION, math.cos(yaw), math.sin(yaw)
    for sign in (-1.0, 1.0):
        x, y = sign * cos, sign * sin
        cone = np.array(
            (
                (x, y, friction, 0.0, 0.0, 0.0),
                (-y, x, friction, 0.0, 0.0, 0.0),
                (0.0, 0.0, width, x, y, 0.0),
                (0.0, 0.0, length, -y, x, 0.0),
                (0.0, 0.0, friction * (length + width) / 2, 0.0, 0.0, sign),
            )
        )
        add_constraints(qp, first, cone, np.full(5, SPARE), NO_LIMIT, HARD)


def zero_wrench(qp: Qp, first: int) -> None:
    """Require f = 0 of a foot that is in the air."""
    set_bounds(qp, first, ZEROS[:6], ZEROS, EQUAL)


@in_kernels
def _slack(distance: float, rate: float, speed: float) -> float:
    """The acceleration towards a limit that may still be had."""
    return BRAKING * (clamp(APPROACH * distance, -RETREAT, speed) + rate)


@kernel
def velocity_damper(qp: Qp, rows: Matrix, distances: Vector, rates: Vector) -> None:
    """Keep distances d, with d'' = rows a, positive: d'' ≥ -braking (d' + approach · d)."""
    least = np.empty(len(distances))
    for i in range(len(least)):
        least[i] = -_slack(distances[i], rates[i], math.inf)
    add_constraints(qp, 0, rows, least, NO_LIMIT, SOFT)


class JointLimits:
    """Brakes each joint before the ends of its range (rad), and at its top speed (rad/s)."""

    def __init__(self, lower: Floats, upper: Floats, speed: Floats) -> None:
        self.lower, self.upper, self.speed = lower, upper, speed

    def add(self, qp: Qp, dynamics: Dynamics) -> None:
        state = dynamics.joint_position, dynamics.joint_velocity
        _brake(qp, dynamics.driven.start, *state, self.lower, self.upper, self.speed)


@kernel
def _brake(
    qp: Qp,
    first: int,
    position: Vector,
    velocity: Vector,
    lower: Vector,
    upper: Vector,
    speed: Vector,
) -> None:
    for i in range(len(position)):
        down = _slack(position[i] - lower[i], velocity[i], speed[i])
        up = _slack(upper[i] - position[i], -velocity[i], speed[i])
        bound(qp, first + i, -down, up, SOFT)


class TorqueLimits:
    """Keeps each torque under the drive's torque-speed curve.

    Peak torque holds up to the corner speed, and then falls to zero at the no-load speed.
    """

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        columns = dynamics.columns
        peak = TORQUE_SHARE * robot.peak_torque[columns]
        slope = peak / (robot.no_load_speed - robot.corner_speed)[columns]
        self._curve = dynamics.joint_velocity, peak, slope * robot.no_load_speed[columns], slope

    def add(self, qp: Qp, rows: Floats, bias: Floats) -> None:
        """Bound the torques τ = rows (a, f) + bias, in N·m."""
        _limit_torques(qp, rows, bias, *self._curve)


@kernel
def _limit_torques(
    qp: Qp, rows: Matrix, bias: Vector, velocity: Vector, peak: Vector, stall: Vector, slope: Vector
) -> None:
    least, most = np.empty(len(bias)), np.empty(len(bias))
    for i in range(len(bias)):
        least[i] = -min(stall[i] + slope[i] * velocity[i], peak[i]) - bias[i]
        most[i] = min(stall[i] - slope[i] * velocity[i], peak[i]) - bias[i]
    add_constraints(qp, 0, rows, least, most, HARD)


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

    def constrain(self, qp: Qp, position: Floats) -> Floats:
        """Require (I - G) x = 0 of accelerations or of small steps x, and return G."""
        coupling = self._linkage.coupling(position)[self._among] * ~self._sprung
        rows = (np.eye(len(coupling)) - coupling)[self._bound]
        add_constraints(qp, self._dynamics.driven.start, rows, ZEROS, ZEROS, EQUAL)
        return coupling

    def add(self, qp: Qp, position: Floats, rows: Floats, bias: Floats) -> tuple[Floats, Floats]:
        """Take the joints' torques τ = rows (a, f) + bias, and return the same for the drives."""
        transposed, free = self.constrain(qp, position).T, self._passive & ~self._bound
        rows, bias = transposed.dot(rows), transposed.dot(bias)
        add_constraints(qp, 0, rows[free], -bias[free], -bias[free], EQUAL)
        return rows * ~self._passive[:, None], bias * ~self._passive


def passive_joints(robot: Robot, dynamics: Dynamics) -> PassiveJoints | None:
    """Return the constraint, if any of the QP's joints needs it."""
    return PassiveJoints(robot, dynamics) if robot.passive[dynamics.columns].any() else None
