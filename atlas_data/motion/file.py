"""A reference motion, and its file: a NumPy .npz of plain arrays with a JSON header."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError, naming
from atlas_core.files import Record, check_file, parse, replacing

MAX_RATE = 2000.0  # Hz

MAX_MOTION_BYTES = 256 * 1024 * 1024  # also once unpacked
ZIP_MAGIC = b"PK\x03\x04"
POSES = ("base_position", "base_orientation", "joint_position")
OPTIONAL = ("object_pose", "joint_target")


@dataclass(frozen=True, eq=False)
class Motion:
    """The poses of one robot at an even rate. Arrays have a row for each frame.

    It starts at x = y = 0 facing +x, with the floor at z = 0.
    """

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


class Header(Record):
    """The JSON header of a motion file, which names the columns of its arrays."""

    version: Literal[1]
    robot: str
    configuration: str
    joints: tuple[str, ...]
    rate: float
    contact_links: tuple[str, ...]
    source: str


def write_motion(motion: Motion, path: Path) -> None:
    """Save a motion at exactly this path, whole or not at all."""
    header = Header(
        version=1,
        robot=motion.robot,
        configuration=motion.configuration,
        joints=motion.joints,
        rate=motion.rate,
        contact_links=tuple(motion.contacts),
        source=motion.source,
    )
    arrays: dict[str, Any] = {name: getattr(motion, name) for name in POSES}
    arrays["contacts"] = np.array([*motion.contacts.values()], bool).reshape(-1, motion.frames).T
    arrays |= {name: rows for name in OPTIONAL if (rows := getattr(motion, name)) is not None}
    # Given a name in place of an open file, NumPy would add ".npz" to it.
    with replacing(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez(file, header=np.array(header.model_dump_json()), **arrays)


def read_motion(path: Path) -> Motion:
    """Load and validate a motion file. It never unpickles anything."""
    path = Path(path)
    check_file(path, MAX_MOTION_BYTES)
    try:
        with naming(path):
            arrays = read_arrays(path, ["header", *POSES, "contacts", *OPTIONAL])
            header = parse(Header, json.loads(str(arrays["header"])), "header")
            columns = arrays["contacts"].astype(bool).T
            return Motion(
                header.robot,
                header.configuration,
                header.joints,
                header.rate,
                **{name: arrays[name].astype(float) for name in POSES},
                contacts=dict(zip(header.contact_links, columns, strict=True)),
                **{name: arrays[name].astype(float) for name in OPTIONAL if name in arrays},
                source=header.source,
            )
    except KeyError as error:
        raise AtlasError(f"{path}: not a motion file: it has no array {error}") from None
    except (TypeError, ValueError) as error:
        raise AtlasError(f"{path}: not a motion file, or a damaged one: {error}") from None


def read_arrays(path: Path, names: Iterable[str]) -> dict[str, Any]:
    """Read those of these arrays that an `.npz` has. Sizes are checked before memory is taken."""
    arrays, left, npy = {}, MAX_MOTION_BYTES, np.lib.format
    try:
        with zipfile.ZipFile(path) as archive:
            for name in names:
                if f"{name}.npy" not in archive.namelist():
                    continue
                with archive.open(f"{name}.npy") as member:
                    npy.read_magic(member)
                    shape, _, kind = npy.read_array_header_1_0(member)
                    left -= math.prod(shape) * max(kind.itemsize, 8)
                    if left < 0:
                        raise AtlasError(f"unpacks to more than {MAX_MOTION_BYTES // 2**20} MiB")
                    member.seek(0)
                    arrays[name] = npy.read_array(member, allow_pickle=False)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, TypeError, ValueError) as error:
        raise AtlasError(f"not a motion file, or a damaged one: {error}") from None
    return arrays
