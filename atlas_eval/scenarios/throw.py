"""`atlas eval throw`: a teleoperated robot takes a ball off a tee, and throws it into a bin."""

import math

import mujoco
import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY
from atlas_eval.ball_trial import BALL, RADIUS, BallTrial, move, palm
from atlas_eval.scripted_operator import ScriptedOperator
from atlas_eval.trial import TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun
from atlas_sim.ground_truth import Pose

ON_THE_TEE, SCATTER = np.array([0.38, 0.48, 1.0]), 0.03  # m, of the ball's centre
BIN_WIDTH, BIN_HEIGHT, WALL = 0.4, 0.35, 0.02  # m; the width is that of its opening
BEARING = 0.25  # rad at most to either side, at which the bin stands
PATIENCE, INSIDE_TIME = 3.0, 0.5  # s from the start of the swing, and s that the ball must stay in

RELEASE, ELEVATION = np.array([0.58, 0.25, 1.38]), 0.7  # m and rad, at which the ball should leave
PALM_PITCH = 0.65  # rad by which the upturned palm tips ahead, so that the ball clears the fingers
SPEED_UP, COAST, BRAKE = 0.22, 0.02, 0.1  # s of the swing
EFFORT = 0.945  # the hand's speed over the ball's, as practice finds it


class ThrowTrial(BallTrial):
    """The ball must fly into the bin and stay there, without having touched the floor before."""

    units = {"miss": "m"}

    def build(self, spec: mujoco.MjSpec) -> None:
        self.add_ball(spec, ON_THE_TEE + self.layout.uniform(-SCATTER, SCATTER, 3))
        bearing = self.layout.uniform(-BEARING, BEARING)
        self._bin = self.settings.distance * np.array([math.cos(bearing), math.sin(bearing), 0])
        offset = (BIN_WIDTH + WALL) / 2
        half = np.array([WALL / 2, BIN_WIDTH / 2 + WALL, BIN_HEIGHT / 2])
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            wall = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, rgba=[0.2, 0.45, 0.8, 1])
            wall.size = half if x else half[[1, 0, 2]]
            wall.pos = np.add(self._bin, (x * offset, y * offset, BIN_HEIGHT / 2))

    def play(self, run: WholeBodyRun, operator: ScriptedOperator) -> None:
        _pick_up(run, operator)
        _swing(run, operator, np.add(self._bin, (0, 0, BIN_HEIGHT)))
        self._judge(run)

    def _judge(self, run: WholeBodyRun) -> None:
        truth, outside_at = run.truth, 0.0
        for time in run.periods(PATIENCE):
            x, y, z = truth.position(BALL) - self._bin
            if z < BIN_HEIGHT and not run.samples["miss"]:
                run.samples["miss"].append(math.hypot(x, y))
            if z > BIN_HEIGHT or max(abs(x), abs(y)) > BIN_WIDTH / 2:
                outside_at = time
                if z < 2 * RADIUS:
                    raise TrialFailure(f"the ball came down {math.hypot(x, y):.2f} m from the bin")
            elif time - outside_at > INSIDE_TIME:
                return
        raise TrialFailure("the ball is not in the bin")


def _pick_up(run: WholeBodyRun, operator: ScriptedOperator) -> None:
    down = palm(0, 0)
    move(run, operator, Pose(np.array([0.15, 0.45, 1.15]), down), 0.55, 0.0)
    ball = operator.seen()[:, 1:].mean(axis=0)
    move(run, operator, Pose(np.add(ball, (0, 0, 0.12)), down), 0.3, 0.0)
    move(run, operator, Pose(np.add(ball, (0, 0, -0.005)), down), 0.3, 0.0)
    move(run, operator, operator.hand, 0.2, 1.0)
    move(run, operator, Pose(np.add(ball, (0, -0.05, 0.16)), palm(-1.2, 0.2)), 0.35, 1.0)


def _swing(run: WholeBodyRun, operator: ScriptedOperator, goal: Floats) -> None:
    """Turns the palm up, and begins an underhand toss along a line. The fingers open on the way."""
    x, y, rise = goal - RELEASE
    reach, yaw, cos = math.hypot(x, y), math.atan2(y, x), math.cos(ELEVATION)
    speed = reach / cos * math.sqrt(GRAVITY / (2 * (reach * math.tan(ELEVATION) - rise)))
    velocity = (
        EFFORT * speed * np.array([cos * math.cos(yaw), cos * math.sin(yaw), math.sin(ELEVATION)])
    )
    start = RELEASE - velocity * (SPEED_UP / 2 + COAST)
    turn = qmult(euler2quat(0, 0, yaw), palm(-math.pi, PALM_PITCH))
    move(run, operator, Pose(start, turn), 0.5, 1.0)
    run.wait(0.2)
    began = run.time

    def motion(time: float) -> tuple[Pose, float]:
        rising, coasting, braking = np.clip(
            time - began - np.array([0, SPEED_UP, SPEED_UP + COAST]), 0, (SPEED_UP, COAST, BRAKE)
        )
        way = rising**2 / (2 * SPEED_UP) + coasting + braking - braking**2 / (2 * BRAKE)  # s
        return Pose(start + way * velocity, turn), float(rising < SPEED_UP / 3)

    operator.motion = motion
