"""Collision avoidance: velocity dampers between the robot's parts, and from hands to floor."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import pinocchio

from atlas_control.whole_body.clearance import NEAR, Clearance, shapes_of
from atlas_control.whole_body.constraints import velocity_damper
from atlas_control.whole_body.dynamics import PERIOD, Dynamics, FrameMotion
from atlas_control.whole_body.problem import QpBuilder
from atlas_control.whole_body.tasks import feed_forward
from atlas_core.arrays import Floats
from atlas_core.msgs.speed_limit import speed_up
from atlas_core.msgs.topics import HANDS
from atlas_core.robot import Robot
from atlas_core.robot.rigid_body import RigidBody

SELF_MARGIN, MARGIN_PER_JOINT = 0.012, 0.0015  # m
WALKING_MARGIN, LIMB_APART = 0.015, 4  # m, for parts with so many joints between them
# A distance follows one pair of points, and at speed another can overtake it between two ticks.
QUICK_MARGIN = 0.0125  # m more for those parts, for each m/s by which the speed limit is raised
LOOKAHEAD = 0.08  # s of a quick hand's way in which obstacles count
MAX_LEAN = np.array([0.5, 1.3, 0.7])  # rad
MAX_PAIRS = 40  # the nearest
FLOOR_MARGIN = 0.004  # m
LOW = 0.35  # m; a hand above this is far from the floor
CORNERS = 4  # of a hand, the lowest
FINGER_PLAY = 0.02  # rad by which a finger moves before its corners are found anew


class Distances(NamedTuple):
    """Distances that must stay positive. Their accelerations are rows a."""

    rows: Floats
    distances: Floats  # m or rad
    rates: Floats


class Obstacle(ABC):
    """Keeps some distances positive. They are costly, so every other tick extrapolates them."""

    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics
        self._last: tuple[Distances, Floats] | None = None
        self._lookahead = 0.0  # s

    def allow_for(self, speed_limit: float) -> None:
        """Keep as wary as hands that move at this speed (m/s) need."""
        self._lookahead = LOOKAHEAD * feed_forward(speed_limit)

    @abstractmethod
    def measure(self, position: Floats) -> Distances: ...

    def forget(self) -> None:
        self._last = None

    def add(self, qp: QpBuilder, position: Floats) -> None:
        velocity, last = self._dynamics.velocity[self._dynamics.free], self._last
        measured = last[0] if last else self.measure(position)
        self._last = None if last else (measured, velocity.copy())
        rows, distances, rates = measured
        if not len(rows):
            return
        if last:
            distances, rates = distances + rates * PERIOD, rates + rows.dot(velocity - last[1])
        velocity_damper(qp, rows, distances, rates)


class SelfCollision(Obstacle):
    """Keeps a margin between any two parts, which grows with the joints between them.

    A gait's legs are too quick to dodge, so the space that they sweep then counts as a part.
    """

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        super().__init__(dynamics)
        walks = robot.file.floating and not dynamics.stands
        self._clearance = clearance = Clearance(robot, leg_sweep=walks)
        above = {link: set(robot.urdf.joints_above(link)) for link in robot.urdf.links}
        between = [
            len(above[a] ^ above[b]) if a in above and b in above else np.inf
            for a, b in clearance.names
        ]
        self._margins = np.minimum(MARGIN_PER_JOINT * np.array(between), SELF_MARGIN)
        self._is_apart = np.array(between) >= LIMB_APART
        if walks:  # a gait's jolts swing a loaded arm
            self._margins[self._is_apart] = WALKING_MARGIN
            sweep = clearance.is_sweep
            self._margins[sweep] = clearance.allowing_home(self._margins)[sweep]
        self._usual_margins = self._margins
        self._hands = [dynamics.frames[name] for name in HANDS if name in dynamics.frames]
        self._to_velocity = np.zeros((len(robot.joints), len(dynamics.velocity)))
        self._to_velocity[dynamics.body.columns, dynamics.body.velocity_rows] = 1.0

    def allow_for(self, speed_limit: float) -> None:
        super().allow_for(speed_limit)
        usual, more = self._usual_margins, QUICK_MARGIN * (speed_up(speed_limit) - 1)
        wider = self._clearance.allowing_home(usual + more * self._is_apart)
        self._margins = np.maximum(usual, wider)

    def measure(self, position: Floats) -> Distances:
        dynamics, within = self._dynamics, NEAR
        if self._lookahead:
            within += self._lookahead * sum(math.hypot(*hand.velocity[:3]) for hand in self._hands)
        gaps = self._clearance.near(position, within)
        distances = gaps.distances - self._margins[gaps.pairs]
        rows = gaps.jacobian.dot(self._to_velocity)
        rates = rows.dot(dynamics.velocity)
        if len(distances) > MAX_PAIRS:
            nearest = (distances + self._lookahead * rates).argsort()[:MAX_PAIRS]
            distances, rows, rates = distances[nearest], rows[nearest], rates[nearest]
        return Distances(rows[:, dynamics.free], distances, rates)


class Floor(Obstacle):
    """Keeps the lowest corners of each palm and its fingers above z = 0."""

    def __init__(self, robot: Robot, dynamics: Dynamics) -> None:
        super().__init__(dynamics)
        body = RigidBody(robot, floating=False)
        self._none = Distances(np.empty((0, dynamics.size)), np.empty(0), np.empty(0))
        self._hands = [
            (dynamics.frames[name], _HandCorners(robot, body, robot.target_frames[name]))
            for name in HANDS
            if name in dynamics.frames and robot.file.floating
        ]

    def measure(self, position: Floats) -> Distances:
        hands = []
        for frame, outline in self._hands:
            if frame.position[2] + self._lookahead * min(frame.velocity[2], 0.0) < LOW:
                corners = outline.corners(position).dot(frame.rotation.T)
                x, y, z = corners[corners[:, 2].argsort()[:CORNERS]].T
                rising = np.zeros((len(z), 6))  # of a corner, for each part of the hand's twist
                rising[:, 2], rising[:, 3], rising[:, 4] = 1.0, y, -x
                heights = z + (frame.position[2] - FLOOR_MARGIN)
                hands.append((rising.dot(frame.jacobian), heights, rising.dot(frame.velocity)))
        return Distances(*map(np.concatenate, zip(*hands, strict=True))) if hands else self._none


def lean_distances(base: FrameMotion, upright: Floats) -> Distances:
    """Return the angles left to the base's limits of lean, since hips may have no end stops."""
    turn = pinocchio.log3(upright.T.dot(base.rotation))
    back = (upright * -np.sign(turn)).T
    return Distances(
        back.dot(base.jacobian[3:]), MAX_LEAN - np.abs(turn), back.dot(base.velocity[3:])
    )


class _HandCorners:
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
