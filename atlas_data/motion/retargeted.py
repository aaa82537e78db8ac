"""Reads motions that other tools have retargeted to a robot: CSV, `.npz` and GMR's `.pkl`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.files import read_bytes
from atlas_data.motion.array_pickle import unpickle_arrays
from atlas_data.motion.file import MAX_MOTION_BYTES, read_arrays
from atlas_data.sheet import Sheet

ROOT_COLUMNS = 7  # a position and a quaternion
MAX_DISTANCE = 1e4  # m from the origin
GMR_KEYS = ("root_pos", "root_rot", "dof_pos", "local_body_pos")
BEYOND_MIMIC_KEYS = ("joint_pos", "joint_vel", "body_pos_w", "body_quat_w", "body_names")
SHARED_KEYS = ("fps", "joint_names", "object_pos_w", "object_quat_w")


@dataclass(frozen=True, eq=False)
class RetargetedMotion:
    """A robot's motion as a file gives it, which may not say the robot, the joints or the rate."""

    base_position: Floats  # (T, 3) m
    base_orientation: Floats  # (T, 4) wxyz
    joint_position: Floats  # (T, J) rad
    joints: tuple[str, ...] = ()
    rate: float | None = None  # Hz
    link_offsets: Floats | None = None  # (T, N, 3) m from the base, of links in any order
    offsets_in_world: bool = True  # along the world's axes, or else the base's
    object_pose: Floats | None = None  # (T, 7) position, then wxyz
    joint_velocity: Floats | None = None  # (T, J) rad/s


def read_retargeted(path: Path) -> RetargetedMotion:
    """Read a file by its suffix. Nothing in it is ever run."""
    if path.suffix.lower() == ".csv":
        return _from_csv(path)
    content = read_bytes(path, MAX_MOTION_BYTES) if path.suffix.lower() == ".pkl" else None
    with naming(path):
        keys = GMR_KEYS + BEYOND_MIMIC_KEYS + SHARED_KEYS
        arrays = read_arrays(path, keys) if content is None else unpickle_arrays(content)
        return _from_arrays({key: arrays[key] for key in keys if arrays.get(key) is not None})


def _from_csv(path: Path) -> RetargetedMotion:
    """Rows of the base's position, its orientation as xyzw, and the joints."""
    sheet = Sheet(path)
    if len(sheet.header) <= ROOT_COLUMNS:
        raise AtlasError(
            f"{path}: {len(sheet.header)} columns, where a motion has {ROOT_COLUMNS} for the base "
            "and one for each joint"
        )
    rows = sheet.numbers(range(len(sheet.header))).T
    for row, column in np.argwhere(np.isnan(rows))[:1]:
        raise AtlasError(
            f"{path}, line {sheet.lines[row]}: no number in column {column + 1}; is it cut short?"
        )
    root, angles = rows[:, :ROOT_COLUMNS], rows[:, ROOT_COLUMNS:]
    arrays: dict[str, Any] = {"root_pos": root[:, :3], "root_rot": root[:, 3:], "dof_pos": angles}
    if sheet.has_header:
        arrays["joint_names"] = sheet.header[ROOT_COLUMNS:]
    with naming(path):
        return _from_arrays(arrays)


def _from_arrays(arrays: dict[str, Any]) -> RetargetedMotion:
    if "dof_pos" not in arrays and "joint_pos" not in arrays:
        raise AtlasError("not a robot's motion: it has neither 'joint_pos' nor 'dof_pos'")
    motion = _from_gmr(arrays) if "dof_pos" in arrays else _from_beyond_mimic(arrays)
    frames, width = motion.joint_position.shape
    if frames < 2:
        raise AtlasError("a motion needs at least two frames")
    if joints := _names(arrays, "joint_names"):
        if len(joints) != width:
            raise AtlasError(f"it names {len(joints)} joints, and has angles for {width}")
        if len(set(joints)) < width:
            raise AtlasError(f"it names the joint {max(joints, key=joints.count)!r} more than once")
        motion = replace(motion, joints=joints)
    if "fps" in arrays:
        rate = arrays["fps"]
        rate = rate.item() if isinstance(rate, np.ndarray) and rate.size == 1 else rate
        if not isinstance(rate, int | float):
            raise AtlasError("'fps' is not one number")
        motion = replace(motion, rate=float(rate))
    if "object_pos_w" in arrays:
        orientation = _unit(_table(arrays, "object_quat_w", frames, 4))
        pose = np.hstack([_table(arrays, "object_pos_w", frames, 3), orientation])
        motion = replace(motion, object_pose=pose)
    return motion


def _from_gmr(arrays: dict[str, Any]) -> RetargetedMotion:
    angles = _table(arrays, "dof_pos", None, None)
    frames, links = len(angles), None
    if "local_body_pos" in arrays:
        links = _table(arrays, "local_body_pos", frames, None, 3)
    position, xyzw = _table(arrays, "root_pos", frames, 3), _table(arrays, "root_rot", frames, 4)
    orientation = _unit(np.roll(xyzw, 1, axis=1))
    return RetargetedMotion(position, orientation, angles, (), None, links, offsets_in_world=False)


def _from_beyond_mimic(arrays: dict[str, Any]) -> RetargetedMotion:
    """The base is the first body. holosoma puts the world before it, and stores a whole qpos."""
    angles = _table(arrays, "joint_pos", None, None)
    frames, width = angles.shape
    links = _table(arrays, "body_pos_w", frames, None, 3)
    orientations = _table(arrays, "body_quat_w", frames, links.shape[1], 4)
    position, orientation = links[:, 0], orientations[:, 0]
    speeds = _table(arrays, "joint_vel", frames, None) if "joint_vel" in arrays else None
    if speeds is not None and speeds.shape[1] == width - 1:
        position, orientation, angles = np.split(angles, [3, ROOT_COLUMNS], axis=1)
        speeds = speeds[:, ROOT_COLUMNS - 1 :]
    elif _names(arrays, "body_names")[:1] == ("world",) and links.shape[1] > 1:
        position, orientation = links[:, 1], orientations[:, 1]
    if speeds is not None and speeds.shape != angles.shape:
        raise AtlasError(f"'joint_vel' has the shape {speeds.shape}, not {angles.shape}")
    offsets = links - position[:, None]
    return RetargetedMotion(
        position, _unit(orientation), angles, link_offsets=offsets, joint_velocity=speeds
    )


def _table(arrays: dict[str, Any], key: str, *shape: int | None) -> Floats:
    """An array of finite numbers with this shape, in which None is any length."""
    if key not in arrays:
        raise AtlasError(f"not a robot's motion: it has no '{key}'")
    table = arrays[key]
    if not isinstance(table, np.ndarray) or table.dtype.kind not in "fiu":
        raise AtlasError(f"'{key}' is not a NumPy array of numbers")
    lengths = zip(table.shape, shape, strict=False)
    if table.ndim != len(shape) or not table.size or any(n not in (m, None) for m, n in lengths):
        wanted = ", ".join("any" if n is None else str(n) for n in shape)
        raise AtlasError(f"'{key}' has the shape {table.shape}, not ({wanted})")
    if not (np.abs(table) < MAX_DISTANCE).all():
        raise AtlasError(f"'{key}' has a number that is not finite, or is over {MAX_DISTANCE:g}")
    return table.astype(float)


def _names(arrays: dict[str, Any], key: str) -> tuple[str, ...]:
    names = arrays.get(key, [])
    names = names.tolist() if isinstance(names, np.ndarray) else names
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise AtlasError(f"'{key}' is not a list of names")
    return tuple(names)


def _unit(quaternions: Floats) -> Floats:
    lengths = np.linalg.norm(quaternions, axis=1)
    for frame in np.flatnonzero(np.abs(lengths - 1) > 0.05)[:1]:
        raise AtlasError(
            f"the orientation in frame {frame + 1} is no quaternion: its length is "
            f"{lengths[frame]:.3g}"
        )
    return quaternions / lengths[:, None]
