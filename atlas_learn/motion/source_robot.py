"""Works out which robot a retargeted motion was made for, and which column is which joint."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.joint_order import arranged
from atlas_core.robot import Robot
from atlas_core.robot.file import BUILT_IN
from atlas_core.rotations import unflipped
from atlas_data.motion import Motion
from atlas_data.motion.retargeted import RetargetedMotion
from atlas_learn.motion.geometry import from_quaternions, length
from atlas_learn.motion.kinematic_model import KinematicModel

G1_SKELETON = BUILT_IN / "unitree_g1_skeleton.yaml"
MAX_EXCESS = 0.1  # rad beyond a joint's range, on average over the motion
MAX_LINK_ERROR = 0.03  # m, which allows for a robot's revisions
SAMPLES = 20  # frames in which the links are compared


def assign_joints(
    source: RetargetedMotion, rate: float, robots: Iterable[Robot]
) -> tuple[Motion, KinematicModel]:
    """Return the motion for the first of `robots` that it fits, and that robot's model.

    A motion fits if its angles are in the joints' ranges, and put the links where the file says.
    """
    reasons = []
    for robot in robots:
        try:
            return _fitted(source, rate, robot)
        except AtlasError as error:
            reasons.append(f"not for {robot.path.stem}, since {error}")
    raise AtlasError(
        f"it is {'; and '.join(reasons)}. Name the robot that it was made for with --source-robot, "
        "or `source_robot` in a recipe"
    )


def needed_joints(robot: Robot) -> set[str]:
    """Return the joints that a motion must name: all but fingers, passive joints and loops."""
    return set(robot.joints).difference(robot.finger_joints, robot.urdf.passive, *robot.urdf.loops)


def with_all_joints(angles: Floats, names: Sequence[str], robot: Robot) -> Floats:
    """Put angles in the robot's order. A joint without any follows its linkage, or is at home."""
    angles = arranged(angles, tuple(names), robot.joints)
    missing = [name for name, a in zip(robot.joints, angles.T, strict=True) if np.isnan(a).all()]
    return robot.linkage.completed(np.where(np.isnan(angles), robot.home, angles), missing)


def _fitted(source: RetargetedMotion, rate: float, robot: Robot) -> tuple[Motion, KinematicModel]:
    width = source.joint_position.shape[1]
    if not robot.file.floating:
        raise AtlasError("that robot's base is fixed")
    orders = [order for order in dict.fromkeys(_orders(source, robot)) if len(order) == width]
    if not orders and source.joints:
        odd = set(source.joints) - set(robot.joints) or needed_joints(robot) - set(source.joints)
        raise AtlasError(f"only one of the two has the joint {min(odd)!r}")
    if not orders:
        raise AtlasError(f"that robot has {len(robot.joints)} joints and the motion {width}")
    kinematics = KinematicModel(robot)
    names = robot.file.name, robot.file.configuration, robot.joints
    base = source.base_position, unflipped(source.base_orientation)
    motions = []
    for order in orders:
        angles = with_all_joints(source.joint_position, order, robot)
        motions.append(Motion(*names, rate, *base, angles, object_pose=source.object_pose))
    errors = [_link_error(source, motion, kinematics) for motion in motions]
    if min(errors) > MAX_LINK_ERROR:
        raise AtlasError(f"its links are {min(errors):.2f} m from that robot's")
    motion = motions[np.argmin(errors)]
    angles = motion.joint_position
    excess = np.abs(angles - angles.clip(robot.lower, robot.upper)).mean(0)
    if excess.max() > MAX_EXCESS:
        joint = robot.joints[excess.argmax()]
        raise AtlasError(f"'{joint}' would be {excess.max():.2f} rad out of its range on average")
    return motion, kinematics


def _orders(source: RetargetedMotion, robot: Robot) -> Iterator[tuple[str, ...]]:
    """The orders in which tools list a robot's joints, with or without those that follow others."""
    if source.joints:
        if needed_joints(robot) <= set(source.joints) <= set(robot.joints):
            yield source.joints
        return
    # Without names, a loop's motors cannot be told from the joints that they move.
    fingers, passive = set(robot.finger_joints), robot.urdf.passive.difference(*robot.urdf.loops)
    for left_out in set(), fingers, passive, fingers | passive:
        joints = tuple(name for name in robot.joints if name not in left_out)
        yield joints
        if source.link_offsets is not None:  # only these can tell one order from another
            # Isaac Lab goes through the tree breadth first.
            chains = {
                chain[0]: chain[::-1]
                for link in robot.urdf.links
                if (chain := robot.urdf.joints_above(link))
            }
            yield tuple(sorted(joints, key=lambda name: len(chains[name])))
            yield tuple(sorted(joints, key=lambda name: (len(chains[name]), chains[name])))


def _link_error(source: RetargetedMotion, motion: Motion, kinematics: KinematicModel) -> float:
    """How far the file's links are from the model's (m). Either may have links of its own."""
    if source.link_offsets is None:
        return 0.0
    frames = np.linspace(0, motion.frames - 1, SAMPLES).astype(int)
    bodies = kinematics.model.dof_bodyid[kinematics.dof_of].tolist()
    ours = kinematics.body_poses(kinematics.configurations(motion)[frames], bodies)[0]
    ours -= motion.base_position[frames, None]
    if not source.offsets_in_world:
        ours = ours @ from_quaternions(motion.base_orientation[frames])
    distances = length(ours[:, :, None] - source.link_offsets[frames, None]).mean(0)
    return min(float(np.quantile(distances.min(axis), 0.85)) for axis in (0, 1))
