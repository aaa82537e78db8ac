"""A reference motion: the poses of one robot, at an even rate."""

from dataclasses import dataclass, field, replace

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError

MAX_RATE = 2000.0  # Hz


@dataclass(frozen=True, eq=False)
class Motion:
    """It starts at x = y = 0 facing +x, with the floor at z = 0. Arrays have a row a frame."""

    robot: str
    configuration: str
    joints: tuple[str, ...]
    rate: float  # Hz
    base_position: Floats  # (T, 3) m
    base_orientation: Floats  # (T, 4) wxyz
    joint_position: Floats  # (T, J) rad; continuous joints are unwrapped
    contacts: dict[str, Mask] = field(default_factory=dict)  # by link: whether it is on the floor
    object_pose: Floats | None = None  # (T, 7) position, then wxyz
    source: str = ""
    joint_target: Floats | None = None  # (T, J) that caused it: rad, or rad/s of a wheel

    def __post_init__(self) -> None:
        if not 0 < self.rate <= MAX_RATE:
            raise AtlasError(f"a motion's rate must be above 0 and at most {MAX_RATE:g} Hz")
        if len(set(self.joints)) != len(self.joints):
            raise AtlasError("a motion names a joint twice")
        widths = {"base_position": 3, "base_orientation": 4, "joint_position": len(self.joints)}
        if self.object_pose is not None:
            widths["object_pose"] = 7
        if self.joint_target is not None:
            widths["joint_target"] = len(self.joints)
        if np.ndim(self.base_position) != 2 or self.frames < 2:
            raise AtlasError("a motion needs at least two frames")
        for name, width in widths.items():
            array = getattr(self, name)
            if array.shape != (self.frames, width):
                raise AtlasError(f"'{name}' has the shape {array.shape}, not {self.frames, width}")
            if not np.isfinite(array).all():
                raise AtlasError(f"'{name}' has a number that is not finite")
        if not np.allclose(np.linalg.norm(self.base_orientation, axis=1), 1, atol=1e-3):
            raise AtlasError("'base_orientation' has a quaternion that is not of length 1")
        for link, touching in self.contacts.items():
            if touching.shape != (self.frames,):
                raise AtlasError(f"the contacts of '{link}' are not one for each frame")

    @property
    def frames(self) -> int:
        return len(self.base_position)

    @property
    def duration(self) -> float:
        """Seconds from the first frame to the last."""
        return (self.frames - 1) / self.rate

    def part(self, frames: slice) -> "Motion":
        """These frames, where they are: the part need not start at the origin."""
        return replace(
            self,
            base_position=self.base_position[frames],
            base_orientation=self.base_orientation[frames],
            joint_position=self.joint_position[frames],
            contacts={link: touching[frames] for link, touching in self.contacts.items()},
            object_pose=None if self.object_pose is None else self.object_pose[frames],
            joint_target=None if self.joint_target is None else self.joint_target[frames],
        )
