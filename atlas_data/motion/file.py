"""The motion file: a NumPy .npz of plain arrays, with its names in a JSON header."""

import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np

from atlas_core.errors import AtlasError, naming
from atlas_core.files import Record, check_file, parse, replacing
from atlas_data.motion.motion import Motion

MAX_MOTION_BYTES = 256 * 1024 * 1024  # also once unpacked
ZIP_MAGIC = b"PK\x03\x04"
POSES = ("base_position", "base_orientation", "joint_position")
OPTIONAL = ("object_pose", "joint_target")


class Header(Record):
    version: Literal[1]
    robot: str
    configuration: str
    joints: tuple[str, ...]
    rate: float
    contact_links: tuple[str, ...]
    source: str


def write_motion(motion: Motion, path: Path) -> None:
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
    path = Path(path)
    check_file(path, MAX_MOTION_BYTES)
    try:
        with naming(path):
            arrays = _read_arrays(path)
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
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, TypeError, ValueError) as error:
        raise AtlasError(f"{path}: not a motion file, or a damaged one: {error}") from None


def _read_arrays(path: Path) -> dict[str, Any]:
    """Each array's stated size is checked before any memory is taken for it."""
    arrays = {}
    left = MAX_MOTION_BYTES
    with zipfile.ZipFile(path) as archive:
        for name in ["header", *POSES, "contacts", *OPTIONAL]:
            if f"{name}.npy" not in archive.namelist():
                continue
            with archive.open(f"{name}.npy") as member:
                np.lib.format.read_magic(member)
                shape, _, kind = np.lib.format.read_array_header_1_0(member)
                left -= math.prod(shape) * max(kind.itemsize, 8)
                if left < 0:
                    raise AtlasError(f"unpacks to more than {MAX_MOTION_BYTES // 2**20} MiB")
                member.seek(0)
                arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
    return arrays
