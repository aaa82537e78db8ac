"""The tasks and constraints that keep the robot on its feet: centre of mass, feet and base."""

import math

import numpy as np

from atlas_control.kernels import kernel
from atlas_control.whole_body import constraints, tasks
from atlas_control.whole_body.base_task import BaseTask
from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.footsteps import (
    RAISED,
    Foothold,
    FootTarget,
    LegGeometry,
    SwingTrajectory,
    mean_yaw,
)
from atlas_control.whole_body.frames import Frame, Pose
from atlas_control.whole_body.local_planner import Waypoint
from atlas_control.whole_body.pendulum_mpc import CapturePoint, MpcSolution
from atlas_control.whole_body.problem import Qp
from atlas_control.whole_body.step_plan import MOVED, StepPhase, StepPlanner
from atlas_control.whole_body.tasks import Goals, TaskGains
from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FEET
from atlas_core.robot import GRAVITY
from atlas_core.rotations import yaw_rotation

SWINGING = TaskGains(12.0, 40.0, 1.5, 4.0, np.array([100.0] * 3 + [10.0] * 3))
# A raised foot gives way before the centre of mass does, once ankle and waist are at their limits.
HOVERING = TaskGains(8.0, 32.0, 0.3, 2.0, np.array([1.0] * 2 + [10.0] + [1.0] * 3))
LEG_LEAK, ANKLE_LEAK = 4.0, 30.0  # 1/s; the springs of planted legs must not fight the QP's forces
AVERAGING_TIME = 0.12  # s from the start, in which the IMU's noise is averaged out of the footholds
LOADED = 0.2  # of the weight; from here on a foot is taken not to slip
FOOTHOLD_RATE = 60.0  # 1/s at which a foothold follows its foot until then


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
        qp: Qp,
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
        tasks.accelerate_com(
            qp, dynamics.centroidal_map, dynamics.com_drift, omega**2 * (com - plan.cop)
        )
        yaws = [self._add_foot(qp, side, plan) for side in range(len(FEET))]
        self.base_task.add(qp, goals, waypoint, mean_yaw(*yaws))

    def _add_foot(self, qp: Qp, side: int, plan: MpcSolution) -> float:
        """Add a foot's contact or swing task, and return the yaw that it should have."""
        gait, first = self.gait, self._dynamics.size + 6 * side
        load, yaw = (first, gait.share_of(side), plan.offset, gait.settled), gait.feet[side].yaw
        if gait.swing and side == gait.side:
            tasks.regularize_wrench(qp, *load)
            constraints.zero_wrench(qp, first)
            self._swing(qp, gait.swing)
            return gait.swing.yaw
        _stand_on(qp, self._dynamics.feet[side].arrays, *load, self._legs.half_size, yaw)
        return yaw

    def _swing(self, qp: Qp, swing: SwingTrajectory) -> None:
        foot = self._dynamics.feet[self.gait.side]
        error = tasks.pose_error(foot.arrays, swing.position[:3], yaw_rotation(swing.yaw))
        motion = np.zeros((2, 6))
        motion[:, (0, 1, 2, 5)] = swing.velocity, swing.acceleration
        gains = HOVERING if self.gait.phase is StepPhase.HOVER else SWINGING
        tasks.track_frame(qp, foot.arrays, error, gains[:], motion[0], motion[1])


@kernel
def _stand_on(
    qp: Qp,
    foot: Frame,
    first: int,
    share: float,
    offset: complex,
    settled: bool,
    half_size: complex,
    yaw: float,
) -> None:
    tasks.regularize_wrench(qp, first, share, offset, settled)
    constraints.contact_wrench_cone(qp, first, half_size, yaw, settled)
    tasks.hold_contact(qp, foot)


def _foot_target(pose: Pose | None) -> FootTarget | None:
    if pose is None:
        return None
    return FootTarget(Foothold.under(pose.translation, pose.rotation), pose.translation[2])
