"""Reference motions, from where tracking frameworks keep them: in the graph, an .npz or a .csv."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from transforms3d.quaternions import mat2quat, quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.files import read_bytes, text_stream
from atlas_core.robot import Robot
from atlas_policy.contract import Contract
from atlas_policy.importing.network import TIME_STEP, ExportedNetwork
from atlas_policy.reference import MAX_FRAMES, EmbeddedReference

MAX_MOTION_BYTES = 512 * 1024**2  # also once unpacked
SUFFIXES = (".npz", ".csv")
FROM_XYZW = [3, 0, 1, 2]


def embedded_tables(network: ExportedNetwork, outputs: Sequence[str]) -> list[Floats]:
    """Run a tracking export at every time step, and return these outputs as tables."""
    for name in outputs:
        if name not in network.outputs:
            raise AtlasError(f"it has a '{TIME_STEP}', but no output '{name}' of the reference")
    table = network.table_behind(outputs[0])
    if table is None or table.ndim != 2 or not 2 <= len(table) <= MAX_FRAMES:
        raise AtlasError(f"its output '{outputs[0]}' is no table of 2 to {MAX_FRAMES} frames")
    blank = network.inputs[TIME_STEP]
    rows = [network.run({TIME_STEP: np.full_like(blank, step)}) for step in range(len(table))]
    return [np.array([row[name][0] for row in rows], float) for name in outputs]


def read_reference(
    path: Path, rate: float | None, contract: Contract, robot: Robot, columns: Sequence[str]
) -> EmbeddedReference:
    """Read a motion file, resampled to the policy's rate and placed by its anchor.

    `columns` names the joints of a .csv. Those of an .npz are in the policy's order.
    """
    from atlas_policy.link_poses import LinkPoses

    if contract.anchor is None:
        raise AtlasError("anchor: a motion needs this key, which names the link that it places")
    content = read_bytes(path, MAX_MOTION_BYTES)
    try:
        with naming(path):
            if path.suffix.lower() == ".npz":
                base, own_rate = _from_npz(content)
                rate = rate or own_rate
            else:
                base = _from_csv(content, rate or 1.0, contract.driven, columns)
            base.check(len(contract.joints))
    except (ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise AtlasError(f"{path}: not a motion that can be read: {error}") from None
    if not (rate and 1 <= rate <= 10_000):
        raise AtlasError(f"{path}: give its frames a second, 1 to 10000, with --motion-rate")
    base = _resampled(base, rate / contract.rate)

    links, pose = LinkPoses(robot, [contract.anchor]), robot.home.copy()
    driven, positions, orientations = robot.indices(contract.driven), [], []
    for frame, rotation in enumerate(map(quat2mat, base.orientation)):
        pose[driven] = base.joint_position[frame]
        [(offset, turn)] = links(pose)
        positions.append(base.position_world[frame] + rotation @ offset)
        orientations.append(mat2quat(rotation @ turn))
    anchor = np.array(positions), np.array(orientations)
    return EmbeddedReference(base.joint_position, base.joint_velocity, *anchor)


def _from_npz(content: bytes) -> tuple[EmbeddedReference, float | None]:
    """As BeyondMimic's and mjlab's converters write it. The first body is the base."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_MOTION_BYTES:
            raise ValueError(f"it unpacks to over {MAX_MOTION_BYTES // 1024**2} MiB")
    with np.load(io.BytesIO(content)) as arrays:
        joints = [arrays[name].astype(float) for name in ("joint_pos", "joint_vel")]
        base = [arrays[name][:, 0].astype(float) for name in ("body_pos_w", "body_quat_w")]
        rate = float(arrays["fps"].item()) if "fps" in arrays else None
        return EmbeddedReference(*joints, *base), rate


def _from_csv(
    content: bytes, rate: float, driven: list[str], columns: Sequence[str]
) -> EmbeddedReference:
    """Rows of the base's position, its orientation as xyzw, and the joints."""
    text = text_stream(content).read().replace(";", ",").replace("\t", ",")
    lines = [cells for line in text.splitlines() if (cells := line.rstrip(", "))]
    if not 2 <= len(lines) <= MAX_FRAMES:
        raise ValueError(f"it needs 2 to {MAX_FRAMES} rows")
    rows = np.loadtxt(lines, delimiter=",", comments=None, quotechar='"', ndmin=2)
    if rows.shape[1] == 7 + len(driven):
        columns = [name for name in columns if name in driven]
    if rows.shape[1] != 7 + len(columns):
        raise ValueError(f"it has {rows.shape[1]} columns, not 7 and one for each joint")
    angles = rows[:, [7 + columns.index(name) for name in driven]]
    speeds = np.gradient(angles, axis=0) * rate
    return EmbeddedReference(angles, speeds, rows[:, :3], rows[:, 3:7][:, FROM_XYZW])


def _resampled(motion: EmbeddedReference, stride: float) -> EmbeddedReference:
    last = len(motion.orientation) - 1
    if last / stride > MAX_FRAMES:
        raise AtlasError(f"the motion is longer than the limit of {MAX_FRAMES} steps")
    at = np.arange(int(last / stride + 1e-6) + 1) * stride
    flips = np.sum(motion.orientation[1:] * motion.orientation[:-1], axis=1) < 0
    smooth = motion.orientation * (-1.0) ** np.r_[0, flips.cumsum()][:, None]
    tables = motion.joint_position, motion.joint_velocity, motion.position_world, smooth
    angles, speeds, position, orientation = (
        np.transpose([np.interp(at, range(last + 1), column) for column in table.T])
        for table in tables
    )
    orientation /= np.linalg.norm(orientation, axis=1, keepdims=True)
    return EmbeddedReference(angles, speeds, position, orientation)
