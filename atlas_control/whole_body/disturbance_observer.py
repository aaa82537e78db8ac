"""A disturbance observer on the centroidal momentum, which also filters the QP's velocities.

Velocities are predicted with the accelerations that the QP chose, and corrected by measurement. The
residual, mapped to the centre of mass and integrated, is the wrench that the model lacks, such as
that of a load. The state estimator, on which this builds, is `state_estimator.py`.
"""

import numpy as np

from atlas_control.kernels import IndexVector, Matrix, OutMatrix, OutVector, Vector, kernel
from atlas_control.linalg import assign, clamp, dot, exp3, log3, matmul
from atlas_control.state_estimator import StateEstimator
from atlas_control.whole_body.dynamics import Dynamics
from atlas_core.arrays import Floats
from atlas_core.msgs.types import JointState
from atlas_core.robot import GRAVITY

VELOCITY_RATE = 60.0  # 1/s; higher trusts measured velocities more, and the model less
ENCODER_RATE = 40.0  # 1/s; below it, a joint's speed is taken from its angle, which is less noisy
ROTATION_RATE = 4.0  # 1/s; higher trusts the IMU's orientation more, and its gyro less
FOOTHOLD_RATE = 10.0  # 1/s; higher trusts the footholds more, and the accelerometer less
SLIP = 0.003  # m; a foot that is further from its foothold has slipped or rocked
OBSERVER_GAINS = np.array([1.5, 1.5, 6.0, 1.5, 1.5, 1.5])  # 1/s
MAX_RESIDUAL = np.array([0.6, 0.6, 2.0, 0.3, 0.3, 0.3])  # N/kg and N·m/kg; more is an impact
MAX_DISTURBANCE = np.array([1.5, 1.5, 5.0, 1.5, 1.5, 0.5])


class DisturbanceObserver:
    """Gives the QP a low-noise state, and an estimate of the external wrench and the true mass."""

    def __init__(self, dynamics: Dynamics, state: JointState, estimator: StateEstimator) -> None:
        self._dynamics, self._estimator = dynamics, estimator
        self.rotation: Floats = np.eye(3)  # of the base, in odom
        self.position: Floats = np.zeros(3)
        self.velocity = dynamics.body.velocity(state.velocity)  # as pinocchio has it
        self._measured, self._residual = np.zeros((2, len(self.velocity)))
        self._joints = dynamics.body.columns, dynamics.body.velocity_rows
        self._samples, self._travelled = 1, state.position.copy()
        self._wrench: Floats = np.zeros(6)  # at the centre of mass, per kg, in odom's axes
        self.disturbance = np.zeros(6)  # the same without its upward force
        self.mass_ratio = 1.0  # the robot's mass over the model's, which stands for that force
        if dynamics.floating:
            self.rotation, linear, self._spin, self._drift = map(np.copy, estimator.inertial())
            linear = linear - self._drift
            self.position = estimator.position.copy()
            if dynamics.stands:
                self.velocity[:6] = *linear.dot(self.rotation), *self._spin
        dynamics.update(state.position, self.velocity, self.position, self.rotation)

    def update(
        self, state: JointState, acceleration: Floats, elapsed: float, *, integrate: bool
    ) -> None:
        """Predict with the QP's last acceleration, correct by measurement, and update `dynamics`.

        The disturbance changes only if `integrate`, since a landing foot is no load.
        """
        dynamics, estimator, measured = self._dynamics, self._estimator, self._measured
        _joint_speeds(
            measured, self._travelled, *self._joints, state.position, state.velocity, elapsed
        )
        if dynamics.floating:
            rotation, linear, spin, _ = estimator.inertial()
            self._samples += 1  # at first, their mean
            trust = max(ROTATION_RATE * elapsed, 1 / self._samples)
            _fuse(self.rotation, self._spin, spin, elapsed, rotation, trust)
            if dynamics.stands:
                _base_twist(
                    measured, self.position, self.rotation, linear, self._drift, spin, elapsed
                )
            else:  # goals go along with the heading, so only the base's bobbing and rocking count
                up = self.rotation[2]
                measured[:3], measured[3:6] = linear[2] * up, spin - spin.dot(up) * up
                self.position[:] = estimator.position
        _filter(self.velocity, self._residual, dynamics.free, acceleration, measured, elapsed)
        if dynamics.stands and integrate:
            wrenches = self._wrench, self.disturbance
            self.mass_ratio = _integrate(
                *wrenches, dynamics.centroidal_map, self._residual, elapsed
            )
        dynamics.update(state.position, self.velocity, self.position, self.rotation)

    def anchor(self, error: Floats, elapsed: float) -> None:
        """Correct the base's position by the footholds' `error`, so that odom does not drift."""
        _anchor(self.position, self._estimator.position, self._drift, error, elapsed)


@kernel
def _joint_speeds(
    measured: OutVector,
    travelled: OutVector,
    columns: IndexVector,
    rows: IndexVector,
    position: Vector,
    speed: Vector,
    elapsed: float,
) -> None:
    """A complementary filter of the measured speeds and the angles' change."""
    for i, joint in enumerate(columns):
        neglected = position[joint] - travelled[joint] - speed[joint] * elapsed
        measured[rows[i]] = speed[joint] + neglected * ENCODER_RATE
        travelled[joint] += measured[rows[i]] * elapsed


@kernel
def _fuse(
    rotation: OutMatrix, before: OutVector, spin: Vector, elapsed: float, imu: Matrix, trust: float
) -> None:
    """Turn by the gyro, and then by the share `trust` of the way to the IMU's rotation."""
    turned = matmul(rotation, exp3((before + spin) * (elapsed / 2)))
    assign(rotation, matmul(turned, exp3(log3(matmul(turned.T, imu)) * trust)))
    assign(before, spin)


@kernel
def _base_twist(
    measured: OutVector,
    position: OutVector,
    rotation: Matrix,
    velocity: Vector,
    drift: Vector,
    spin: Vector,
    elapsed: float,
) -> None:
    linear = velocity - drift
    for axis in range(3):
        measured[axis], measured[3 + axis] = dot(linear, rotation[:, axis]), spin[axis]
        position[axis] += linear[axis] * elapsed


@kernel
def _filter(
    velocity: OutVector,
    residual: OutVector,
    free: IndexVector,
    acceleration: Vector,
    measured: Vector,
    elapsed: float,
) -> None:
    """Predict and correct the velocity. The residual is an acceleration."""
    for i in range(len(free)):
        velocity[free[i]] += acceleration[i] * elapsed
    for i in range(len(velocity)):
        residual[i] = (measured[i] - velocity[i]) * VELOCITY_RATE
        velocity[i] += residual[i] * elapsed


@kernel
def _integrate(
    wrench: OutVector, level: OutVector, centroidal_map: Matrix, residual: Vector, elapsed: float
) -> float:
    """Return the mass ratio, which stands for the upward force that `level` lacks."""
    for i in range(6):
        lacking = clamp(dot(centroidal_map[i], residual), -MAX_RESIDUAL[i], MAX_RESIDUAL[i])
        change = lacking * OBSERVER_GAINS[i] * elapsed
        wrench[i] = level[i] = clamp(wrench[i] + change, -MAX_DISTURBANCE[i], MAX_DISTURBANCE[i])
    level[2] = 0.0
    return 1 - wrench[2] / GRAVITY


@kernel
def _anchor(
    position: OutVector, estimate: OutVector, drift: OutVector, error: Vector, elapsed: float
) -> None:
    for axis in range(3):
        position[axis] += error[axis] * 2 * FOOTHOLD_RATE * elapsed
        drift[axis] -= clamp(error[axis], -SLIP, SLIP) * FOOTHOLD_RATE**2 * elapsed
    assign(estimate, position[:2])
