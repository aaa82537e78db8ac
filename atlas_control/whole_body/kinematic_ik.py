"""Differential inverse kinematics, with which the local planner tries a movement in advance.

Each move is one small QP (damped least squares) over a change Δ of configuration, within the
robot's joint limits, collision margins and balance.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from atlas_control.kernels import Matrix, Vector, kernel
from atlas_control.linalg import clamp, exp3, log3, matmul, matvec, norm
from atlas_control.whole_body.active_set import HARD, SOFT
from atlas_control.whole_body.constraints import JointLimits, passive_joints
from atlas_control.whole_body.dynamics import BASE, Dynamics
from atlas_control.whole_body.footsteps import mean_yaw
from atlas_control.whole_body.frames import Frame
from atlas_control.whole_body.obstacles import Floor, SelfCollision, lean_distances
from atlas_control.whole_body.problem import (
    NO_LIMIT,
    ZEROS,
    Qp,
    add_constraints,
    add_task,
    add_variable_task,
    bound,
    clear,
    empty_qp,
    problem_of,
    solve,
)
from atlas_control.whole_body.tasks import pose_error
from atlas_core.arrays import Floats
from atlas_core.msgs.topics import HANDS
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, yaw_rotation

JOINT_SPEED, HAND_SPEED, BASE_SPEED = 3.0, 1.0, 0.4  # rad/s, m/s and m/s, on the way to a pose
HAND_SPIN = 2.5  # rad/s
MOVE_TIME = 0.08  # s of that way for each move, in which no hand passes through a limb
MAX_TURN, MAX_SHIFT = 0.35, 0.1  # rad of any joint, and m of the base, in one move
SPARE_ANGLE, SPARE_GAP = 0.02, 0.002  # rad and m that it keeps beyond the robot's margins
HAND_WEIGHTS = np.array([1.0] * 3 + [0.06] * 3)
FOOT_WEIGHTS, COM_WEIGHTS = np.full(6, 100.0), np.full(2, 0.03)
BASE_WEIGHTS = np.array([0, 0, 10.0, 1.0, 1.0, 1.0])
# Against the base's roll, pitch and yaw. It bows freely, but does not lean back without need.
BOWING_WEIGHTS, RECLINING_WEIGHTS = np.array([0.05, 0.0, 0.05]), np.array([0.05, 0.002, 0.05])
DAMPING = 3e-4, 0.02  # the weight of Δ: always, and for each m² that is lacking
LEAN = 0.045  # of the base's height, by which its weight may be off the middle of the feet


class Configuration(NamedTuple):
    """The joint angles and the base's pose, with the centre of mass that they give."""

    joints: Floats  # rad, of all the robot's
    position: Floats  # of the base, in odom
    rotation: Floats
    com: complex  # m, the centre of mass as x + iy


def max_rate(dynamics: Dynamics, way: Floats, goal: Configuration) -> float:
    """Return the share of the joint motion `way` that the speed limits allow in a second."""
    frames = dynamics.frames
    rise = goal.position.item(2) - frames[BASE].position.item(2) if dynamics.stands else 0.0
    hands = [frames[name].jacobian for name in HANDS if name in frames] or [np.zeros((3, len(way)))]
    return 1 / max(_least_time(jacobian, way, rise) for jacobian in hands)


@kernel
def _least_time(hand_jacobian: Matrix, way: Vector, rise: float) -> float:
    travel = matvec(hand_jacobian[:3, -len(way) :], way)
    travel[2] += rise
    time = max(norm(travel) / HAND_SPEED, abs(rise) / BASE_SPEED, 1e-3)
    for turn in way:
        time = max(time, abs(turn) / JOINT_SPEED)
    return time


class KinematicIk:
    """A kinematic model of the robot that is moved by one QP step at a time."""

    config: Configuration

    def __init__(self, robot: Robot, limits: JointLimits, *, legs: bool) -> None:
        self.dynamics = dynamics = Dynamics(robot, legs=legs)
        self.obstacles = SelfCollision(robot, dynamics), Floor(robot, dynamics)
        self.lower, self.upper = limits.lower + SPARE_ANGLE, limits.upper - SPARE_ANGLE
        self._still = np.zeros(len(dynamics.velocity))
        self._passive = passive_joints(robot, dynamics)
        self._is_upper = 1.0 * ~np.isin(dynamics.joints, robot.leg_joints)
        self._qp = empty_qp(dynamics.size)
        self.home_height = -dynamics.feet[0].position[2] if dynamics.feet else 0.0  # m, of the base
        self.overlap = 0.0  # m by which its last move began inside a margin

    def begin(self, config: Configuration) -> None:
        """Take this configuration, and from now on keep the feet where it has them."""
        self.place(config)
        if feet := self.dynamics.feet:
            left, right = (foot.rotation.copy() for foot in feet)
            upright = yaw_rotation(mean_yaw(matrix_yaw(left), matrix_yaw(right)))
            self._stance = np.array([foot.position for foot in feet]), left, right, upright

    def place(self, config: Configuration) -> None:
        self.dynamics.update(config.joints, self._still, config.position, config.rotation)
        self.config = config._replace(com=self.dynamics.com_xy)

    def is_beside_legs(self, hand: str) -> bool:
        frames = self.dynamics.frames
        return self.dynamics.stands and frames[hand].position[2] < frames[BASE].position[2]

    def reach(self, errors: Mapping[str, Floats]) -> None:
        """Take one step of damped least squares against these pose errors of its frames."""
        qp, lacking = self._qp, 0.0
        clear(qp)
        for name, error in errors.items():
            add_task(qp, self.dynamics.frames[name].jacobian, error, HAND_WEIGHTS)
            lacking += float(HAND_WEIGHTS.dot(error * error))
        self._move(qp, DAMPING[0] + DAMPING[1] * lacking)

    def way_to(self, goal: Configuration, config: Configuration) -> Floats:
        """The turn of each driven joint above the legs (rad)."""
        return (goal.joints - config.joints)[self.dynamics.columns] * self._is_upper

    def approach(self, goal: Configuration) -> None:
        """Take one step in joint space towards `goal`, sliding along whatever is in the way."""
        dynamics, way = self.dynamics, self.way_to(goal, self.config)
        qp, share = self._qp, min(MOVE_TIME * max_rate(dynamics, way, goal), 1.0)
        clear(qp)
        add_variable_task(qp, dynamics.driven.start, share * way, self._is_upper)
        if dynamics.stands:
            base = dynamics.frames[BASE]
            error = pose_error(base.arrays, goal.position, goal.rotation)
            add_task(qp, base.jacobian, share * error, BASE_WEIGHTS)
        self._move(qp, DAMPING[0])

    def _move(self, qp: Qp, damping: float) -> None:
        dynamics, (joints, position, rotation, com) = self.dynamics, self.config
        first, measured = dynamics.driven.start, [each.measure(joints) for each in self.obstacles]
        _limit_change(qp, damping, first, dynamics.joint_position, self.lower, self.upper)
        self.overlap = max(_keep_clear(qp, rows, distances) for rows, distances, _ in measured)
        if dynamics.stands:
            left, right = dynamics.feet
            frames = dynamics.frames[BASE].arrays, left.arrays, right.arrays
            balance = dynamics.com, dynamics.centroidal_map, LEAN * self.home_height
            _stand(qp, *frames, *self._stance, *balance)
        if self._passive:
            self._passive.constrain(qp, joints)
        change, joints = solve(problem_of(qp)), joints.copy()
        joints[dynamics.columns] += change[first:]
        if dynamics.stands:
            position, rotation = _moved(position, rotation, change)
        self.place(Configuration(joints, position, rotation, com))


@kernel
def _limit_change(
    qp: Qp, damping: float, first: int, position: Vector, lower: Vector, upper: Vector
) -> None:
    add_variable_task(qp, 0, ZEROS, np.full(first + len(position), damping))
    for i in range(len(position)):
        lowest = clamp(lower[i] - position[i], -MAX_TURN, MAX_TURN)
        bound(qp, first + i, lowest, clamp(upper[i] - position[i], -MAX_TURN, MAX_TURN), HARD)


@kernel
def _keep_clear(qp: Qp, rows: Matrix, distances: Vector) -> float:
    """Return the deepest overlap (m)."""
    least, overlap = np.empty(len(distances)), 0.0
    for i, distance in enumerate(distances):
        least[i], overlap = min(SPARE_GAP - distance, MAX_SHIFT / 3), max(overlap, -distance)
    add_constraints(qp, 0, rows, least, NO_LIMIT, SOFT)
    return overlap


@kernel
def _stand(
    qp: Qp,
    base: Frame,
    left: Frame,
    right: Frame,
    places: Matrix,
    left_turn: Matrix,
    right_turn: Matrix,
    upright: Matrix,
    com: Vector,
    centroidal_map: Matrix,
    lean: float,
) -> None:
    _, axes, jacobian, _, _ = base
    turn = log3(matmul(axes, upright))
    weights = RECLINING_WEIGHTS if turn[1] > 0 else BOWING_WEIGHTS
    add_task(qp, matmul(upright.T, jacobian[3:]), turn, weights)
    add_task(qp, left[2], pose_error(left, places[0], left_turn), FOOT_WEIGHTS)
    add_task(qp, right[2], pose_error(right, places[1], right_turn), FOOT_WEIGHTS)
    off = (places[0] + places[1]) / 2 - com
    add_task(qp, centroidal_map[:2], off, COM_WEIGHTS)
    add_constraints(qp, 0, centroidal_map[:2], off - lean, off + lean, SOFT)
    _keep_clear(qp, *lean_distances(base, upright)[:2])


@kernel
def _moved(position: Vector, rotation: Matrix, change: Vector) -> tuple[Floats, Floats]:
    return position + matvec(rotation, change), matmul(rotation, exp3(change[3:6]))
