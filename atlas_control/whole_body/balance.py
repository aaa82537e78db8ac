"""The tasks and constraints that keep the robot on its feet: centre of mass, feet and base."""

import cmath
import math
from dataclasses import replace

import numpy as np

from atlas_control.whole_body import constraints, tasks
from atlas_control.whole_body.dynamics import BASE, Dynamics, Pose
from atlas_control.whole_body.footsteps import (
    RAISED,
    Foothold,
    FootTarget,
    LegGeometry,
    SwingTrajectory,
    clamp,
    mean_yaw,
)
from atlas_control.whole_body.local_planner import Waypoint
from atlas_control.whole_body.obstacles import MAX_LEAN, lean_distances
from atlas_control.whole_body.pendulum_mpc import CapturePoint, MpcSolution
from atlas_control.whole_body.problem import QpBuilder
from atlas_control.whole_body.step_plan import MOVED, StepPhase, StepPlanner
from atlas_control.whole_body.tasks import Goals, TaskGains
from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FEET, HANDS, TORSO
from atlas_core.robot import GRAVITY
from atlas_core.rotations import yaw_rotation

SWINGING = TaskGains(12.0, 40.0, 1.5, 4.0, np.array([100.0] * 3 + [10.0] * 3))
# A raised foot gives way before the centre of mass does, once ankle and waist are at their limits.
HOVERING = TaskGains(8.0, 32.0, 0.3, 2.0, np.array([1.0] * 2 + [10.0] + [1.0] * 3))
LEG_LEAK, ANKLE_LEAK = 4.0, 30.0  # 1/s; the springs of planted legs must not fight the QP's forces
AVERAGING_TIME = 0.12  # s from the start, in which the IMU's noise is averaged out of the footholds
LOADED = 0.2  # of the weight; from here on a foot is taken not to slip
FOOTHOLD_RATE = 60.0  # 1/s at which a foothold follows its foot until then

UPRIGHT = TaskGains(5.0, 20.0, 0.4, 1.0, np.array([0, 0, 10.0, 4.0, 4.0, 4.0]))
# A body that drops during a step takes the weight off the planted foot, which then slips.
STEPPING = TaskGains(4.0, 12.0, 0.3, 1.0, np.array([0, 0, 100.0, 8.0, 8.0, 8.0]))
RECOVERING = replace(STEPPING, weights=np.array([0, 0, 100.0, 1.0, 1.0, 1.0]))
# Roll and yaw are left to the waist, since twisting the legs makes the soles creep.
YIELDING = TaskGains(2.0, 15.0, 0.5, 1.0, np.array([0, 0, 0.03, 1.0, 0.02, 1.0]))
# Of the base's height at home. On one bent leg, the hip's yaw drive bears the body's roll.
LOWEST, LOWEST_TO_STEP, LOWEST_TO_HOVER = 0.42, 0.87, 0.97
UPRIGHT_TORSO = np.cos(0.6)  # of its tilt
HEIGHT_SLACK = 0.05  # of that height, by which the base may be too low when a step begins
STOOP_BELOW, STOOP = 0.8, 0.7  # a hand's goal under this share of that height lowers it by this
NEARLY_UPRIGHT = 1 + 2 * np.cos(MAX_LEAN.min() / 2)  # the trace of a turn that needs no bound yet
SHIFT_GAIN, SHIFT_RETURN, SHIFT_SPEED = 3.0, 0.5, 0.08  # 1/s, 1/s and m/s
SHIFT_SHARE, SHIFT_AREA = 0.25, 0.45  # of the weight, and of a sole's length and width


class BalanceTasks:
    """Adds the centre of mass, contact and swing foot tasks of the step plan to the QP."""

    def __init__(self, dynamics: Dynamics, legs: LegGeometry) -> None:
        self._dynamics, self._legs, self._age = dynamics, legs, 0.0
        self.gait = StepPlanner(
            legs, [Foothold.under(f.position, f.rotation) for f in dynamics.feet]
        )
        self.base_task = BaseTask(dynamics, legs, self.gait)
        # Standing is planned on every other tick: those on which no obstacle is measured.
        self._plan: MpcSolution | None = None
        self._ticks, self._unplanned = 0, 0.0
        self._leaks: dict[int | None, Floats] = {
            lifted: np.zeros(len(dynamics.joints)) for lifted in (None, 0, 1)
        }
        for lifted, leak in self._leaks.items():
            for side, joints in enumerate(legs.joints):
                leak[joints] = LEG_LEAK
                leak[legs.ankles[side]] = LEG_LEAK if side == lifted else ANKLE_LEAK

    @property
    def leak(self) -> Floats:
        """The rate at which each joint's spring should unwind (1/s)."""
        return self._leaks[self.gait.lifted]

    def foothold_error(self, elapsed: float) -> Floats:
        """Return the loaded feet's offset from their footholds, which is the base's error (m)."""
        gait, error, depth = self.gait, 0j, 0.0
        self._age += elapsed
        for side, foot in enumerate(self._dynamics.feet):
            (x, y, z), known = foot.position.tolist(), gait.feet[side].place
            share, off = gait.share_of(side), known - complex(x, y)
            depth -= share * z
            if self._age > AVERAGING_TIME:
                error += share * off
            if self._age <= AVERAGING_TIME or (share < LOADED and side != gait.lifted):
                place = known - off * FOOTHOLD_RATE * elapsed
                gait.feet[side] = Foothold.under(foot.position, foot.rotation)._replace(place=place)
        return np.array([error.real, error.imag, depth])

    def out_of_reach(self, goals: Goals) -> list[str]:
        """Name the feet whose goals lie beyond where they can be placed."""
        gait, names = self.gait, []
        for side, name in enumerate(FEET):
            target = _foot_target(goals.poses.get(name))
            if target and (gait.standing or gait.phase is StepPhase.HOVER):
                foothold, height = gait.reachable(side, target)
                if not foothold.is_near(target.foothold, *MOVED) or target.height > height + RAISED:
                    names.append(name)
        return names

    def add(
        self,
        qp: QpBuilder,
        elapsed: float,
        goals: Goals,
        waypoint: Waypoint | None,
        pull: complex,
        disturbance: Floats,
    ) -> None:
        """Advance the step plan, and add its tasks and constraints.

        `pull` is the hands' remaining error (m), and `disturbance` the observer's wrench, per kg.
        """
        dynamics, gait = self._dynamics, self.gait
        (x, y, height), (vx, vy, _) = dynamics.com.tolist(), dynamics.com_velocity.tolist()
        fx, fy, _, tx, ty, _ = disturbance.tolist()
        com = complex(x, y) + complex(ty + height * fx, height * fy - tx) / GRAVITY
        omega = math.sqrt(GRAVITY / max(height, 0.1))
        capture = CapturePoint(com + complex(vx, vy) / omega, omega)
        self._ticks, self._unplanned = self._ticks + 1, self._unplanned + elapsed
        if self._plan is None or self._ticks % 2 == 0 or not gait.standing:
            elapsed, self._unplanned = self._unplanned, 0.0
            targets = [_foot_target(goals.poses.get(name)) for name in FEET]
            rest = self.base_task.shift_weight(elapsed, pull, waypoint)
            sole_height = dynamics.feet[gait.side].position[2]
            gait.advance(elapsed, targets, sole_height, ready=self.base_task.ready)
            self._plan = gait.plan(elapsed, capture, rest)
        plan = self._plan
        tasks.accelerate_com(qp, dynamics, omega**2 * (com - plan.cop))
        yaws = [self._add_foot(qp, side, plan) for side in range(len(FEET))]
        self.base_task.add(qp, goals, waypoint, mean_yaw(*yaws))

    def _add_foot(self, qp: QpBuilder, side: int, plan: MpcSolution) -> float:
        """Add a foot's contact or swing task, and return the yaw that it should have."""
        gait, start = self.gait, self._dynamics.size + 6 * side
        wrench = slice(start, start + 6)
        tasks.regularize_wrench(qp, wrench, gait.share_of(side), plan.offset, settled=gait.settled)
        if gait.swing and side == gait.side:
            constraints.zero_wrench(qp, wrench)
            self._swing(qp, gait.swing)
            return gait.swing.yaw
        constraints.contact_wrench_cone(
            qp, wrench, self._legs.half_size, gait.feet[side].yaw, settled=gait.settled
        )
        tasks.hold_contact(qp, self._dynamics.feet[side])
        return gait.feet[side].yaw

    def _swing(self, qp: QpBuilder, swing: SwingTrajectory) -> None:
        foot = self._dynamics.feet[self.gait.side]
        error = tasks.pose_error(foot, swing.position[:3], yaw_rotation(swing.yaw))
        motion = np.zeros((2, 6))
        motion[:, (0, 1, 2, 5)] = swing.velocity, swing.acceleration
        gains = HOVERING if self.gait.phase is StepPhase.HOVER else SWINGING
        tasks.track_frame(qp, foot, error, gains, motion[0], lead=motion[1])


def _foot_target(pose: Pose | None) -> FootTarget | None:
    if pose is None:
        return None
    return FootTarget(Foothold.under(pose.translation, pose.rotation), pose.translation[2])


class BaseTask:
    """Chooses the base's height and orientation, and where between the feet the weight rests."""

    def __init__(self, dynamics: Dynamics, legs: LegGeometry, gait: StepPlanner) -> None:
        self._frames, self._legs, self._gait = dynamics.frames, legs, gait
        self.height = legs.height  # m, that the base is asked to have
        self.ready = True  # upright enough to step
        self._shift = 0j  # m, from between the feet to where the weight rests
        self._axes = np.eye(6)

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

    def add(self, qp: QpBuilder, goals: Goals, waypoint: Waypoint | None, yaw: float) -> None:
        """Keep the base upright and facing `yaw`, unless hands or torso need it elsewhere."""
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
        self.ready = not tilted and base.position[2] > lowest and self._torso_is_upright()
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
        stepping = LOWEST_TO_HOVER if self._gait.raises_foot else LOWEST_TO_STEP
        return max(height, (LOWEST if self._gait.standing else stepping) * home)
