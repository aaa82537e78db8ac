"""Differential inverse kinematics, with which the local planner tries a movement in advance.

Each move is one small QP (damped least squares) over a change Δ of configuration, within the
robot's joint limits, collision margins and balance.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pinocchio

from atlas_control.whole_body.constraints import JointLimits, passive_joints
from atlas_control.whole_body.dynamics import BASE, Dynamics, Pose
from atlas_control.whole_body.footsteps import mean_yaw
from atlas_control.whole_body.obstacles import Floor, SelfCollision, lean_distances
from atlas_control.whole_body.problem import HARD, SOFT, UNBOUNDED, QpBuilder, solve
from atlas_control.whole_body.tasks import pose_error
from atlas_core.arrays import Floats, clip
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
BOWING_WEIGHTS, RECLINING_WEIGHTS = np.array([[0.05, 0.0, 0.05], [0.05, 0.002, 0.05]])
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
    rise = goal.position[2] - frames[BASE].position[2] if dynamics.stands else 0.0
    times = [np.abs(way).max() / JOINT_SPEED, abs(rise) / BASE_SPEED, 1e-3]
    for name in HANDS:
        if name in frames:
            x, y, z = frames[name].jacobian[:3, dynamics.driven].dot(way).tolist()
            times.append(math.hypot(x, y, z + rise) / HAND_SPEED)
    return 1 / max(times)


class KinematicIk:
    """A kinematic model of the robot that is moved by one QP step at a time."""

    config: Configuration

    def __init__(self, robot: Robot, limits: JointLimits, *, legs: bool) -> None:
        self.dynamics = dynamics = Dynamics(robot, legs=legs)
        self.obstacles = SelfCollision(robot, dynamics), Floor(robot, dynamics)
        self.lower, self.upper = limits.lower + SPARE_ANGLE, limits.upper - SPARE_ANGLE
        self._still = np.zeros(len(dynamics.velocity))
        self._passive = passive_joints(robot, dynamics)
        self._is_upper = ~np.isin(dynamics.joints, robot.leg_joints)
        self.home_height = -dynamics.feet[0].position[2] if dynamics.feet else 0.0  # m, of the base
        self._feet: list[Pose] = []
        self.overlap = 0.0  # m by which its last move began inside a margin

    def begin(self, config: Configuration) -> None:
        """Take this configuration, and from now on keep the feet where it has them."""
        self.place(config)
        self._feet = [foot.pose for foot in self.dynamics.feet]

    def place(self, config: Configuration) -> None:
        self.dynamics.update(config.joints, self._still, config.position, config.rotation)
        self.config = config._replace(com=self.dynamics.com_xy)

    def is_beside_legs(self, hand: str) -> bool:
        frames = self.dynamics.frames
        return self.dynamics.stands and frames[hand].position[2] < frames[BASE].position[2]

    def reach(self, errors: Mapping[str, Floats]) -> None:
        """Take one step of damped least squares against these pose errors of its frames."""
        qp, lacking = QpBuilder(self.dynamics.size), 0.0
        for name, error in errors.items():
            qp.add_task(self.dynamics.frames[name].jacobian, error, HAND_WEIGHTS)
            lacking += float(HAND_WEIGHTS.dot(error * error))
        qp.add_variable_task(slice(None), np.zeros(qp.size), DAMPING[0] + DAMPING[1] * lacking)
        self._move(qp)

    def way_to(self, goal: Configuration, config: Configuration) -> Floats:
        """The turn of each driven joint above the legs (rad)."""
        return (goal.joints - config.joints)[self.dynamics.columns] * self._is_upper

    def approach(self, goal: Configuration) -> None:
        """Take one step in joint space towards `goal`, sliding along whatever is in the way."""
        dynamics, way = self.dynamics, self.way_to(goal, self.config)
        qp, share = QpBuilder(dynamics.size), min(MOVE_TIME * max_rate(dynamics, way, goal), 1.0)
        qp.add_variable_task(slice(None), np.zeros(qp.size), DAMPING[0])
        qp.add_variable_task(dynamics.driven, share * way, 1.0 * self._is_upper)
        if dynamics.stands:
            base = dynamics.frames[BASE]
            error = pose_error(base, goal.position, goal.rotation)
            qp.add_task(base.jacobian, share * error, BASE_WEIGHTS)
        self._move(qp)

    def _move(self, qp: QpBuilder) -> None:
        dynamics, (joints, position, rotation, com) = self.dynamics, self.config
        measured = [obstacle.measure(joints) for obstacle in self.obstacles]
        self.overlap = -min(distances.min(initial=0.0) for _, distances, _ in measured)
        if dynamics.stands:
            upright = yaw_rotation(mean_yaw(*(matrix_yaw(foot.rotation) for foot in self._feet)))
            self._stand(qp, upright)
            measured.append(lean_distances(dynamics.frames[BASE], upright))
        for rows, distances, _ in measured:
            least = np.minimum(SPARE_GAP - distances, MAX_SHIFT / 3)
            qp.add_constraint(rows, least, UNBOUNDED, SOFT)
        limits = self.lower - dynamics.joint_position, self.upper - dynamics.joint_position
        lowest, highest = clip(limits, -MAX_TURN, MAX_TURN)
        qp.bound(dynamics.driven, lowest, highest, HARD)
        if self._passive:
            self._passive.constrain(qp, joints)
        change, joints = solve(qp.problem()), joints.copy()
        joints[dynamics.columns] += change[dynamics.driven]
        if dynamics.stands:
            position = position + rotation.dot(change[:3])
            rotation = rotation.dot(pinocchio.exp3(change[3:6]))
        self.place(Configuration(joints, position, rotation, com))

    def _stand(self, qp: QpBuilder, upright: Floats) -> None:
        dynamics, base = self.dynamics, self.dynamics.frames[BASE]
        turn = pinocchio.log3(base.rotation.T.dot(upright))
        weights = RECLINING_WEIGHTS if turn[1] > 0 else BOWING_WEIGHTS
        qp.add_task(upright.T.dot(base.jacobian[3:]), turn, weights)
        for foot, pose in zip(dynamics.feet, self._feet, strict=True):
            error = pose_error(foot, pose.translation, pose.rotation)
            qp.add_task(foot.jacobian, error, FOOT_WEIGHTS)
        off = ((self._feet[0].translation + self._feet[1].translation) / 2 - dynamics.com)[:2]
        qp.add_task(dynamics.centroidal_map[:2], off, COM_WEIGHTS)
        lean = LEAN * self.home_height
        qp.add_constraint(dynamics.centroidal_map[:2], off - lean, off + lean, SOFT)
