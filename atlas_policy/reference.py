"""A reference motion that a policy observes, and where the robot is in relation to it."""

import base64
import io
import zipfile
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, roll_pitch, rotation_matrix, yaw_rotation
from atlas_policy.contract import Contract
from atlas_policy.stream import ReferenceStream
from atlas_policy.terms import Senses

REFERENCE_KEY = "atlas_reference"  # in the metadata of the policy's file
MAX_FRAMES = 200_000


@dataclass(frozen=True)
class ReferenceFrames:
    """A reference motion with a row for each policy step, as a policy's file stores it."""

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

    @classmethod
    def of_poses(cls, poses: Floats, driven: Indices, rate: float) -> Self:
        """From rows of the base's position and orientation, and then all the robot's joints."""
        angles = poses[:, 7 + driven]
        return cls(angles, rate * np.gradient(angles, axis=0), poses[:, :3], poses[:, 3:7])

    def senses(self, rate: float) -> dict[str, Floats]:
        """Return, for each frame, those of its `Senses` that do not depend on the robot."""
        axes = rotation_matrix(self.orientation)
        velocity = rate * np.gradient(self.position_world, axis=0)
        skew = axes.transpose(0, 2, 1) @ np.gradient(axes, axis=0) * rate / 2
        return {
            "reference_joint_position": self.joint_position,
            "reference_joint_velocity": self.joint_velocity,
            "reference_height": self.position_world[:, 2:],
            "reference_gravity": -axes[:, 2],
            "reference_roll_pitch": roll_pitch(-axes[:, 2]),
            "reference_linear_velocity": (velocity[:, None] @ axes)[:, 0],
            "reference_angular_velocity": (skew - skew.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]],
        }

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

    def __init__(self, reference: ReferenceFrames | None, contract: Contract, robot: Robot) -> None:
        """Without a `reference` from the policy's file, it has a `stream`."""
        from atlas_core.robot.rigid_body import BaseHeight  # spares other policies pinocchio
        from atlas_policy.link_poses import LinkPoses

        self._rate, self._driven = contract.rate, robot.indices(contract.driven)
        self._window = np.add(contract.reference_window, contract.reference_lead)
        self._height = BaseHeight(robot) if robot.file.floating else None
        self.stream = None
        if reference:
            if contract.anchor is None:
                raise AtlasError(
                    "anchor: a reference needs this key, which names the link it places"
                )
            reference.check(len(contract.joints))
            self._load(reference)
            self.first_frame = reference.joint_position[0]
        elif self._height and contract.anchor in (None, robot.urdf.base):
            height = self._height(robot.home, np.array([0.0, 0.0, 1.0]))
            self.stream = ReferenceStream(contract, robot, height)
            self.first_frame = robot.home[self._driven]
        else:
            raise AtlasError("reference_stream: it places a floating base, and no other anchor")
        self._links = LinkPoses(robot, [contract.anchor or robot.urdf.base])
        self._turn: Floats = np.eye(3)  # from the reference's world to ours
        self._shift: Floats = np.zeros(3)

    def sense(
        self, senses: Senses, base_rotation: Floats, base_position_world: Floats, *, reset: bool
    ) -> None:
        """Fill in what `senses` says of the reference."""
        step = max(round(senses.time[0] * self._rate), 0)
        if self.stream:
            if reset:
                self.stream.reset()
            self._load(ReferenceFrames.of_poses(self.stream.window(step), self._driven, self._rate))
            step = 1  # its window begins a step ago
        [(offset, rotation)] = self._links(senses.joint_position)
        position, rotation = base_position_world + base_rotation @ offset, base_rotation @ rotation
        if reset:
            self._turn = yaw_rotation(matrix_yaw(rotation @ self._axes[0].T))
            self._shift = (position - self._turn @ self._positions[0]) * [1, 1, 0]
            if self._height:
                height = self._height(senses.joint_position, base_rotation[2])
                self._shift[2] = base_position_world[2] - height
        frames = np.minimum(step + self._window, len(self._axes) - 1)
        for name, table in self._senses.items():
            setattr(senses, name, table[frames].ravel())
        goals = self._positions[frames] @ self._turn.T + self._shift
        senses.reference_offset = ((goals - position) @ rotation).ravel()
        senses.reference_orientation = (rotation.T @ self._turn @ self._axes[frames, :, :2]).ravel()

    def _load(self, frames: ReferenceFrames) -> None:
        self._positions, self._axes = frames.position_world, rotation_matrix(frames.orientation)
        self._senses = frames.senses(self._rate)
