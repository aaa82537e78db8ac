"""A disturbance observer on the centroidal momentum, which also filters the QP's velocities.

Velocities are predicted with the accelerations that the QP chose, and corrected by measurement. The
residual, mapped to the centre of mass and integrated, is the wrench that the model lacks, such as
that of a load. The state estimator, on which this builds, is `state_estimator.py`.
"""

import numpy as np
import pinocchio

from atlas_control.state_estimator import StateEstimator
from atlas_control.whole_body.dynamics import Dynamics
from atlas_core.arrays import Floats, clip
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
        self._samples, self._travelled = 1, state.position.copy()
        self._wrench: Floats = np.zeros(6)  # at the centre of mass, per kg, in odom's axes
        self.disturbance = np.zeros(6)  # the same without its upward force
        self.mass_ratio = 1.0  # the robot's mass over the model's, which stands for that force
        if dynamics.floating:
            self.rotation, linear, self._spin, self._drift = estimator.inertial()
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
        dynamics, estimator = self._dynamics, self._estimator
        self.velocity[dynamics.free] += acceleration * elapsed
        self._travelled += state.velocity * elapsed
        neglected = (state.position - self._travelled) * ENCODER_RATE
        self._travelled += neglected * elapsed
        measured = dynamics.body.velocity(state.velocity + neglected)
        if dynamics.floating:
            rotation, linear, spin, _ = estimator.inertial()
            turned = self.rotation.dot(pinocchio.exp3((spin + self._spin) * (elapsed / 2)))
            self._samples += 1  # at first, their mean
            trust = max(ROTATION_RATE * elapsed, 1 / self._samples)
            error = pinocchio.log3(turned.T.dot(rotation)) * trust
            self.rotation, self._spin = turned.dot(pinocchio.exp3(error)), spin
            if dynamics.stands:
                linear = linear - self._drift
                measured[:3], measured[3:6] = linear.dot(self.rotation), spin
                self.position = self.position + linear * elapsed
            else:  # goals go along with the heading, so only the base's bobbing and rocking count
                up = self.rotation[2]
                measured[:3], measured[3:6] = linear[2] * up, spin - spin.dot(up) * up
                self.position = estimator.position.copy()
        residual = (measured - self.velocity) * VELOCITY_RATE  # an acceleration
        self.velocity = self.velocity + residual * elapsed
        if dynamics.stands and integrate:
            self._integrate(dynamics.centroidal_map.dot(residual), elapsed)
        dynamics.update(state.position, self.velocity, self.position, self.rotation)

    def anchor(self, error: Floats, elapsed: float) -> None:
        """Correct the base's position by the footholds' `error`, so that odom does not drift."""
        self.position = self.position + error * (2 * FOOTHOLD_RATE * elapsed)
        self._drift = self._drift - clip(error, -SLIP, SLIP) * (FOOTHOLD_RATE**2 * elapsed)
        self._estimator.position[:2] = self.position[:2]

    def _integrate(self, wrench: Floats, elapsed: float) -> None:
        change = clip(wrench, -MAX_RESIDUAL, MAX_RESIDUAL) * OBSERVER_GAINS * elapsed
        self._wrench = clip(self._wrench + change, -MAX_DISTURBANCE, MAX_DISTURBANCE)
        self.mass_ratio = 1 - float(self._wrench[2]) / GRAVITY
        self.disturbance[:] = self._wrench
        self.disturbance[2] = 0.0
