"""Puts a robot's motion on the floor and labels its contacts, without changing a joint angle."""

from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_data.motion import Motion
from atlas_learn.motion.anatomy import Anatomy
from atlas_learn.motion.editing import with_contacts
from atlas_learn.motion.geometry import Z, inverse, length, rotated, to_quaternions
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.foot_contacts import ON_FLOOR, SLOW, floor_under
from atlas_learn.motion.signals import derivative, smoothed, windows, without_short_runs

THICKNESS = 0.03  # m around a joint, since a model without its meshes has no shape there
MAX_OFFSET = 0.15  # m between a motion and the floor, beyond which its conventions are in doubt
BRIEFEST = 0.06  # s of a stance or a step
SAMPLES = 50  # frames that show whether a motion is on the floor


def clearances(motion: Motion, kinematics: KinematicModel, every: int = 1) -> Floats:
    """The height of the robot's lowest point in each frame, or in one of `every`."""
    robot, heights = kinematics.robot, []
    solids = [kinematics.body(link) for link in kinematics.solid_links if link in robot.urdf.links]
    feet = [kinematics.body(foot) for foot in robot.file.feet]
    jointed = np.setdiff1d(kinematics.model.dof_bodyid, feet)
    for qpos in kinematics.configurations(motion)[::every]:
        kinematics.set_qpos(qpos)
        lowest_joint = kinematics.data.xpos[jointed, 2].min()
        heights.append(min([lowest_joint - THICKNESS, *map(kinematics.height, solids)]))
    return np.array(heights)


def usual_clearance(motion: Motion, kinematics: KinematicModel) -> float:
    """How far the robot hangs above the floor in most frames (m). Below it, that is negative."""
    return float(np.median(clearances(motion, kinematics, 1 + motion.frames // SAMPLES)))


def check_quaternion_order(motion: Motion, kinematics: KinematicModel) -> None:
    """Refuse a motion that stands on the floor only with wxyz and xyzw exchanged."""
    sample = motion.part(slice(None, None, 1 + motion.frames // SAMPLES))
    feet = [kinematics.body(foot) for foot in kinematics.robot.file.feet]

    def standing_share(shift: int) -> float:
        turned = replace(sample, base_orientation=np.roll(sample.base_orientation, shift, axis=1))
        heights = kinematics.body_poses(kinematics.configurations(turned), feet)[0][..., 2]
        return float(np.mean(np.abs(heights.min(1)) < MAX_OFFSET))

    if max(standing_share(1), standing_share(-1)) > max(standing_share(0) + 0.3, 0.8):
        raise AtlasError(
            "its quaternions are in the wrong order, so the feet are off the floor: "
            "a CSV and `root_rot` have xyzw, and `body_quat_w` has wxyz"
        )


def lowered(motion: Motion, heights: Floats) -> Motion:
    """Move the base down by one height, or by one for each frame."""
    return replace(motion, base_position=motion.base_position - np.reshape(heights, (-1, 1)) * Z)


def standing_in_place(motion: Motion, kinematics: KinematicModel) -> Motion:
    """Find the base's poses from the joints alone, if all feet stay flat and still."""
    robot = kinematics.robot
    feet = [kinematics.body(foot) for foot in robot.file.feet]
    if feet and not any(foot.wheel is not None for foot in Anatomy(kinematics).feet):
        (at,), (flat,) = kinematics.body_poses(kinematics.home[None], feet)
        positions, rotations = kinematics.body_poses(kinematics.configurations(motion), feet)
        base = flat[0] @ inverse(rotations[:, 0])
        origin = at[0] - rotated(base, positions[:, 0])
        positions = origin[:, None] + positions @ inverse(base)
        if max(np.ptp(positions, axis=0).max(), np.ptp(positions[..., 2])) < 2 * ON_FLOOR:
            return replace(motion, base_position=origin, base_orientation=to_quaternions(base))
    raise AtlasError(
        "it has no odometry, and the robot does not stand on still feet, so the base's motion is "
        "unknown"
    )


def grounded(motion: Motion, kinematics: KinematicModel) -> Motion:
    """Take out the hovering and sinking that retargeting leaves, and keep the flights."""
    rate, lowest = motion.rate, clearances(motion, kinematics)
    height = smoothed(kinematics.com_path(kinematics.configurations(motion))[:, 2], 0.04, rate)
    lift = derivative(derivative(height, rate), rate)
    above = lowest - windows(lowest, 0.5, rate).min(1)  # a flight lasts no more than a second
    down = (lift > -GRAVITY / 2) & (above < np.where(lift > -GRAVITY / 5, 0.1, ON_FLOOR))
    down &= np.abs(derivative(lowest, rate)) < SLOW  # not a take-off or a landing
    motion = lowered(motion, np.minimum(floor_under(lowest, down, rate), lowest))
    return with_contacts(replace(motion, contacts=_stances(motion, kinematics)), kinematics)


def _stances(motion: Motion, kinematics: KinematicModel) -> dict[str, Mask]:
    """A foot is planted while it is low and slow. Of feet that all slide, the slowest is."""
    robot, rate, speeds = kinematics.robot, motion.rate, []
    bodies = [kinematics.body(foot) for foot in robot.file.feet]
    positions, rotations = kinematics.body_poses(kinematics.configurations(motion), bodies)
    for i, foot in enumerate(robot.file.feet):
        spheres = robot.urdf.contact_spheres(foot)
        points = positions[:, i, None] + spheres[:, :3] @ inverse(rotations[:, i])
        is_low = points[..., 2] - spheres[:, 3] < ON_FLOOR
        speed = length(derivative(smoothed(points, 0.025, rate), rate))
        speeds.append(np.where(is_low, speed, np.inf).min(1))
    planted = np.isfinite(speeds) & (speeds <= np.maximum(np.min(speeds, axis=0), SLOW))
    briefest = round(BRIEFEST * rate)
    steps = [without_short_runs(~down, briefest) for down in planted]
    stances = [without_short_runs(~up, briefest) for up in steps]
    return dict(zip(robot.file.feet, stances, strict=True))
