"""Reference motions, from where tracking frameworks keep them: in the graph, or in a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from transforms3d.quaternions import mat2quat, quat2mat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.robot import Robot
from atlas_core.rotations import unflipped
from atlas_data.motion.retargeted import RetargetedMotion, read_retargeted
from atlas_policy.contract import Contract
from atlas_policy.importing.network import TIME_STEP, ExportedNetwork
from atlas_policy.reference import MAX_FRAMES, ReferenceFrames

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
) -> ReferenceFrames:
    """Read a motion file, resampled to the policy's rate and placed by its anchor.

    `columns` names the joints of a .csv or .pkl that does not name its own.
    """
    from atlas_policy.link_poses import LinkPoses

    if contract.anchor is None:
        raise AtlasError("anchor: a motion needs this key, which names the link that it places")
    source = read_retargeted(path)
    with naming(path):
        picks, rate = _picks(source, contract.driven, columns), rate or source.rate
        if not (rate and 1 <= rate <= 10_000):
            raise AtlasError("give its frames a second, 1 to 10000, with --motion-rate")
        angles, speeds = source.joint_position[:, picks], source.joint_velocity
        speeds = np.gradient(angles, axis=0) * rate if speeds is None else speeds[:, picks]
        base = ReferenceFrames(angles, speeds, source.base_position, source.base_orientation)
        base.check(len(contract.joints))
    base = _resampled(base, rate / contract.rate)

    links, pose = LinkPoses(robot, [contract.anchor]), robot.home.copy()
    driven, positions, orientations = robot.indices(contract.driven), [], []
    for frame, rotation in enumerate(map(quat2mat, base.orientation)):
        pose[driven] = base.joint_position[frame]
        [(offset, turn)] = links(pose)
        positions.append(base.position_world[frame] + rotation @ offset)
        orientations.append(mat2quat(rotation @ turn))
    anchor = np.array(positions), np.array(orientations)
    return ReferenceFrames(base.joint_position, base.joint_velocity, *anchor)


def _picks(source: RetargetedMotion, driven: list[str], columns: Sequence[str]) -> list[int]:
    """The file's column for each driven joint."""
    width = source.joint_position.shape[1]
    if source.joints:
        columns = source.joints
    elif source.offsets_in_world:  # BeyondMimic's format, which is in the policy's order
        columns = driven
    elif width == len(driven):
        columns = [name for name in columns if name in driven]
    if width != len(columns):
        raise AtlasError(f"it has angles for {width} joints, and not for {len(columns)}")
    if lacking := [name for name in driven if name not in columns]:
        raise AtlasError(f"it has no angles for '{lacking[0]}', which the policy drives")
    return [columns.index(name) for name in driven]


def _resampled(motion: ReferenceFrames, stride: float) -> ReferenceFrames:
    last = len(motion.orientation) - 1
    if last / stride > MAX_FRAMES:
        raise AtlasError(f"the motion is longer than the limit of {MAX_FRAMES} steps")
    at = np.arange(int(last / stride + 1e-6) + 1) * stride
    smooth = unflipped(motion.orientation, motion.orientation[0])
    tables = motion.joint_position, motion.joint_velocity, motion.position_world, smooth
    angles, speeds, position, orientation = (
        np.transpose([np.interp(at, range(last + 1), column) for column in table.T])
        for table in tables
    )
    orientation /= np.linalg.norm(orientation, axis=1, keepdims=True)
    return ReferenceFrames(angles, speeds, position, orientation)
