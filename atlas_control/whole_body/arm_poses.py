"""Random poses of one arm, looked up by where they put its hand."""

import math

import numpy as np
import pinocchio

from atlas_control.whole_body.ghost import Ghost
from atlas_control.whole_body.goals import Pose
from atlas_control.whole_body.tasks import RADIUS
from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.rotations import wrap_where

SAMPLES = 2000
CANDIDATES, DRAWN = 40, 4  # the poses that fit an aim best, and how many are drawn from those


class ArmPoses:
    def __init__(self, robot: Robot, ghost: Ghost, hand: str, joints: list[int]) -> None:
        """`joints` index the ghost's driven joints, and `columns` the robot's."""
        body, self.joints = ghost.dynamics.body, joints
        model, data, self._ghost_data = body.model, body.model.createData(), body.data
        self.columns = ghost.dynamics.columns[joints]
        self.lower, self.upper = ghost.lower[joints], ghost.upper[joints]
        self._continuous = robot.continuous[self.columns]
        self._trunk = model.parents[model.getJointId(ghost.dynamics.joints[joints[0]])]
        frame = model.getFrameId(robot.target_frames[hand], pinocchio.BODY)
        ranges = np.maximum(self.lower, -np.pi), np.minimum(self.upper, np.pi)
        self._angles = np.random.default_rng(0).uniform(*ranges, (SAMPLES, len(joints)))
        position, places = robot.home.copy(), []
        for angles in self._angles:
            position[self.columns] = angles
            pinocchio.forwardKinematics(model, data, body.configuration(position))
            pose = pinocchio.updateFramePlacement(model, data, frame)
            places.append(_as_point(data.oMi[self._trunk].actInv(pose)))
        self._places = np.array(places)
        self._squares = (self._places**2).sum(axis=1)

    def near(self, aim: Pose, present: Floats, rng: np.random.Generator) -> Floats:
        """Angles that bring the hand near an aim from the ghost's trunk, and tend to `present`."""
        place = _as_point(self._ghost_data.oMi[self._trunk].actInv(aim))
        fitting = (self._squares - 2 * self._places.dot(place)).argpartition(CANDIDATES)
        drawn = self._angles[fitting[rng.integers(CANDIDATES, size=DRAWN)]]
        return drawn[(wrap_where(self._continuous, drawn - present) ** 2).sum(axis=1).argmin()]


def _as_point(pose: Pose) -> Floats:
    """Poses that differ by a small error are about its `size_of` apart."""
    return np.concatenate((pose.translation, RADIUS / math.sqrt(2) * pose.rotation.ravel()))
