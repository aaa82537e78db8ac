"""Explains the torques of sliding joints by the model, with given signs and zeros.

torque = inverse dynamics(sign * reading - zero) + friction * sign(speed) + what a model gets wrong

The last term is linear in errors of the masses, centres of mass, torque constants, zeros and the
IMU's level, each with a Gaussian prior. They are marginalised out, as in Bayesian linear
regression. So a fault is seen only by the part of its effect that no such errors could have.
"""

import math

import numpy as np
import pinocchio

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody
from atlas_learn.identify.selftest.recording import Recording

# Standard deviations on a sound robot
MASS_ERROR = 0.05  # of each link's
CENTRE_ERROR = 0.003  # m, of its centre of mass along each axis
TORQUE_CONSTANT_ERROR = 0.05
TORQUE_BIAS = 0.002  # of peak torque
ZERO_SCATTER = math.radians(0.5)
LEVEL_ERROR = 0.15  # m/s² on each axis of the accelerometer, which is 0.9°
LOAD_FRICTION_ERROR = 0.05
NOISE, FRICTION_RIPPLE = 0.001, 0.15  # of peak torque and of friction, in one window


class TorqueFit:
    """Vectors have an entry for each window in which a joint slid, in units of its noise."""

    def __init__(
        self,
        robot: Robot,
        recording: Recording,
        signs: Floats,
        zeros: Floats | None = None,
        extra_mass: Floats | None = None,
        noise: Floats | None = None,
    ) -> None:
        """A joint's true angle is sign * reading - zero. `extra_mass` is a share of its link's."""
        self._robot, self._recording, self.signs = robot, recording, signs
        self.zeros = np.zeros(len(signs)) if zeros is None else zeros
        self.extra_mass = np.zeros(len(signs)) if extra_mass is None else extra_mass
        self._body = RigidBody(robot, floating=False)
        self._windows = np.flatnonzero(recording.sliding.any(axis=1))
        self._sliding = recording.sliding[self._windows]
        self.joint_of = np.nonzero(self._sliding)[1]  # of each entry
        own = self.joint_of[:, None] == np.arange(len(signs))
        speed = recording.velocity[self._windows][self._sliding]
        way, counts = np.sign(speed), np.maximum(own.sum(axis=0), 1)

        self._model = self._torques(signs)
        measured = (recording.torque[self._windows] * robot.torque_constant_ratio)[self._sliding]
        error, load = measured - self._model, np.abs(self._model)
        forwards, backwards = own & (way > 0)[:, None], own & (way < 0)[:, None]
        means = [error @ side / np.maximum(side.sum(axis=0), 1) for side in (forwards, backwards)]
        self.drag: Floats = (means[0] - means[1]) / 2  # N·m against each joint's motion
        self.mean_speed: Floats = np.abs(speed) @ own / counts
        self.mean_load: Floats = load @ own / counts
        if noise is None:
            noise = own @ np.hypot(NOISE * robot.peak_torque, FRICTION_RIPPLE * self.drag)
        self._noise: Floats = noise

        by_zero, by_mass, by_centre, by_level = self._sensitivities()
        nuisances = np.hstack(
            [
                ZERO_SCATTER * by_zero,
                MASS_ERROR * by_mass,
                CENTRE_ERROR * by_centre,
                LEVEL_ERROR * by_level,
                TORQUE_CONSTANT_ERROR * own * self._model[:, None],
                TORQUE_BIAS * own * robot.peak_torque,
                LOAD_FRICTION_ERROR * own * (way * load)[:, None],
                own * way[:, None] * robot.peak_torque,  # friction and damping may be anything
                own * speed[:, None] * robot.peak_torque,
            ]
        )
        self._nuisances = nuisances[:, nuisances.any(axis=0)] / self._noise[:, None]
        precision = self._nuisances.T @ self._nuisances + np.eye(self._nuisances.shape[1])
        self._covariance = np.linalg.inv(precision)
        self.error = (error - by_mass @ self.extra_mass) / self._noise
        self.misfit = self.chi_square(self.error)
        self.by_zero = by_zero / self._noise[:, None]  # a column for each joint, per rad
        self.by_mass = by_mass / self._noise[:, None]  # per share of the link that it moves

    def changed(self, **changes: Floats) -> "TorqueFit":
        """With other signs, zeros or masses. The noise stays, so that misfits can be compared."""
        now = {"signs": self.signs, "zeros": self.zeros, "extra_mass": self.extra_mass}
        return TorqueFit(self._robot, self._recording, noise=self._noise, **now | changes)

    def unexplained(self, vector: Floats) -> Floats:
        """What is left once the errors of a sound robot have explained all that they can."""
        return vector - self._nuisances @ (self._covariance @ (self._nuisances.T @ vector))

    def chi_square(self, vector: Floats) -> float:
        """The squared Mahalanobis distance of a vector from what a sound robot gives."""
        return float(vector @ self.unexplained(vector))

    def estimate(self, column: Floats) -> tuple[float, float]:
        """How much of `column` the error holds, and the standard deviation of that."""
        information = max(self.chi_square(column), 1e-12)
        return float(self.error @ self.unexplained(column)) / information, information**-0.5

    def by_reversal(self, joint: int) -> Floats:
        """How the torques would change if this joint turned the other way."""
        signs = self.signs.copy()
        signs[joint] *= -1
        return (self._torques(signs) - self._model) / self._noise

    def _states(self, signs: Floats) -> list[tuple[Floats, Floats, Floats, Floats]]:
        """Gravity, and pinocchio's q, v and a, in each window."""
        recording, body = self._recording, self._body
        return [
            (
                -recording.specific_force[i],
                body.configuration(signs * recording.position[i] - self.zeros),
                body.velocity(signs * recording.velocity[i]),
                body.velocity(signs * recording.acceleration[i]),
            )
            for i in self._windows
        ]

    def _torques(self, signs: Floats) -> Floats:
        body, torques = self._body, np.empty(self._sliding.shape)
        for row, (gravity, *state) in zip(torques, self._states(signs), strict=True):
            body.model.gravity.linear = gravity
            row[:] = signs * pinocchio.rnea(body.model, body.data, *state)[body.velocity_rows]
        return torques[self._sliding]

    def _sensitivities(self) -> list[Floats]:
        """Of the torques to zeros, masses, centres of mass and the direction of gravity."""
        body, count = self._body, len(self.signs)
        model, data, rows = body.model, body.data, body.velocity_rows
        links = np.array([model.inertias[1 + row].toDynamicParameters() for row in rows.tolist()])
        blocks = [np.empty((0, 5 * count + 3))]
        for sliding, (gravity, *state) in zip(self._sliding, self._states(self.signs), strict=True):
            by_level = []
            for axis in np.eye(3):
                model.gravity.linear = axis
                by_level.append(pinocchio.computeGeneralizedGravity(model, data, state[0])[rows])
            model.gravity.linear = gravity
            slopes = pinocchio.computeGeneralizedGravityDerivatives(model, data, state[0])
            regressor = pinocchio.computeJointTorqueRegressor(model, data, *state)
            regressor = regressor.reshape(count, count, 10)[rows][:, rows]
            by_mass = (regressor * links).sum(axis=2)
            by_centre = (regressor[..., 1:4] * links[:, :1]).reshape(count, -1)
            block = np.hstack([-slopes[rows][:, rows], by_mass, by_centre, np.transpose(by_level)])
            blocks.append((self.signs[:, None] * block)[sliding])
        return np.split(np.vstack(blocks), [count, 2 * count, 5 * count], axis=1)
