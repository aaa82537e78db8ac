"""Every check that can be made before a process starts."""

import numpy as np

from atlas_bringup.options import Options
from atlas_bringup.stack import Stack
from atlas_control.estimator import Estimator
from atlas_control.hardware.registry import load_driver
from atlas_sim.plant import Plant
from atlas_sim.viewer import check_display


def preflight(options: Options) -> Stack:
    stack = Stack(options)
    robot = stack.robot
    Estimator(robot)
    if options.driver:
        load_driver(options.driver, robot, options.interface)
        return stack  # the rest is about simulation
    if options.viewer:
        check_display()
    plant = Plant(robot, options.scene)
    plant.check_damping(list(robot.joints), robot.kd, robot.path)
    for policy in (skill.policy for skills in stack.skills.values() for skill in skills):
        kd = np.array([joint.kd for joint in policy.contract.joints])
        plant.check_damping(policy.contract.driven, kd, policy.path)
    return stack
