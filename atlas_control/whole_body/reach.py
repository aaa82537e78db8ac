"""The tasks of hands, torso and posture."""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pinocchio

from atlas_control.kernels import IndexVector, MaskVector, Matrix, OutVector, Vector, kernel
from atlas_control.linalg import assign, clamp
from atlas_control.whole_body import tasks
from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.frames import Frame
from atlas_control.whole_body.local_planner import Waypoint
from atlas_control.whole_body.problem import Qp
from atlas_control.whole_body.tasks import (
    AT_REST,
    Gains,
    Goals,
    TaskGains,
    error_norm,
    pose_error,
    track_frame,
)
from atlas_core.arrays import Floats
from atlas_core.msgs.speed_limit import DEFAULT, speed_up
from atlas_core.msgs.topics import TORSO
from atlas_core.robot import Robot
from atlas_core.rotations import matrix_yaw, yaw_rotation

HAND = TaskGains(8.0, 32.0, 0.5, 2.0, np.array([1.0] * 3 + [0.1] * 3))
GENTLE_HAND = HAND._replace(speed=0.15, spin=1.0)  # while it is not on both feet
TRUNK = TaskGains(6.0, 24.0, 0.4, 1.5, np.array([0.03, 0.03, 0.3, 0.3, 0.3, 0.3]))
MOVING_TILT = 0.35  # rad at most of the torso, unless the QP has both feet down
TURNING_TRUNK = TaskGains(6.0, 24.0, 0.4, 1.5, np.array([0.0] * 3 + [0.3] * 3))

# A joint's weight and gain (1/s) in the posture.
STILL_WAIST, STIFF_WAIST = (2.0, 4.0), (0.05, 2.0)
IDLE, BUSY_ARM, BUSY_WAIST, LEG = (0.3, 4.0), (0.002, 1.0), (0.02, 1.5), (0.001, 0.0)
POSTURE_SPEED = 1.2  # rad/s
# A hand that cannot reach its goal keeps pulling, and would set the body swinging. So joints are
# damped, with these weights for each metre that it lacks from NEAR up to FAR.
ARM_DAMPING, TRUNK_DAMPING = 0.5, 5.0
NEAR, FAR = 0.008, 0.07  # m
LATE = 0.03  # s by which a hand may trail its goal before that counts, at a raised speed limit
TRIM_RATE, MAX_TRIM = 2.0, 0.008  # 1/s and m
MISSED, PROGRESS, PATIENCE = 0.02, 0.005, 0.5  # m of error, m gained, and s in which to gain it


class ReachTasks:
    """Adds the pose tasks of hands and torso to the QP, and a posture task for every joint."""

    def __init__(self, robot: Robot, dynamics: Dynamics, arms: Mapping[str, list[int]]) -> None:
        self._dynamics, self._arms, self._home = dynamics, arms, robot.home
        self._joints = dynamics.columns, dynamics.joint_position, robot.continuous[dynamics.columns]
        self._velocity = np.zeros(len(dynamics.joints))  # rad/s that the posture asks for
        self._is_leg = np.isin(dynamics.joints, robot.leg_joints)
        self._light_damping = np.full(len(dynamics.joints), ARM_DAMPING)
        self._damping = np.full(len(dynamics.joints), TRUNK_DAMPING)
        self._damping[[joint for arm in arms.values() for joint in arm]] = ARM_DAMPING
        self._carried = not dynamics.stands
        self._assigned: tuple[list[str], tuple[float, float]] | None = None
        self._best: dict[str, tuple[float, float]] = {}  # each frame's least error, and its age
        self.pull = 0j  # m, x + iy: what the hands lack, summed
        self.speed_limit = DEFAULT  # m/s

    def out_of_reach(self) -> list[str]:
        return [name for name, (_, age) in self._best.items() if age > PATIENCE]

    def add(
        self,
        qp: Qp,
        elapsed: float,
        goals: Goals,
        waypoint: Waypoint | None,
        *,
        standing: bool,
        hovering: bool,
    ) -> None:
        velocity = waypoint.velocity if waypoint else None  # rad/s, in place of the posture's pull
        dynamics, lacking, self.pull = self._dynamics, 0.0, 0j
        names = [name for name in (*self._arms, TORSO) if name in goals.poses]
        # The waist serves the hands on both feet, and warily on one; a moving body needs it still.
        if not names:
            waist = IDLE
        elif velocity is None and (TORSO in names or (standing and not self._carried)):
            waist = BUSY_WAIST
        else:
            waist = STIFF_WAIST if hovering else STILL_WAIST
        if (names, waist) != self._assigned:
            self._assign(names, waist)
        hand = _hand_gains(self.speed_limit) if standing else GENTLE_HAND
        for name in names:
            frame, pose, gains = dynamics.frames[name], goals.poses[name], hand
            position, rotation = pose.translation, pose.rotation
            if name == TORSO:
                gains = TRUNK if standing and not self._carried else TURNING_TRUNK
                if gains is TURNING_TRUNK:
                    position, rotation = frame.position, _nearly_upright(rotation)
            motion = goals.twists.get(name, AT_REST), goals.accelerations.get(name, AT_REST)
            goal, trim = (position, rotation, *motion), self._trims[name]
            distance, short = _follow(qp, frame.arrays, *goal, gains[:], trim, elapsed)
            self._watch(name, distance, elapsed)
            if gains is hand:
                if name in goals.accelerations:  # a quick hand is late, but not stuck
                    speed = math.hypot(*motion[0][:3])
                    distance -= LATE * tasks.feed_forward(self.speed_limit) * speed
                lacking, self.pull = max(lacking, distance), self.pull + short
        joints = dynamics.driven.start, dynamics.joint_velocity
        if velocity is None:
            velocity = self._velocity
            posture = self._home if goals.posture is None else goals.posture
            _towards(velocity, posture, *self._joints, self._gains)
        tasks.track_joint_velocity(qp, *joints, velocity, self._weights)
        if lacking > NEAR:
            # A waypoint is within reach, so the trunk needs no more damping than an arm.
            weights = self._light_damping if waypoint else self._damping
            pull = hand.speed / HAND.speed  # a gentle hand would never catch up with a stream
            tasks.damp_joints(qp, *joints, weights, pull * (min(lacking, FAR) - NEAR))

    def _assign(self, names: list[str], waist: tuple[float, float]) -> None:
        """Joints that serve a goal hold the posture only lightly."""
        table = np.tile(waist, (len(self._is_leg), 1))
        table[self._is_leg] = LEG
        for name, arm in self._arms.items():
            table[arm] = BUSY_ARM if name in names else IDLE
        self._assigned, self._best = (names, waist), {}
        self._trims = {name: np.zeros(6) for name in names}
        self._weights, self._gains = table.T.copy()

    def _watch(self, name: str, distance: float, elapsed: float) -> None:
        best, age = self._best.get(name, (math.inf, 0.0))
        if distance < MISSED or distance < best - PROGRESS:
            self._best[name] = distance, 0.0
        else:
            self._best[name] = max(best, distance), age + elapsed


@kernel
def _follow(
    qp: Qp,
    frame: Frame,
    position: Vector,
    rotation: Matrix,
    twist: Vector,
    lead: Vector,
    gains: Gains,
    trim: OutVector,
    elapsed: float,
) -> tuple[float, complex]:
    """Add a frame's task. Returns the size of its error, and the part along the floor (m).

    `trim` is the integral term, which makes up for the error that the posture task would leave.
    """
    error = pose_error(frame, position, rotation)
    distance = error_norm(error)
    for i in range(6):
        trim[i] += (error[i] if distance < MISSED else -trim[i]) * TRIM_RATE * elapsed
    assign(trim, trim * (MAX_TRIM / max(error_norm(trim), MAX_TRIM)))
    track_frame(qp, frame, error + trim, gains, twist, lead)
    return distance, complex(error[0], error[1])


@kernel
def _towards(
    velocity: OutVector,
    posture: Vector,
    columns: IndexVector,
    position: Vector,
    continuous: MaskVector,
    gains: Vector,
) -> None:
    for i in range(len(columns)):
        error = posture[columns[i]] - position[i]
        error = (error + math.pi) % (2 * math.pi) - math.pi if continuous[i] else error
        velocity[i] = clamp(gains[i] * error, -POSTURE_SPEED, POSTURE_SPEED)


@lru_cache(maxsize=1)
def _hand_gains(speed_limit: float) -> TaskGains:
    """A hand under a lowered limit must not exceed it to catch up."""
    pace = speed_up(speed_limit)
    return HAND._replace(speed=min(HAND.speed * pace, speed_limit), spin=HAND.spin * pace)


def _nearly_upright(rotation: Floats) -> Floats:
    facing = yaw_rotation(matrix_yaw(rotation))
    tilt = pinocchio.log3(facing.T.dot(rotation))
    return facing.dot(pinocchio.exp3(tilt * (MOVING_TILT / max(math.hypot(*tilt), MOVING_TILT))))
