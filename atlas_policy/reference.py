"""A reference motion that a policy observes, and where the robot is in relation to it."""

import base64
import io
import zipfile
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, yaw_rotation
from atlas_policy.contract import Contract
from atlas_policy.terms import Senses

REFERENCE_KEY = "atlas_reference"  # in the metadata of the policy's file
MAX_FRAMES = 200_000


@dataclass(frozen=True)
class EmbeddedReference:
    """A reference motion that is stored in a policy's file, with a row for each policy step."""

    joint_position: Floats  # rad, of the driven joints
    joint_velocity: Floats  # rad/s
    position_world: Floats  # m, of the anchor, over a floor at 0
    orientation: Floats  # of the anchor

    def __deepcopy__(self, _: object) -> Self:
        return self  # it is large, and never changes

    def check(self, joints: int) -> None:
        frames = len(self.position_world)
        if not 2 <= frames <= MAX_FRAMES:
            raise AtlasError(f"a reference needs 2 to {MAX_FRAMES} frames, and this has {frames}")
        for field, width in zip(fields(self), (joints, joints, 3, 4), strict=True):
            values = getattr(self, field.name)
            if values.shape != (frames, width):
                raise AtlasError(
                    f"the reference's {field.name} needs {frames} rows of {width} numbers, "
                    f"and has the shape {list(values.shape)}"
                )
            if not (finite := np.isfinite(values).all(axis=1)).all():
                raise AtlasError(f"frame {finite.argmin()} of the reference is not finite")
        if np.abs(np.linalg.norm(self.orientation, axis=1) - 1).max() > 0.01:
            raise AtlasError("the reference's orientations are not unit quaternions")

    def as_text(self) -> str:
        np.savez(file := io.BytesIO(), **{k: v.astype(np.float32) for k, v in vars(self).items()})
        return base64.b64encode(file.getvalue()).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        try:
            with np.load(io.BytesIO(base64.b64decode(text))) as arrays:
                return cls(*(arrays[field.name].astype(float) for field in fields(cls)))
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise AtlasError("the reference inside it is damaged") from None


class AlignedReference:
    """Aligns a reference with the floor and the anchor at the take-over, and then observes it."""

    def __init__(self, reference: EmbeddedReference, contract: Contract, robot: Robot) -> None:
        from atlas_core.robot.rigid_body import BaseHeight  # spares other policies pinocchio
        from atlas_policy.link_poses import LinkPoses

        if contract.anchor is None:
            raise AtlasError("anchor: a reference needs this key, which names the link it places")
        reference.check(len(contract.joints))
        self._reference, self._rate, self._lead = reference, contract.rate, contract.reference_lead
        self.first_frame = reference.joint_position[0]
        self._links = LinkPoses(robot, [contract.anchor])
        self._height = BaseHeight(robot) if robot.file.floating else None
        self._turn: Floats = np.eye(3)  # from the reference's world to ours
        self._shift: Floats = np.zeros(3)

    def sense(
        self, senses: Senses, base_rotation: Floats, base_position_world: Floats, *, reset: bool
    ) -> None:
        """Fill in what `senses` says of the reference."""
        reference = self._reference
        [(offset, rotation)] = self._links(senses.joint_position)
        position, rotation = base_position_world + base_rotation @ offset, base_rotation @ rotation
        if reset:
            yaw = matrix_yaw(rotation @ quat2mat(reference.orientation[0]).T)
            self._turn = yaw_rotation(yaw)
            self._shift = (position - self._turn @ reference.position_world[0]) * [1, 1, 0]
            if self._height:
                height = self._height(senses.joint_position, base_rotation[2])
                self._shift[2] = base_position_world[2] - height
        step = max(round(senses.time[0] * self._rate), 0)
        frame = min(step + self._lead, len(reference.orientation) - 1)
        goal = reference.position_world[frame]
        goal_rotation = quat2mat(reference.orientation[frame])
        senses.reference_joint_position = reference.joint_position[frame]
        senses.reference_joint_velocity = reference.joint_velocity[frame]
        senses.reference_offset = (self._turn @ goal + self._shift - position) @ rotation
        senses.reference_orientation = (rotation.T @ self._turn @ goal_rotation)[:, :2].ravel()
