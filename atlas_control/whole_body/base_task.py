"""How the body is carried over the feet: the base's height and lean, and where the weight rests."""

import cmath
from dataclasses import replace

import numpy as np

from atlas_control.whole_body import constraints, tasks
from atlas_control.whole_body.dynamics import BASE, Dynamics
from atlas_control.whole_body.footsteps import LegGeometry, clamp, mean_yaw, yaw_rotation
from atlas_control.whole_body.gait import GaitPhase, GaitScheduler
from atlas_control.whole_body.local_planner import Waypoint
from atlas_control.whole_body.obstacles import MAX_LEAN, lean_distances
from atlas_control.whole_body.problem import QpBuilder
from atlas_control.whole_body.tasks import Goals, TaskGains
from atlas_core.msgs.topics import FEET, HANDS, TORSO

UPRIGHT = TaskGains(5.0, 20.0, 0.4, 1.0, np.array([0, 0, 10.0, 4.0, 4.0, 4.0]))
# A body that drops during a step takes the weight off the planted foot, which then slips.
STEPPING = TaskGains(4.0, 12.0, 0.3, 1.0, np.array([0, 0, 100.0, 8.0, 8.0, 8.0]))
RECOVERING = replace(STEPPING, weights=np.array([0, 0, 100.0, 1.0, 1.0, 1.0]))
# Roll and yaw are left to the waist, since twisting the legs makes the soles creep.
YIELDING = TaskGains(2.0, 15.0, 0.5, 1.0, np.array([0, 0, 0.03, 1.0, 0.02, 1.0]))
# Of the base's height at home. On one bent leg, the hip's yaw drive bears the body's roll.
LOWEST, LOWEST_TO_STEP = 0.42, 0.87
UPRIGHT_TORSO = np.cos(0.6)  # of its tilt
HEIGHT_SLACK = 0.05  # of that height, by which the base may be too low when a step begins
STOOP_BELOW, STOOP = 0.8, 0.7  # a hand's goal under this share of that height lowers it by this
NEARLY_UPRIGHT = 1 + 2 * np.cos(MAX_LEAN.min() / 2)  # the trace of a turn that needs no bound yet
SHIFT_GAIN, SHIFT_RETURN, SHIFT_SPEED = 3.0, 0.5, 0.08  # 1/s, 1/s and m/s
SHIFT_SHARE, SHIFT_AREA = 0.25, 0.45  # of the weight, and of a sole's length and width


class BaseTask:
    def __init__(self, dynamics: Dynamics, legs: LegGeometry, gait: GaitScheduler) -> None:
        self._frames, self._legs, self._gait = dynamics.frames, legs, gait
        self.height = legs.height  # m, that the base is asked to have
        self.ready_to_step = True  # upright enough to step
        self._shift = 0j  # m, from between the feet to where the weight rests
        self._axes = np.eye(6)

    def shift_weight(
        self, elapsed: float, pull: complex, waypoint: Waypoint | None
    ) -> tuple[float, complex]:
        """The left foot's share of the weight, and its offset along the soles (m), for standing.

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
        self._shift = share * span + offset if self._gait.phase is GaitPhase.STAND else 0j
        return 0.5 + share, offset

    def add(self, qp: QpBuilder, goals: Goals, waypoint: Waypoint | None, yaw: float) -> None:
        """The base stays upright and faces `yaw`, unless hands or torso need it elsewhere."""
        base, gait, upright = self._frames[BASE], self._gait, yaw_rotation(yaw)
        self.height = min(self._wanted_height(goals), gait.max_base_height)
        gains = UPRIGHT if gait.settled else RECOVERING if gait.recovering else STEPPING
        rotation = upright
        if gait.standing and (waypoint or goals.poses.keys() - FEET):
            gains = YIELDING
        if waypoint and waypoint.velocity is not None:
            gains = replace(UPRIGHT, gain=waypoint.rate)
        if waypoint and (waypoint.velocity is not None or TORSO not in goals.poses):
            rotation, self.height = waypoint.config.rotation, waypoint.config.position[2]
        error = tasks.pose_error(base, base.position, rotation)
        error[2] = self.height - base.position[2]
        self._axes[3:, 3:] = upright.T
        tasks.track_frame(qp, base, error, gains, None, axes=self._axes)
        tilted = np.vdot(upright, base.rotation) < NEARLY_UPRIGHT
        lowest = (
            min(LOWEST_TO_STEP * self._legs.height, gait.max_base_height)
            - HEIGHT_SLACK * self._legs.height
        )
        self.ready_to_step = not tilted and base.position[2] > lowest and self._torso_is_upright()
        if tilted:
            constraints.velocity_damper(qp, *lean_distances(base, upright))

    def _torso_is_upright(self) -> bool:
        return TORSO not in self._frames or self._frames[TORSO].rotation[2, 2] > UPRIGHT_TORSO

    def _wanted_height(self, goals: Goals) -> float:
        frames, home, poses = self._frames, self._legs.height, goals.poses
        if TORSO in poses and self._gait.standing:
            above_base = frames[TORSO].position[2] - frames[BASE].position[2]
            height = poses[TORSO].translation[2] - above_base
        else:
            hands = [poses[name].translation[2] for name in HANDS if name in poses]
            height = home - STOOP * max(STOOP_BELOW * home - min(hands, default=home), 0.0)
        return max(height, (LOWEST if self._gait.standing else LOWEST_TO_STEP) * home)
