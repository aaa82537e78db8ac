"""A legged robot's limbs and size, found from its kinematics and never from its joints' names."""

import copy
import math

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_sim.model import joint_addresses, robot_spec, standing_height

# Recipes and trials give their figures for a body of this size, which is the built-in one.
REFERENCE_MASS = 90.0  # kg
REFERENCE_LEG_ON_FOOT, REFERENCE_LEG_ON_WHEEL = 0.884, 0.944  # m


class BodyPlan:
    """Sorts the joints of a floating robot into legs, trunk and arms, and measures it at home.

    Figures carry over between bodies by dynamic similarity (Alexander and Jayes, 1983): lengths go
    with `size`, speeds and times with `pace`, and loads with `heft`.
    """

    def __init__(self, robot: Robot) -> None:
        self.robot, self.model = robot, robot_spec(robot).compile()
        self._addresses = joint_addresses(self.model, robot.joints)[0]
        self._scratch = mujoco.MjData(self.model)
        self.data = copy.copy(self.posed(robot.home))
        urdf, file = robot.urdf, robot.file
        self.feet = sorted(file.feet, key=lambda foot: -self.data.body(foot).xpos[1])  # left first
        self.legs = _own_joints([urdf.joints_above(foot)[::-1] for foot in self.feet])
        in_legs = [joint for leg in self.legs for joint in leg]
        self.wheels = [joint for joint in in_legs if not robot.kp[robot.indices([joint])[0]]]
        to_hands = [urdf.joints_above(hand)[::-1] for hand in file.hands]
        to_hands = [[joint for joint in chain if joint not in urdf.passive] for chain in to_hands]
        self.arms = _own_joints(to_hands)
        in_arms = {joint for arm in self.arms for joint in arm}
        above = {joint for chain in to_hands for joint in chain} - in_arms
        self.trunk = [joint for joint in robot.joints if joint in above]

        self.mass = float(self.model.body(urdf.base).subtreemass[0])  # kg
        self.standing_height = standing_height(self.model, robot, robot.home)  # m, of the base
        hips = [self.data.joint(leg[0]).xanchor[2] for leg in self.legs if leg]
        self.leg_length = self.standing_height + float(np.mean(hips or 0))  # m, hip to floor
        reference = REFERENCE_LEG_ON_WHEEL if self.wheels else REFERENCE_LEG_ON_FOOT
        self.size = round(self.leg_length / reference, 2)
        self.pace, self.heft = math.sqrt(self.size), round(self.mass / REFERENCE_MASS, 2)

    def posed(self, pose: Floats) -> mujoco.MjData:
        """Returns the kinematics at these joint positions, with the base upright at the origin.

        The next call overwrites them.
        """
        data = self._scratch
        data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        data.qpos[self._addresses] = self.robot.linkage.closed(pose)
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_comPos(self.model, data)
        return data

    def about(self, axis: str, joints: list[str]) -> list[str]:
        """Returns those of the joints that, at home, turn mostly about the base's x, y or z."""
        return [j for j in joints if "xyz"[np.abs(self.data.joint(j).xaxis).argmax()] == axis]


def _own_joints(chains: list[list[str]]) -> list[list[str]]:
    """Leaves out of each chain the joints that it shares with another."""
    everywhere = [joint for chain in chains for joint in chain]
    return [[joint for joint in chain if everywhere.count(joint) == 1] for chain in chains]
