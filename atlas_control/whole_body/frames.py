"""The pose, Jacobian, velocity and drift of chosen links, from pinocchio's joint Jacobians."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pinocchio

from atlas_control.kernels import (
    IndexVector,
    Matrix,
    OutMatrices,
    OutMatrix,
    OutVector,
    Vector,
    kernel,
)
from atlas_control.linalg import cross
from atlas_core.arrays import Floats, Indices
from atlas_core.robot.rigid_body import RigidBody

Pose: TypeAlias = Any  # a pinocchio.SE3
# A `FrameMotion` as kernels take it: position, transposed rotation, Jacobian, velocity and drift.
Frame: TypeAlias = tuple[OutVector, OutMatrix, OutMatrix, OutVector, OutVector]


class FrameMotion:
    """A link's motion in odom's axes, linear part first. Its acceleration is jacobian a + drift."""

    def __init__(self, placement: Pose, jacobian: Floats, motion: Floats) -> None:
        self._placement = placement  # a live view of pinocchio's
        self.position: Floats = placement.translation
        self.rotation: Floats = placement.rotation
        self.jacobian, (self.velocity, self.drift) = jacobian, motion
        self.arrays: Frame = self.position, self.rotation.T, jacobian, self.velocity, self.drift

    @property
    def pose(self) -> Pose:
        """A copy, which later updates leave alone."""
        return self._placement.copy()


class FrameKinematics:
    """Updates the arrays of some `frames` in place. Their Jacobians have the `free` columns."""

    def __init__(self, body: RigidBody, links: Mapping[str, str], free: Indices) -> None:
        self._model, self._data, model, count = body.model, body.data, body.model, len(links)
        ids = [model.getFrameId(link, pinocchio.BODY) for link in links.values()]
        supports = np.zeros((count, model.nv))  # 1 for each velocity that moves a frame
        for support, frame in zip(supports, ids, strict=True):
            for joint in list(model.supports[model.frames[frame].parentJoint])[1:]:
                support[model.idx_vs[joint] :][: model.nvs[joint]] = 1
        columns = np.full(model.nv, -1)
        columns[free] = np.arange(len(free))
        self._tree = body.data.J.reshape(6, -1), supports, columns, model.nv - len(body.columns)
        self.jacobians, self._motions = np.zeros((count, 6, len(free))), np.zeros((count, 2, 6))
        placements = [body.data.oMf[frame] for frame in ids]
        frames = map(FrameMotion, placements, self.jacobians, self._motions)
        self.frames = dict(zip(links, frames, strict=True))
        self._origins = [frame.position for frame in self.frames.values()]

    def update(self, velocity: Floats) -> None:
        """Call after pinocchio has computed the joint Jacobians."""
        pinocchio.updateFramePlacements(self._model, self._data)
        _motions(
            self.jacobians, self._motions, np.concatenate(self._origins), velocity, *self._tree
        )


@kernel
def _motions(
    jacobians: OutMatrices,
    motions: OutMatrices,
    origins: Vector,
    velocity: Vector,
    twists: Matrix,
    supports: Matrix,
    columns: IndexVector,
    base_size: int,
) -> None:
    """Go from the base to each frame, and shift each joint's twist S to the frame's origin.

    S is carried by the spatial velocity V of the joints before it, so it adds (V x S) q̇ to the
    spatial acceleration (Featherstone, Rigid Body Dynamics Algorithms, section 5.3).
    """
    motions.fill(0.0)
    twist = np.empty(6)
    for frame in range(len(motions)):
        origin, moving, drift = origins[3 * frame :], motions[frame, 0], motions[frame, 1]
        for joint in range(len(velocity)):
            if supports[frame, joint] == 0:
                continue
            swing = cross(twists[3:, joint], origin)
            for axis in range(3):
                twist[axis], twist[3 + axis] = (
                    twists[axis, joint] + swing[axis],
                    twists[3 + axis, joint],
                )
            if joint >= base_size:
                carried, swung = cross(moving[3:], twist[:3]), cross(moving[:3], twist[3:])
                turned = cross(moving[3:], twist[3:])
                for axis in range(3):
                    drift[axis] += (carried[axis] + swung[axis]) * velocity[joint]
                    drift[3 + axis] += turned[axis] * velocity[joint]
            for row in range(6):
                moving[row] += twist[row] * velocity[joint]
                if columns[joint] >= 0:
                    jacobians[frame, row, columns[joint]] = twist[row]
        centripetal = cross(moving[3:], moving[:3])  # makes it the classical acceleration
        for axis in range(3):
            drift[axis] += centripetal[axis]
