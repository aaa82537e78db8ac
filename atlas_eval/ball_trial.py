"""What `throw` and `catch` share: a ball on a tee, and an operator who works the left hand."""

import math
from abc import abstractmethod

import mujoco
import numpy as np
from pydantic import Field, PositiveFloat
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from atlas_core.arrays import Floats
from atlas_core.msgs import speed_limit as limits
from atlas_core.msgs.topics import FEET, HANDS
from atlas_eval.scripted_operator import ScriptedOperator
from atlas_eval.trial import TrialFailure, TrialResult
from atlas_eval.whole_body_trial import WholeBodyRun, WholeBodySettings, WholeBodyTrial
from atlas_sim.ground_truth import Pose
from atlas_sim.tasks.demonstrator import PALM_DOWN
from atlas_stack.lockstep import Watcher

BALL, RADIUS, TEE_RADIUS = "ball", 0.035, 0.012  # m
CONTACT = 0.01, 0.5  # MuJoCo's time constant (s) and damping ratio: a juggling ball's dull bounce
FEET_STAY = 0.03  # m within which each foot ends where it began


class BallSettings(WholeBodySettings):
    """The `--set` keys of throwing and catching."""

    mass: PositiveFloat = 0.2  # kg
    distance: float = Field(default=2.0, ge=1.2, le=5)  # m from the robot to the bin or the tosser
    delay: float = Field(default=0.15, ge=0, le=1)  # s after which the operator sees the ball
    speed_limit: float = Field(default=limits.HIGHEST, ge=limits.LOWEST, le=limits.HIGHEST)


class BallTrial(WholeBodyTrial[BallSettings]):
    """The base of a scenario in which the robot plays with a loose ball, and must keep its feet."""

    settings_type = BallSettings
    parts = (*HANDS, *FEET)
    layout: np.random.Generator  # for the scene of the trial under way

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        self.layout = np.random.default_rng([seed, index, 1])
        return super().run(seed, index, watch)

    @abstractmethod
    def play(self, run: WholeBodyRun, operator: ScriptedOperator) -> None:
        """Has the engaged operator play, and judges what becomes of the ball."""

    def script(self, run: WholeBodyRun) -> None:
        feet = {foot: run.truth.pose(foot) for foot in FEET}
        operator = ScriptedOperator(run, BALL, self.settings.delay, self.settings.speed_limit)
        operator.engage()
        self.play(run, operator)
        moved = max(run.truth.pose(foot).errors(feet[foot])[0] for foot in FEET)
        if moved > FEET_STAY or not run.feet_are_down():
            raise TrialFailure("a foot has left its place")

    def add_ball(self, spec: mujoco.MjSpec, position: Floats) -> None:
        """Adds the ball with its centre here, loose on a tee."""
        (x, y, z), shapes = position, mujoco.mjtGeom
        half = (z - RADIUS) / 2
        spec.worldbody.add_geom(
            type=shapes.mjGEOM_BOX, size=[TEE_RADIUS, TEE_RADIUS, half], pos=[x, y, half]
        )
        body = spec.worldbody.add_body(name=BALL, pos=position)
        body.add_freejoint(name=BALL)
        geom = body.add_geom(name=BALL, type=shapes.mjGEOM_SPHERE, mass=self.settings.mass)
        geom.size[0], geom.rgba, geom.solref, geom.priority = RADIUS, [1, 0.45, 0.05, 1], CONTACT, 1


def palm(roll: float, pitch: float) -> Floats:
    """Return the left hand's orientation. At 0 the palm faces down, and the fingers point ahead."""
    return qmult(qmult(euler2quat(0, pitch, 0), euler2quat(roll, 0, 0)), PALM_DOWN)


def move(
    run: WholeBodyRun, operator: ScriptedOperator, goal: Pose, seconds: float, trigger: float
) -> None:
    """Takes the operator's hand to a pose, on a minimum-jerk path, and pulls the trigger so far."""
    began, start = run.time, operator.hand
    end = goal.orientation * math.copysign(1, goal.orientation @ start.orientation)

    def motion(time: float) -> tuple[Pose, float]:
        t = min((time - began) / seconds, 1.0)
        share = t**3 * (10 - 15 * t + 6 * t**2)
        turned = start.orientation + share * (end - start.orientation)
        position = start.position + share * (goal.position - start.position)
        return Pose(position, turned / np.linalg.norm(turned)), trigger

    operator.motion = motion
    run.wait(seconds)
