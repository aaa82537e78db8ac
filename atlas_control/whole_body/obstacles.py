"""Collision avoidance: velocity dampers between the robot's parts, and from hands to floor."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import pinocchio

from atlas_control.kernels import (
    IndexVector,
    Matrix,
    OutMatrix,
    OutVector,
    Vector,
    in_kernels,
    kernel,
)
from atlas_control.linalg import dot, log3, matmul, matvec
from atlas_control.whole_body.clearance import NEAR, Clearance, shapes_of
from atlas_control.whole_body.constraints import velocity_damper
from atlas_control.whole_body.dynamics import PERIOD, Dynamics
from atlas_control.whole_body.frames import Frame
from atlas_control.whole_body.problem import Qp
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
        self._last: Distances | None = None
        self._velocity = np.zeros(dynamics.size)  # as they were measured
        self._lookahead = 0.0  # s

    def allow_for(self, speed_limit: float) -> None:
        """Keep as wary as hands that move at this speed (m/s) need."""
        self._lookahead = LOOKAHEAD * feed_forward(speed_limit)

    @abstractmethod
    def measure(self, position: Floats) -> Distances: ...

    def forget(self) -> None:
        self._last = None

    def add(self, qp: Qp, position: Floats) -> None:
        if self._last is None:
            last = self._last = self.measure(position)
            age = 0.0
        else:
            last, self._last, age = self._last, None, PERIOD
        if len(last.rows):
            _damp(qp, *last, age, self._velocity, self._dynamics.velocity, self._dynamics.free)


@kernel
def _damp(
    qp: Qp,
    rows: Matrix,
    distances: Vector,
    rates: Vector,
    age: float,
    then: OutVector,
    velocity: Vector,
    free: IndexVector,
) -> None:
    """Add the damper for distances that were measured `age` seconds ago, at the velocity `then`."""
    change = np.empty(len(free))
    for i, row in enumerate(free):
        change[i] = velocity[row] - then[i] if age else 0.0
        then[i] = velocity[row]
    velocity_damper(qp, rows, distances + rates * age, rates + matvec(rows, change))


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

    def allow_for(self, speed_limit: float) -> None:
        super().allow_for(speed_limit)
        usual, more = self._usual_margins, QUICK_MARGIN * (speed_up(speed_limit) - 1)
        wider = self._clearance.allowing_home(usual + more * self._is_apart)
        self._margins = np.maximum(usual, wider)

    def measure(self, position: Floats) -> Distances:
        dynamics, within = self._dynamics, NEAR
        if self._lookahead:
            within += self._lookahead * sum(math.hypot(*hand.velocity[:3]) for hand in self._hands)
        gaps, body = self._clearance.near(position, within), dynamics.body
        distances = gaps.distances - self._margins[gaps.pairs]
        rows, rates = np.empty((len(distances), dynamics.size)), np.empty(len(distances))
        joints = body.columns, body.velocity_rows, dynamics.velocity, dynamics.free
        _rearrange(rows, rates, gaps.jacobian, *joints)
        if len(distances) > MAX_PAIRS:
            nearest = (distances + self._lookahead * rates).argsort()[:MAX_PAIRS]
            distances, rows, rates = distances[nearest], rows[nearest], rates[nearest]
        return Distances(rows, distances, rates)


@kernel
def _rearrange(
    rows: OutMatrix,
    rates: OutVector,
    jacobian: Matrix,
    joints: IndexVector,
    places: IndexVector,
    velocity: Vector,
    free: IndexVector,
) -> None:
    """Take a Jacobian over all joints, of which `velocity` has some at `places`."""
    row = np.zeros(len(velocity))
    for pair in range(len(jacobian)):
        for i in range(len(joints)):
            row[places[i]] = jacobian[pair, joints[i]]
        for i in range(len(free)):
            rows[pair, i] = row[free[i]]
        rates[pair] = dot(row, velocity)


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
            if frame.position.item(2) + self._lookahead * min(frame.velocity.item(2), 0.0) < LOW:
                corners = outline.corners(position).dot(frame.rotation.T)
                x, y, z = corners[corners[:, 2].argsort()[:CORNERS]].T
                rising = np.zeros((len(z), 6))  # of a corner, for each part of the hand's twist
                rising[:, 2], rising[:, 3], rising[:, 4] = 1.0, y, -x
                heights = z + (frame.position[2] - FLOOR_MARGIN)
                hands.append((rising.dot(frame.jacobian), heights, rising.dot(frame.velocity)))
        return Distances(*map(np.concatenate, zip(*hands, strict=True))) if hands else self._none


@in_kernels
def lean_distances(base: Frame, upright: Matrix) -> tuple[Floats, Floats, Floats]:
    """Return the `Distances` to the base's limits of lean, since hips may have no end stops."""
    _, axes, jacobian, velocity, _ = base
    turn, back = log3(matmul(axes, upright).T), np.empty((3, 3))
    for axis, i in np.ndindex(3, 3):
        back[axis, i] = -np.sign(turn[axis]) * upright[i, axis]
    return matmul(back, jacobian[3:]), MAX_LEAN - np.abs(turn), matvec(back, velocity[3:])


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
