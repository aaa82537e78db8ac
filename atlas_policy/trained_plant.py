"""The physical parameters that a policy was trained on, and where a robot lies beyond them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from atlas_core import CONFIGURATIONS
from atlas_core.files import Range
from atlas_core.robot import Robot
from atlas_core.robot.file import BUILT_IN
from atlas_core.robot.plant_figures import plant_figures, some_of
from atlas_policy.library import SHIPPED
from atlas_policy.policy import Policy

SLACK = 0.1  # of a nominal figure; motors are not identified any better
LOAD_FRICTION_SLACK = 0.02  # since its nominal value is usually 0
SLIGHT_FRICTION = 0.005  # of peak torque; in training, damping stands in for up to this much
FRICTION_SCALE = (0.5, 1.5)  # in training, of dry friction that is more than slight
WHOLE_ROBOT = ("mass", "latency")
SCALED_BY = {
    "peak_torque": "torque_scale",
    "torque_constant_ratio": "gain_scale",
    "damping": "damping_scale",
    "no_load_speed": "",
    "corner_speed": "",
    "armature": "",
}


def absolute_ranges(
    robot: Robot, joints: Iterable[str], scales: Mapping[str, Range]
) -> dict[str, Range]:
    """Turn domain randomization's scales into the absolute ranges of a contract's `plant`."""
    figures = plant_figures(robot)

    def around(key: str, scale: str) -> Range:
        low, high = scales.get(scale, (1, 1))
        return figures[key] * min(low, 1 - SLACK), figures[key] * max(high, 1 + SLACK)

    lightest, heaviest = around("mass", "mass_scale")
    ranges = {"mass": (lightest, heaviest + scales.get("payload", (0, 0))[1])}
    for joint in (name for name in joints if name not in robot.urdf.passive):
        own = {name: around(f"{joint}.{name}", scale) for name, scale in SCALED_BY.items()}
        slight = SLIGHT_FRICTION * figures[f"{joint}.peak_torque"]
        friction = figures[f"{joint}.friction"]
        low, high = (scale * friction for scale in FRICTION_SCALE)
        own["friction"] = (0.0, slight) if friction <= slight else (low, high)
        own["load_friction"] = 0.0, around(f"{joint}.load_friction", "")[1] + LOAD_FRICTION_SLACK
        ranges |= {f"{joint}.{name}": bounds for name, bounds in own.items()}
    return {key: (round(low, 9), round(high, 9)) for key, (low, high) in ranges.items()}


def is_shipped(policy: Policy) -> bool:
    """Whether this policy is one that the built-in robot gets by default."""
    return policy.path.resolve().parent == SHIPPED.resolve()


def trained_ranges(policy: Policy, robot: Robot) -> dict[str, Range]:
    """Return the absolute ranges that a policy was trained on, by the keys of `plant_figures`."""
    ranges, configuration = dict(policy.contract.plant), robot.file.configuration
    if is_shipped(policy) and "mass" not in ranges and configuration in CONFIGURATIONS:
        built_in = robot if robot.path.parent == BUILT_IN else Robot(configuration)
        joints = [joint for joint in policy.joints if joint in built_in.joints]
        ranges |= absolute_ranges(built_in, joints, ranges)
    if "latency" in ranges:
        ranges["latency"] = 0.0, ranges["latency"][1]  # the stack adds delay of its own
    return {key: bounds for key, bounds in ranges.items() if "." in key or key in WHOLE_ROBOT}


def beyond_training(policy: Policy, robot: Robot) -> list[str]:
    """Describe each parameter outside its trained range, once for all the joints that share it."""
    figures, joints = plant_figures(robot), defaultdict[str, list[str]](list)
    for key, (low, high) in trained_ranges(policy, robot).items():
        if key in figures and not overlap((low, high), (figures[key], figures[key])):
            joint, _, name = key.rpartition(".")
            joints[f"{name} is {figures[key]:g}, outside {low:g} to {high:g}"] += [joint]
    return [f"{what} at {some_of(at)}" if at[0] else what for what, at in joints.items()]


def overlap(*ranges: Range) -> bool:
    """Whether some value lies in all of them, but for rounding."""
    low, high = max(low for low, _ in ranges), min(high for _, high in ranges)
    return low <= high or math.isclose(low, high, rel_tol=1e-5, abs_tol=1e-9)
