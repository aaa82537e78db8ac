"""The tasks and constraints that keep the robot on its feet."""

import cmath
import math
from dataclasses import replace

import numpy as np

from atlas_control.whole_body import constraints, tasks
from atlas_control.whole_body.detour import Guide
from atlas_control.whole_body.dynamics import BASE, GRAVITY, Dynamics
from atlas_control.whole_body.footing import Foothold, Legs, clamp, level, mean_yaw
from atlas_control.whole_body.gait import MOVED, Gait, Stage, Wish
from atlas_control.whole_body.goals import FEET, HANDS, TORSO, Goals
from atlas_control.whole_body.obstacles import room_to_lean
from atlas_control.whole_body.problem import Builder
from atlas_control.whole_body.swing import Swing
from atlas_control.whole_body.tasks import Tracking
from atlas_core.arrays import Floats

SWINGING = Tracking(12.0, 40.0, 1.5, 4.0, np.array([100.0] * 3 + [10.0] * 3))
UPRIGHT = Tracking(5.0, 20.0, 0.4, 1.0, np.array([0, 0, 3.0, 1.0, 1.0, 1.0]))
STEPPING = Tracking(4.0, 12.0, 0.3, 1.0, np.array([0, 0, 100.0, 1.0, 1.0, 1.0]))
YIELDING = Tracking(2.0, 15.0, 0.5, 1.0, np.array([0, 0, 0.03, 1.0, 0.02, 1.0]))
AT_HEIGHT = replace(YIELDING, weights=np.array([0, 0, 0.3, 1.0, 0.02, 1.0]))
LOWEST = 0.42  # of the base's height at home
STOOP_BELOW, STOOP = 0.8, 0.7  # a hand's goal under this share of that height lowers it by this
LEAN_GAIN, LEAN_RETURN, LEAN_SPEED = 3.0, 0.5, 0.08  # 1/s, 1/s and m/s
LEAN_GUIDED = 3.0  # 1/s
SURVEY_TIME = 0.12  # s after the start for which the footholds are still being measured
LEAN_SHARE, LEAN_AREA = 0.25, 0.45  # of the weight, and of a sole's length and width
FOOTHOLD_RATE = 40.0  # 1/s at which a foothold follows its foot while that bears nothing
LEG_LEAK, ANKLE_LEAK = 4.0, 30.0  # 1/s; the springs of planted legs must not fight the QP's forces
LOADED = 0.2  # of the weight; from here on a foot is taken not to slip


class Balance:
    def __init__(self, dynamics: Dynamics, legs: Legs) -> None:
        self._dynamics, self._legs = dynamics, legs
        self.gait = Gait(legs, self._measured_feet())
        self.height = legs.height  # m, that the base is asked to have
        self.leak = np.zeros(len(dynamics.joints))  # 1/s at which each joint's spring unwinds
        self.leak[np.ravel(legs.joints)] = LEG_LEAK
        self._age = 0.0
        self._lean = 0j  # m, from between the feet to where the weight rests

    def foothold_error(self, elapsed: float) -> Floats:
        """How far the feet that bear weight are from their footholds, which is the base's error."""
        gait, error, depth = self.gait, 0j, 0.0
        self._age += elapsed
        for side, foot in enumerate(self._measured_feet()):
            share, known = (gait.share, 1 - gait.share)[side], gait.feet[side]
            if self._age < SURVEY_TIME:  # the IMU's first sample is too noisy to go by
                known = Foothold(known.place + (foot.place - known.place) * 0.3, foot.yaw)
                gait.feet[side] = known
            else:
                error += share * (known.place - foot.place)
            depth -= share * self._dynamics.feet[side].position[2]
            if share < LOADED and not (gait.swing and side == gait.side):
                moved = (foot.place - known.place) * min(FOOTHOLD_RATE * elapsed, 1.0)
                gait.feet[side] = Foothold(known.place + moved, foot.yaw)
        return np.array([error.real, error.imag, depth])

    def out_of_reach(self, goals: Goals) -> list[str]:
        gait, names = self.gait, []
        for side, wish in enumerate(_wishes(goals)):
            if wish and (gait.standing or gait.stage is Stage.HOVER):
                foothold, height = gait.reachable(side, wish)
                if not foothold.is_near(wish.foothold, *MOVED) or wish.height > height:
                    names.append(FEET[side])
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
        capture, sole_height = (
            centre + complex(vx, vy) / omega,
            dynamics.feet[gait.side].position[2],
        )
        rest = self._shift_weight(elapsed, pull, guide)
        plan = gait.step(elapsed, _wishes(goals), capture, omega, rest, sole_height)
        tasks.accelerate_centre(qp, dynamics, omega**2 * (centre - plan.pressure))

        yaws = [foot.yaw for foot in gait.feet]
        for side, foot in enumerate(dynamics.feet):
            wrench = slice(dynamics.size + 6 * side, dynamics.size + 6 * side + 6)
            tasks.bear_load(
                qp, wrench, (plan.share, 1 - plan.share)[side], plan.offset, calm=gait.calm
            )
            lifted = gait.swing is not None and side == gait.side
            self.leak[self._legs.ankles[side]] = LEG_LEAK if lifted else ANKLE_LEAK
            if gait.swing and lifted:
                constraints.bear_nothing(qp, wrench)
                self._swing(qp, gait.swing)
                yaws[side] = gait.swing.above.yaw
            else:
                constraints.stay_on_sole(qp, wrench, self._legs.half_size, yaws[side])
                tasks.stay_planted(qp, foot)
        self._carry_base(qp, goals, guide, level(mean_yaw(*yaws)))

    def _measured_feet(self) -> list[Foothold]:
        return [Foothold.under(foot.position, foot.rotation) for foot in self._dynamics.feet]

    def _shift_weight(
        self, elapsed: float, pull: complex, guide: Guide | None
    ) -> tuple[float, complex]:
        """The weight creeps towards what the hands cannot reach, but stays well inside the feet."""
        left, right = self.gait.feet
        rate = LEAN_GAIN * pull - LEAN_RETURN * self._lean
        if guide:
            rate = LEAN_GUIDED * (guide.stance.centre - (left.place + right.place) / 2 - self._lean)
        lean = self._lean + rate * elapsed * min(1.0, LEAN_SPEED / (abs(rate) + 1e-9))
        span, ahead = left.place - right.place, cmath.rect(1.0, mean_yaw(left.yaw, right.yaw))
        share, room = (
            min(max((lean / span).real, -LEAN_SHARE), LEAN_SHARE),
            LEAN_AREA * self._legs.half_size,
        )
        offset = clamp((lean - share * span) / ahead, -room, room) * ahead
        self._lean = share * span + offset if self.gait.stage is Stage.STAND else 0j
        return 0.5 + share, offset

    def _swing(self, qp: Builder, swing: Swing) -> None:
        foot = self._dynamics.feet[self.gait.side]
        error = tasks.pose_error(foot, swing.position[:3], level(swing.position[3]))
        motion = np.zeros((2, 6))
        motion[:, (0, 1, 2, 5)] = swing.velocity, swing.acceleration
        tasks.follow(qp, foot, error, SWINGING, *motion)

    def _carry_base(self, qp: Builder, goals: Goals, guide: Guide | None, upright: Floats) -> None:
        """The base stays upright over the feet, unless hands or torso need it elsewhere."""
        base, reaching = self._dynamics.frames[BASE], goals.poses.keys() - FEET
        self.height = min(self._wanted_height(goals), self.gait.headroom)
        how, rotation = UPRIGHT if self.gait.calm else STEPPING, upright
        if self.gait.standing and (reaching or guide):
            how = YIELDING if goals.height is None else AT_HEIGHT
            if guide:
                self.height, rotation = guide.stance.position[2], guide.stance.rotation
                if guide.velocity is not None:
                    how = replace(UPRIGHT, gain=guide.pace, speed=0.4)
        error = tasks.pose_error(base, base.position, rotation)
        error[2] = self.height - base.position[2]
        axes = np.eye(6)
        axes[3:, 3:] = upright.T
        tasks.follow(qp, base, error, how, None, axes=axes)
        constraints.keep_apart(qp, *room_to_lean(base, upright))

    def _wanted_height(self, goals: Goals) -> float:
        frames, home, poses = self._dynamics.frames, self._legs.height, goals.poses
        if goals.height is not None:
            height = goals.height
        elif TORSO in poses:
            height = (
                poses[TORSO].translation[2] - (frames[TORSO].position - frames[BASE].position)[2]
            )
        else:
            hands = [poses[name].translation[2] for name in HANDS if name in poses]
            height = home - STOOP * max(STOOP_BELOW * home - min(hands, default=home), 0.0)
        return max(height, LOWEST * home)


def _wishes(goals: Goals) -> list[Wish | None]:
    return [
        None
        if pose is None
        else Wish(Foothold.under(pose.translation, pose.rotation), pose.translation[2])
        for pose in map(goals.poses.get, FEET)
    ]
