"""Signs that a contract is not the one that its policy was trained with."""

import re

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_policy.contract import Contract, DrivenJoint
from atlas_policy.policy import Policy

PAIR_RATIO = 1.5  # between the gains of left and right; an export may hold randomised ones
PAIR_ANGLE = 0.15  # rad, between the sizes of their defaults
RANGE_MARGIN = 0.05  # rad
MIN_STIFFNESS = 0.05  # of peak torque for each rad, at the stiffest joint
MIN_DAMPING_TIME = 0.005  # s, of the typical joint's passive damping over its kp
GRAVITY_TOLERANCE = 0.5
LEFT = re.compile(r"left|Left|LEFT|(?<![A-Za-z])[Ll](?![A-Za-z])")
RIGHT = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "L": "R", "l": "r"}


def implausible_joints(contract: Contract, robot: Robot) -> list[str]:
    """Describe the gains, scales and default angles that seem wrong for this robot."""
    return [*_weak_gains(contract, robot), *_asymmetries(contract), *_out_of_range(contract, robot)]


def misplaced_gravity(policy: Policy, mean: Floats | None) -> list[str]:
    """Report terms out of order, by where the normaliser's mean shows gravity pointing down."""
    builder, upright = policy.obs_builder, policy.observation
    if mean is None or mean.size != upright.size or not mean.any() or policy.contract.duration:
        return []
    for place, (age, index) in enumerate(builder.order()):
        column = builder.columns[index]
        if column.observation.term != "gravity" or (age and column.observation.padding == "zeros"):
            continue
        if abs(mean.flat[place] - upright[place]) > GRAVITY_TOLERANCE * abs(column.scale):
            return [
                f"input {place} should be gravity, near {upright[place] + 0:g}, but its mean in "
                f"training was {mean.flat[place]:.2f}: the terms seem to be in another order"
            ]
    return []


def _weak_gains(contract: Contract, robot: Robot) -> list[str]:
    joints = [joint for joint in contract.joints if joint.target == "position"]
    if not joints:
        return []
    columns = robot.indices(joint.name for joint in joints)
    kp, kd, scale = np.array([(joint.kp, joint.kd, joint.scale) for joint in joints]).T
    found = []
    if (kp / robot.peak_torque[columns]).max() < MIN_STIFFNESS or kp.max() <= 1:
        found.append(f"kp is at most {kp.max():g}, which cannot move this robot")
    if not kd.any() and np.median(robot.damping[columns] / kp) < MIN_DAMPING_TIME:
        found.append("kd is 0 on every joint")
    if not scale.any():
        found.append("the action scale is 0 on every joint")
    return found


def _asymmetries(contract: Contract) -> list[str]:
    """Left and right are nearly always alike, and a list in another order makes them differ."""
    joints = {joint.name: joint for joint in contract.joints}
    found: dict[str, str] = {}
    for name, left in joints.items():
        right = joints.get(LEFT.sub(lambda match: RIGHT[match[0]], name), left)
        for key in _differences(left, right):
            found.setdefault(
                key,
                f"{key} is {getattr(left, key):g} at {name} but {getattr(right, key):g} at "
                f"{right.name}: that list seems to be in another order than the joints",
            )
    return list(found.values())


def _differences(left: DrivenJoint, right: DrivenJoint) -> list[str]:
    sizes = {key: [abs(getattr(j, key)) for j in (left, right)] for key in ("kp", "kd", "scale")}
    keys = [key for key, pair in sizes.items() if max(pair) > PAIR_RATIO * min(pair)]
    return keys + ["default"] * (abs(abs(left.default) - abs(right.default)) > PAIR_ANGLE)


def _out_of_range(contract: Contract, robot: Robot) -> list[str]:
    """A default of 0 is excused, since a policy with absolute actions has that for every joint."""
    for name, angle in contract.defaults.items():
        at = robot.joints.index(name)
        low, high = robot.lower[at], robot.upper[at]
        if angle and not low - RANGE_MARGIN <= angle <= high + RANGE_MARGIN:
            return [f"the default of {name} is {angle:g}, outside its range of {low:g} to {high:g}"]
    return []
