"""Keeping the robot's parts off each other, and its hands off the floor."""

import numpy as np
import pinocchio

from atlas_control.rigid_body import RigidBody
from atlas_control.whole_body.clearance import Clearance
from atlas_control.whole_body.clearance_shapes import shapes_of
from atlas_control.whole_body.constraints import keep_apart
from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.goals import HANDS
from atlas_control.whole_body.problem import Builder
from atlas_core.arrays import Floats
from atlas_core.robot import Robot

SELF_MARGIN = 0.012  # m
MAX_PAIRS = 40  # the nearest
FLOOR_MARGIN = 0.004  # m
LOW = 0.35  # m; a hand above this is far from the floor
CORNERS = 4  # of a hand, the lowest
FINGER_PLAY = 0.02  # rad by which a finger moves before its corners are found anew


class SelfCollision:
    """Every gap between two parts stays above a margin."""

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        self._clearance, self._dynamics = Clearance(robot), dynamics

    def add(self, qp: Builder, position: Floats) -> None:
        gaps, dynamics = self._clearance.near(position), self._dynamics
        distances, jacobian = gaps.distances, gaps.jacobian
        if len(distances) > MAX_PAIRS:
            nearest = distances.argsort()[:MAX_PAIRS]
            distances, jacobian = distances[nearest], jacobian[nearest]
        rows = np.zeros((len(distances), len(dynamics.velocity)))
        rows[:, dynamics.body.velocity_rows] = jacobian.take(dynamics.body.columns, 1)
        keep_apart(qp, rows[:, dynamics.free], distances - SELF_MARGIN, rows.dot(dynamics.velocity))


class Floor:
    """The lowest corners of each palm and its fingers stay above z = 0."""

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        body = RigidBody(robot, floating=False)
        self._hands = [
            (dynamics.frames[name], _Outline(robot, body, robot.target_frames[name]))
            for name in HANDS
            if name in dynamics.frames and robot.file.floating
        ]

    def add(self, qp: Builder, position: Floats) -> None:
        for frame, outline in self._hands:
            if frame.position[2] < LOW:
                corners = outline.corners(position).dot(frame.rotation.T)
                x, y, z = corners[corners[:, 2].argsort()[:CORNERS]].T
                rising = np.zeros((len(z), 6))  # of a corner, for each part of the hand's twist
                rising[:, 2], rising[:, 3], rising[:, 4] = 1.0, y, -x
                heights = z + (frame.position[2] - FLOOR_MARGIN)
                keep_apart(qp, rising.dot(frame.jacobian), heights, rising.dot(frame.velocity))


class _Outline:
    def __init__(self, robot: Robot, body: RigidBody, link: str) -> None:
        self._body, model = body, body.model
        self._frame = model.getFrameId(link, pinocchio.BODY)
        wrist = model.frames[self._frame].parentJoint
        joints = list(model.subtrees[wrist])
        self._shapes = [shape for shape in shapes_of(robot, body) if shape.joint in joints]
        self._fingers = robot.indices(model.names[joint] for joint in joints if joint != wrist)
        self._fit(robot.home)

    def corners(self, position: Floats) -> Floats:
        """In the hand's frame."""
        if (np.abs(position[self._fingers] - self._angles) > FINGER_PLAY).any():
            self._fit(position)
        return self._corners

    def _fit(self, position: Floats) -> None:
        model, data, corners = self._body.model, self._body.data, [np.zeros((1, 3))]
        pinocchio.forwardKinematics(model, data, self._body.configuration(position))
        hand = pinocchio.updateFramePlacement(model, data, self._frame)
        for shape in self._shapes:
            pose = hand.actInv(data.oMi[shape.joint])
            corners.append(shape.corners.dot(pose.rotation.T) + pose.translation)
        self._corners, self._angles = np.concatenate(corners), position[self._fingers]
