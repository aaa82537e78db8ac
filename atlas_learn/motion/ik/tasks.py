"""The tasks of inverse kinematics. A weight is the inverse of the error (m or rad) that costs 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import mujoco
import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_learn.motion.geometry import cross, rotated
from atlas_learn.motion.kinematic_model import KinematicModel

HARD = 3000.0  # the weight of what must hold
Linearised = tuple[Floats, Floats]


class IkTask(Protocol):
    """One least-squares term of the IK problem."""

    def linearise(self, kinematics: KinematicModel) -> Linearised:
        """The weighted Jacobian and error: a step should make `jacobian @ step` equal `error`."""


@dataclass(frozen=True)
class PositionTask:
    """Moves a point of a body to a target in the world."""

    body: int
    target: Floats
    weights: Floats | float  # along the world's axes
    local: Floats | Sequence[float] = (0.0, 0.0, 0.0)  # the point, in the body's frame

    def linearise(self, kinematics: KinematicModel) -> Linearised:
        at = kinematics.position(self.body) + kinematics.rotation(self.body) @ self.local
        jacobian = np.empty((3, kinematics.model.nv))
        mujoco.mj_jac(kinematics.model, kinematics.data, jacobian, None, at, self.body)
        return _weighted(self.weights, jacobian, self.target - at)


@dataclass(frozen=True)
class DirectionTask:
    """Points unit vectors, fixed in bodies, along targets. Two on one body fix its orientation."""

    bodies: Indices
    local: Floats
    targets: Floats
    weights: Floats

    def linearise(self, kinematics: KinematicModel) -> Linearised:
        now, weights = rotated(kinematics.rotation(self.bodies), self.local), self.weights[:, None]
        sweeps = cross(np.eye(3), now[:, None]).swapaxes(1, 2) @ kinematics.data.cdof[:, :3].T
        jacobian = sweeps * (weights * kinematics.moved_by[self.bodies])[:, None]
        return jacobian.reshape(-1, kinematics.model.nv), (weights * (self.targets - now)).ravel()


@dataclass(frozen=True)
class OrientationTask:
    """Turns a body to a target orientation, with a weight about each of the world's axes."""

    body: int
    target: Floats  # wxyz
    weights: Floats

    def linearise(self, kinematics: KinematicModel) -> Linearised:
        error = np.empty(3)
        mujoco.mju_subQuat(error, self.target, kinematics.data.xquat[self.body])
        jacobian = kinematics.data.cdof[:, :3].T * kinematics.moved_by[self.body]
        return _weighted(self.weights, jacobian, kinematics.rotation(self.body) @ error)


@dataclass(frozen=True)
class ComTask:
    """Moves the robot's centre of mass to a target."""

    target: Floats
    weights: Floats | float

    def linearise(self, kinematics: KinematicModel) -> Linearised:
        jacobian = np.empty((3, kinematics.model.nv))
        mujoco.mj_jacSubtreeCom(kinematics.model, kinematics.data, jacobian, kinematics.base)
        return _weighted(self.weights, jacobian, self.target - kinematics.com())


@dataclass(frozen=True)
class ContactTask:
    """Keeps a body on the floor. It may roll, but the point that touched before must not slip."""

    body: int
    local: Floats
    before: Floats
    grip: float  # the weight of that

    @classmethod
    def from_current(cls, kinematics: KinematicModel, body: int, grip: float = 0.0) -> Self:
        """Make the task for the next frame, from the model's present configuration."""
        point = kinematics.lowest_point(body)
        return cls(
            body, (point - kinematics.position(body)) @ kinematics.rotation(body), point, grip
        )

    def linearise(self, kinematics: KinematicModel) -> Linearised:
        lowest = kinematics.lowest_point(self.body)
        held = kinematics.position(self.body) + kinematics.rotation(self.body) @ self.local
        weights = np.array([self.grip, self.grip, HARD])
        points = np.array([held, held, lowest])
        jacobian = kinematics.jacobian_along(np.full(3, self.body), points, np.diag(weights))
        return jacobian, weights * np.r_[(self.before - held)[:2], -lowest[2]]


def aligned_axes(body: int, rotation: Floats, weight: float) -> DirectionTask:
    """Make a task that turns a body's y and z axes to those of a rotation matrix."""
    return DirectionTask(np.array([body, body]), np.eye(3)[1:], rotation.T[1:], np.full(2, weight))


def pose_tasks(body: int, position: Floats, rotation: Floats) -> list[IkTask]:
    """Make the tasks that hold a body rigidly at a pose."""
    return [PositionTask(body, position, HARD), aligned_axes(body, rotation, HARD / 5)]


def _weighted(weights: Floats | float, jacobian: Floats, error: Floats) -> Linearised:
    return np.reshape(weights, (-1, 1)) * jacobian, weights * error
