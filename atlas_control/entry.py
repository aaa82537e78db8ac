"""A behavior's entry conditions, checked against the robot as it is."""

import numpy as np

from atlas_control.health_monitor import HealthMonitor
from atlas_control.state_estimator import StateEstimator
from atlas_core.behavior import Behavior
from atlas_core.msgs.types import JointState
from atlas_core.robot import Robot
from atlas_core.rotations import wrap_where


def unmet_condition(
    behavior: Behavior,
    robot: Robot,
    state: JointState,
    estimator: StateEstimator,
    health: HealthMonitor,
    *,
    balancing: bool,
) -> str | None:
    """Describe the first entry condition of `behavior` that the robot does not meet, if any."""
    entry, configuration = behavior.entry, robot.file.configuration
    if entry.configurations and configuration not in entry.configurations:
        return (
            f"it needs the configuration {' or '.join(entry.configurations)}, not {configuration}"
        )
    if estimator.tilt > entry.max_tilt:
        tilt = f"the robot is tilted by {estimator.tilt:.2f} rad"
        remedy = "" if balancing or entry.min_tilt else "; if it has fallen, get it up first"
        return f"{tilt}, and the limit is {entry.max_tilt:g}{remedy}"
    if entry.min_tilt and balancing:
        return "it starts on the floor, and the robot is balancing"
    if estimator.tilt < entry.min_tilt:
        return f"it starts on the floor, and the robot is tilted by only {estimator.tilt:.2f} rad"
    if estimator.speed > entry.max_speed:
        return (
            f"the robot's speed is {estimator.speed:.2f} m/s, and the limit is {entry.max_speed:g}"
        )
    if entry.max_spin and estimator.spin > entry.max_spin:
        return f"the robot turns at {estimator.spin:.2f} rad/s, and the limit is {entry.max_spin:g}"
    if entry.from_balance and not balancing:
        return "the robot must be balancing first"
    joint, temperature, margin = health.hottest(behavior)
    if margin < entry.heat_margin:
        return f"{joint} is too hot, at {temperature:.0f} °C"
    takes_legs = robot.is_carried_by(behavior.whole_body_groups)
    if takes_legs and not estimator.is_planted():
        return "a foot is off the floor"
    if not balancing or entry.from_home:
        errors = np.abs(wrap_where(robot.continuous, state.position - robot.home))
        errors *= robot.kp > 0  # a wheel has no home
        for group in [*behavior.policy_groups, *robot.groups_of(robot.leg_joints * takes_legs)]:
            worst = max(robot.groups[group], key=lambda joint: errors[joint])
            if errors[worst] > entry.max_pose_error:
                name, error = robot.joints[worst], errors[worst]
                remedy = "" if balancing else "; start hold first"
                return f"{name} is {error:.2f} rad from the home pose{remedy}"
    return None
