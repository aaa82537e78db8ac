"""Every check that can be made before a process starts."""

import logging

import numpy as np

from atlas_control.hardware.registry import load_driver
from atlas_control.state_estimator import StateEstimator
from atlas_control.whole_body.control import WholeBodyController
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.types import Mode
from atlas_core.wire.ros2_control import RobotTopics
from atlas_policy.library import shipped_misfits
from atlas_policy.trained_plant import beyond_training, is_shipped
from atlas_sim.viewer import check_display
from atlas_stack.lbm import chosen_lbm, prepare_lbm
from atlas_stack.options import Options
from atlas_stack.stack import Stack
from atlas_stack.world import plant_for

logger = logging.getLogger(__name__)


def preflight(options: Options) -> Stack:
    """Load the stack that the options describe, and refuse one that could not run."""
    stack = Stack(options)
    robot = stack.robot
    StateEstimator(robot)
    if Mode.WHOLE_BODY in stack.behaviors:
        WholeBodyController(robot, legs=True)
    _check_training(stack)
    for name in options.camera_topics.keys() - robot.file.cameras.keys():
        raise AtlasError(unknown("camera", name, robot.file.cameras))
    if lbm := chosen_lbm(options):
        prepare_lbm(stack, lbm)
    if options.driver == "ros2_control":  # its robot shares ROS's names with the stack
        RobotTopics(robot).check_apart(options.namespace)
    if options.driver:
        if fingers := load_driver(options.driver, robot, options.interface).unreachable:
            logger.warning(
                "the %s driver cannot reach these fingers, which get no commands "
                "and are reported at their home pose: %s",
                options.driver,
                ", ".join(fingers),
            )
        return stack  # the rest is about simulation
    for problem in shipped_misfits(robot) if robot.file.floating and not options.policy else ():
        logger.warning("%s", problem)
    if options.viewer:
        check_display()
    plant = plant_for(robot, options)
    plant.check_damping(list(robot.joints), robot.kd, robot.path)
    for policy in (each.policy for loaded in stack.loaded.values() for each in loaded):
        kd = np.array([joint.kd for joint in policy.contract.joints])
        plant.check_damping(policy.contract.driven, kd, policy.path)
    return stack


def _check_training(stack: Stack) -> None:
    """A simulator is where to find out how a policy copes, and a real robot is not."""
    policies = {s.policy.path: s.policy for loaded in stack.loaded.values() for s in loaded}
    for path, policy in policies.items():
        if not (mismatches := beyond_training(policy, stack.robot)):
            continue
        problem = f"{path.name} was not trained for {stack.robot.path}: {'; '.join(mismatches)}"
        if stack.options.driver and not stack.options.dry_run:
            remedy = "Train it on this robot file"
            if is_shipped(policy):
                remedy += ", or give the robot a `name` of its own, so that no shipped one loads"
            raise AtlasError(f"{problem}. {remedy}")
        logger.warning("%s. On hardware it would be refused", problem)
