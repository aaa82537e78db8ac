"""The tasks and constraints that keep the robot on its feet."""

import math

import numpy as np

from atlas_control.whole_body import constraints, tasks
from atlas_control.whole_body.carriage import Carriage
from atlas_control.whole_body.detour import Guide
from atlas_control.whole_body.dynamics import Dynamics
from atlas_control.whole_body.footing import RAISED, Foothold, Legs, Wish, level, mean_yaw
from atlas_control.whole_body.gait import MOVED, Gait, Stage
from atlas_control.whole_body.goals import FEET, Goals, Pose
from atlas_control.whole_body.pendulum import Capture, Prediction
from atlas_control.whole_body.problem import Builder
from atlas_control.whole_body.swing import Swing
from atlas_control.whole_body.tasks import Tracking
from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY

SWINGING = Tracking(12.0, 40.0, 1.5, 4.0, np.array([100.0] * 3 + [10.0] * 3))
LEG_LEAK, ANKLE_LEAK = 4.0, 30.0  # 1/s; the springs of planted legs must not fight the QP's forces
SURVEY_TIME = 0.12  # s from the start, in which the IMU's noise is averaged out of the footholds
LOADED = 0.2  # of the weight; from here on a foot is taken not to slip
FOOTHOLD_RATE = 60.0  # 1/s at which a foothold follows its foot until then


class Balance:
    def __init__(self, dynamics: Dynamics, legs: Legs) -> None:
        self._dynamics, self._legs, self._age = dynamics, legs, 0.0
        self.gait = Gait(legs, [Foothold.under(f.position, f.rotation) for f in dynamics.feet])
        self.carriage = Carriage(dynamics, legs, self.gait)
        # Standing is planned on every other tick: those on which no obstacle is measured.
        self._plan: Prediction | None = None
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
        """How far the feet that bear weight are from their footholds, which is the base's error."""
        gait, error, depth = self.gait, 0j, 0.0
        self._age += elapsed
        for side, foot in enumerate(self._dynamics.feet):
            (x, y, z), known = foot.position.tolist(), gait.feet[side].place
            share, off = gait.share_of(side), known - complex(x, y)
            depth -= share * z
            if self._age > SURVEY_TIME:
                error += share * off
            if self._age <= SURVEY_TIME or (share < LOADED and side != gait.lifted):
                place = known - off * FOOTHOLD_RATE * elapsed
                gait.feet[side] = Foothold.under(foot.position, foot.rotation)._replace(place=place)
        return np.array([error.real, error.imag, depth])

    def out_of_reach(self, goals: Goals) -> list[str]:
        gait, names = self.gait, []
        for side, name in enumerate(FEET):
            wish = _wish(goals.poses.get(name))
            if wish and (gait.standing or gait.stage is Stage.HOVER):
                foothold, height = gait.reachable(side, wish)
                if not foothold.is_near(wish.foothold, *MOVED) or wish.height > height + RAISED:
                    names.append(name)
        return names

    def add(
        self,
        qp: Builder,
        elapsed: float,
        goals: Goals,
        guide: Guide | None,
        pull: complex,
        unseen: Floats,
    ) -> None:
        """`pull` is what the hands lack (m); `unseen` the wrench that the model lacks, per kg."""
        dynamics, gait = self._dynamics, self.gait
        (x, y, height), (vx, vy, _) = dynamics.centre.tolist(), dynamics.centre_velocity.tolist()
        fx, fy, _, tx, ty, _ = unseen.tolist()
        centre = complex(x, y) + complex(ty + height * fx, height * fy - tx) / GRAVITY
        omega = math.sqrt(GRAVITY / max(height, 0.1))
        capture = Capture(centre + complex(vx, vy) / omega, omega)
        self._ticks, self._unplanned = self._ticks + 1, self._unplanned + elapsed
        if self._plan is None or self._ticks % 2 == 0 or not gait.standing:
            elapsed, self._unplanned = self._unplanned, 0.0
            wishes = [_wish(goals.poses.get(name)) for name in FEET]
            rest = self.carriage.shift_weight(elapsed, pull, guide)
            sole_height = dynamics.feet[gait.side].position[2]
            gait.advance(elapsed, wishes, sole_height, poised=self.carriage.poised)
            self._plan = gait.plan(elapsed, capture, rest)
        plan = self._plan
        tasks.accelerate_centre(qp, dynamics, omega**2 * (centre - plan.pressure))
        yaws = [self._add_foot(qp, side, plan) for side in range(len(FEET))]
        self.carriage.add(qp, goals, guide, mean_yaw(*yaws))

    def _add_foot(self, qp: Builder, side: int, plan: Prediction) -> float:
        """Returns the yaw that the foot should have."""
        gait, start = self.gait, self._dynamics.size + 6 * side
        wrench = slice(start, start + 6)
        tasks.bear_load(qp, wrench, gait.share_of(side), plan.offset, calm=gait.calm)
        if gait.swing and side == gait.side:
            constraints.bear_nothing(qp, wrench)
            self._swing(qp, gait.swing)
            return gait.swing.yaw
        constraints.stay_on_sole(
            qp, wrench, self._legs.half_size, gait.feet[side].yaw, calm=gait.calm
        )
        tasks.stay_planted(qp, self._dynamics.feet[side])
        return gait.feet[side].yaw

    def _swing(self, qp: Builder, swing: Swing) -> None:
        foot = self._dynamics.feet[self.gait.side]
        error = tasks.pose_error(foot, swing.position[:3], level(swing.yaw))
        motion = np.zeros((2, 6))
        motion[:, (0, 1, 2, 5)] = swing.velocity, swing.acceleration
        tasks.follow(qp, foot, error, SWINGING, motion[0], lead=motion[1])


def _wish(pose: Pose | None) -> Wish | None:
    if pose is None:
        return None
    return Wish(Foothold.under(pose.translation, pose.rotation), pose.translation[2])
