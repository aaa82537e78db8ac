"""The task of a standing base: its height and orientation, and where the weight rests."""

import cmath
from functools import lru_cache

import numpy as np

from atlas_control.kernels import Matrix, kernel
from atlas_control.linalg import matmul, matvec
from atlas_control.whole_body import constraints, tasks
from atlas_control.whole_body.dynamics import BASE, Dynamics
from atlas_control.whole_body.footsteps import LegGeometry, clamp, mean_yaw
from atlas_control.whole_body.frames import Frame
from atlas_control.whole_body.local_planner import Waypoint
from atlas_control.whole_body.obstacles import MAX_LEAN, lean_distances
from atlas_control.whole_body.problem import Qp, add_task
from atlas_control.whole_body.step_plan import StepPhase, StepPlanner
from atlas_control.whole_body.tasks import AT_REST, Gains, Goals, TaskGains
from atlas_core.msgs.topics import FEET, HANDS, TORSO
from atlas_core.rotations import yaw_rotation

UPRIGHT = TaskGains(5.0, 20.0, 0.4, 1.0, np.array([0, 0, 10.0, 4.0, 4.0, 4.0]))
# A body that drops during a step takes the weight off the planted foot, which then slips.
STEPPING = TaskGains(4.0, 12.0, 0.3, 1.0, np.array([0, 0, 100.0, 8.0, 8.0, 8.0]))
RECOVERING = STEPPING._replace(weights=np.array([0, 0, 100.0, 1.0, 1.0, 1.0]))
# Roll and yaw are left to the waist, since twisting the legs makes the soles creep.
YIELDING = TaskGains(2.0, 15.0, 0.5, 1.0, np.array([0, 0, 0.03, 1.0, 0.02, 1.0]))
# Of the base's height at home. On one bent leg, the hip's yaw drive bears the body's roll.
LOWEST, LOWEST_TO_STEP, LOWEST_TO_HOVER = 0.42, 0.87, 0.97
UPRIGHT_TORSO = np.cos(0.6)  # of its tilt
HEIGHT_SLACK = 0.05  # of that height, by which the base may be too low when a step begins
STOOP_BELOW, STOOP = 0.8, 0.7  # a hand's goal under this share of that height lowers it by this
NEARLY_UPRIGHT = 1 + 2 * np.cos(MAX_LEAN.min() / 2)  # the trace of a turn that needs no bound yet
ONLY_FEET = frozenset(FEET)
SHIFT_GAIN, SHIFT_RETURN, SHIFT_SPEED = 3.0, 0.5, 0.08  # 1/s, 1/s and m/s
SHIFT_SHARE, SHIFT_AREA = 0.25, 0.45  # of the weight, and of a sole's length and width

_upright = lru_cache(maxsize=1)(yaw_rotation)


class BaseTask:
    """Chooses the base's height and orientation, and where between the feet the weight rests."""

    def __init__(self, dynamics: Dynamics, legs: LegGeometry, gait: StepPlanner) -> None:
        self._frames, self._legs, self._gait = dynamics.frames, legs, gait
        self.height = legs.height  # m, that the base is asked to have
        self.ready = True  # upright enough to step
        self._shift = 0j  # m, from between the feet to where the weight rests

    def shift_weight(
        self, elapsed: float, pull: complex, waypoint: Waypoint | None
    ) -> tuple[float, complex]:
        """Return the left foot's share of the weight and its offset along the soles (m), at rest.

        The weight creeps towards what the hands cannot reach, but stays well inside the feet.
        """
        left, right = self._gait.feet
        if waypoint:
            rate = SHIFT_GAIN * (waypoint.config.com - (left.place + right.place) / 2 - self._shift)
        else:
            rate = SHIFT_GAIN * pull - SHIFT_RETURN * self._shift
        shift = self._shift + rate * elapsed * SHIFT_SPEED / max(abs(rate), SHIFT_SPEED)
        span, ahead = left.place - right.place, cmath.rect(1.0, mean_yaw(left.yaw, right.yaw))
        share = min(max((shift / span).real, -SHIFT_SHARE), SHIFT_SHARE)
        room = SHIFT_AREA * self._legs.half_size
        offset = clamp((shift - share * span) / ahead, -room, room) * ahead
        self._shift = share * span + offset if self._gait.phase is StepPhase.STAND else 0j
        return 0.5 + share, offset

    def add(self, qp: Qp, goals: Goals, waypoint: Waypoint | None, yaw: float) -> None:
        """Keep the base upright and facing `yaw`, unless hands or torso need it elsewhere."""
        base, gait, upright = self._frames[BASE], self._gait, _upright(yaw)
        highest, height = gait.max_base_height, base.position.item(2)
        self.height = min(self._wanted_height(goals), highest)
        gains = UPRIGHT if gait.settled else RECOVERING if gait.recovering else STEPPING
        rotation = upright
        if gait.standing and (waypoint or not goals.poses.keys() <= ONLY_FEET):
            gains = YIELDING
        if waypoint and waypoint.velocity is not None:
            gains = UPRIGHT._replace(gain=waypoint.rate)
        if waypoint and (waypoint.velocity is not None or TORSO not in goals.poses):
            rotation, self.height = waypoint.config.rotation, waypoint.config.position[2]
        tilted = _track_base(qp, base.arrays, self.height, rotation, upright, gains[:])
        lowest = min(LOWEST_TO_STEP * self._legs.height, highest) - HEIGHT_SLACK * self._legs.height
        self.ready = not tilted and height > lowest and self._torso_is_upright()

    def _torso_is_upright(self) -> bool:
        return TORSO not in self._frames or self._frames[TORSO].rotation[2, 2] > UPRIGHT_TORSO

    def _wanted_height(self, goals: Goals) -> float:
        frames, home, poses = self._frames, self._legs.height, goals.poses
        if TORSO in poses and self._gait.standing:
            above_base = frames[TORSO].position[2] - frames[BASE].position[2]
            height = poses[TORSO].translation[2] - above_base
        else:
            height = home
            for hand in poses.keys() & HANDS:
                below = STOOP_BELOW * home - poses[hand].translation.item(2)
                height = min(height, home - STOOP * below)
        stepping = LOWEST_TO_HOVER if self._gait.raises_foot else LOWEST_TO_STEP
        return max(height, (LOWEST if self._gait.standing else stepping) * home)


@kernel
def _track_base(
    qp: Qp, base: Frame, height: float, rotation: Matrix, upright: Matrix, gains: Gains
) -> bool:
    """Add the task, with its turns weighted about the `upright` axes. Returns whether it leans."""
    position, axes, jacobian, _, _ = base
    error = tasks.pose_error(base, position, rotation)
    error[2] = height - position[2]
    wanted, weights = tasks.tracking(base, error, gains, AT_REST, AT_REST), gains[4]
    add_task(qp, jacobian[:3], wanted, weights)
    add_task(qp, matmul(upright.T, jacobian[3:]), matvec(upright.T, wanted[3:]), weights[3:])
    turn = matmul(axes, upright)
    is_tilted = turn[0, 0] + turn[1, 1] + turn[2, 2] < NEARLY_UPRIGHT
    if is_tilted:
        constraints.velocity_damper(qp, *lean_distances(base, upright))
    return is_tilted
