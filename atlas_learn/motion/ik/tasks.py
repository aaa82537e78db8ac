"""What a pose should achieve. A weight is the inverse of the error, in m or rad, that costs 1."""

from dataclasses import dataclass
from typing import Protocol

import mujoco
import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_learn.motion.geometry import cross, turned
from atlas_learn.motion.kinematic_model import KinematicModel

FIRM = 3000.0  # the weight of what must hold
Rows = tuple[Floats, Floats]


class Goal(Protocol):
    def rows(self, kinematics: KinematicModel) -> Rows:
        """The weighted Jacobian and error: a step should make `jacobian @ step` equal `error`."""


@dataclass(frozen=True)
class Point:
    body: int
    local: Floats
    target: Floats
    weights: Floats  # along the world's axes

    def rows(self, kinematics: KinematicModel) -> Rows:
        at = kinematics.data.xpos[self.body] + kinematics.rotation(self.body) @ self.local
        jacobian = np.empty((3, kinematics.model.nv))
        mujoco.mj_jac(kinematics.model, kinematics.data, jacobian, None, at, self.body)
        return self.weights[:, None] * jacobian, self.weights * (self.target - at)


@dataclass(frozen=True)
class Directions:
    """Unit vectors fixed in bodies, and where they should point. Two make an orientation."""

    bodies: Indices
    local: Floats
    targets: Floats
    weights: Floats

    def rows(self, kinematics: KinematicModel) -> Rows:
        now, weights = turned(kinematics.rotation(self.bodies), self.local), self.weights[:, None]
        sweeps = cross(np.eye(3), now[:, None]).swapaxes(1, 2) @ kinematics.data.cdof[:, :3].T
        jacobian = sweeps * (weights * kinematics.moved_by[self.bodies])[:, None]
        return jacobian.reshape(-1, kinematics.model.nv), (weights * (self.targets - now)).ravel()


@dataclass(frozen=True)
class Turn:
    """An orientation that may matter more about some of the world's axes than about others."""

    body: int
    target: Floats  # wxyz
    weights: Floats

    def rows(self, kinematics: KinematicModel) -> Rows:
        error = np.empty(3)
        mujoco.mju_subQuat(error, self.target, kinematics.data.xquat[self.body])
        jacobian = kinematics.data.cdof[:, :3].T * kinematics.moved_by[self.body]
        return self.weights[:, None] * jacobian, self.weights * (
            kinematics.rotation(self.body) @ error
        )


@dataclass(frozen=True)
class Centre:
    """Of mass."""

    target: Floats
    weights: Floats

    def rows(self, kinematics: KinematicModel) -> Rows:
        jacobian = np.empty((3, kinematics.model.nv))
        mujoco.mj_jacSubtreeCom(kinematics.model, kinematics.data, jacobian, kinematics.base)
        return self.weights[:, None] * jacobian, self.weights * (self.target - kinematics.com())


@dataclass(frozen=True)
class Touch:
    """A body rests on the floor, and may roll. The point that touched before does not slip."""

    body: int
    local: Floats
    before: Floats
    grip: float  # the weight of that

    @classmethod
    def following(cls, kinematics: KinematicModel, body: int, grip: float) -> "Touch":
        """For the frame after the one that the kinematic model is in."""
        point = kinematics.lowest_point(body)
        return cls(
            body, (point - kinematics.data.xpos[body]) @ kinematics.rotation(body), point, grip
        )

    def rows(self, kinematics: KinematicModel) -> Rows:
        lowest = kinematics.lowest_point(self.body)
        held = kinematics.data.xpos[self.body] + kinematics.rotation(self.body) @ self.local
        weights = np.array([self.grip, self.grip, FIRM])
        points = np.array([held, held, lowest])
        jacobian = kinematics.jacobian_along(np.full(3, self.body), points, np.diag(weights))
        return jacobian, weights * np.r_[(self.before - held)[:2], -lowest[2]]


def oriented(body: int, rotation: Floats, weight: float) -> Directions:
    return Directions(np.array([body, body]), np.eye(3)[1:], rotation.T[1:], np.full(2, weight))


def placed(body: int, position: Floats, rotation: Floats, weight: float = FIRM) -> list[Goal]:
    return [
        Point(body, np.zeros(3), position, np.full(3, weight)),
        oriented(body, rotation, weight / 5),
    ]
