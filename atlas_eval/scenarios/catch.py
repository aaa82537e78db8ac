"""`atlas eval catch`: a teleoperated robot catches a tossed ball in one hand."""

import math

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY
from atlas_eval.ball_trial import BALL, BallTrial, move, palm
from atlas_eval.scripted_operator import TRACKER_PERIOD, ScriptedOperator
from atlas_eval.trial import TRIAL_PERIOD, TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun
from atlas_sim.ground_truth import Pose

TOSSED_FROM = (-0.3, 0.9), (0.3, 1.2)  # m: the least and the most y and z of the tee
AIMED_AT = (0.45, 0.05, 1.1), (0.45, 0.45, 1.4)  # m: corners of the window that it flies through
FLIGHT_TIME, WAIT = (0.65, 0.8), (0.0, 0.2)  # s; the operator knows neither
HOLD_TIME = 1.0  # s after it was due, at which the ball must be at rest in a hand
AT_REST = 0.2  # m/s
FALL = np.array([0, 0, -GRAVITY])

READY, PALM_PITCH = np.array([0.45, 0.25, 1.25]), 0.55  # m, and rad by which the palm tips ahead
IN_FLIGHT, ENOUGH = 0.05, 4  # m from the tee, and sightings from which its way can be told
QUICKNESS, FASTEST = 20.0, 2.5  # 1/s and m/s, of the operator's hand
CLOSE_BEFORE = 0.07  # s before the ball is due, that the trigger is pulled


class CatchTrial(BallTrial):
    """The ball must come to rest in a hand, and touch nothing but hands on the way."""

    units = {"ball_speed": "m/s"}

    def build(self, spec: mujoco.MjSpec) -> None:
        self.add_ball(spec, np.array([self.settings.distance, *self.layout.uniform(*TOSSED_FROM)]))

    def play(self, run: WholeBodyRun, operator: ScriptedOperator) -> None:
        move(run, operator, Pose(np.array([0.3, 0.3, 1.05]), palm(-math.pi / 2, 0.3)), 0.4, 0.0)
        move(run, operator, Pose(READY, palm(-math.pi, PALM_PITCH)), 0.4, 0.0)
        operator.motion = Catcher(operator)
        run.wait(self.layout.uniform(*WAIT))
        flight = self._toss(run)
        truth, hands = run.truth, np.any(run.truth.hands, axis=0)
        ball = truth.geoms_of(BALL)

        def watch() -> None:
            if truth.touches(ball, ~hands):
                raise TrialFailure("the ball touched something other than a hand")

        run.add("judge", watch)
        run.wait(flight + HOLD_TIME)
        if not truth.touches(ball, hands) or math.hypot(*truth.velocity(BALL)[0]) > AT_REST:
            raise TrialFailure("the ball is not at rest in a hand")

    def _toss(self, run: WholeBodyRun) -> float:
        """Pushes the ball off its tee, and returns the time (s) until it passes the window."""
        goal, flight = self.layout.uniform(*AIMED_AT), self.layout.uniform(*FLIGHT_TIME)
        velocity = (goal - run.truth.position(BALL)) / flight - FALL * flight / 2
        run.perturbations.push(self.settings.mass * (velocity / TRIAL_PERIOD - FALL), BALL)
        run.wait(TRIAL_PERIOD)
        run.perturbations.push(np.zeros(3), BALL)
        run.samples["ball_speed"].append(math.hypot(*velocity + FALL * flight))
        return flight


class Catcher:
    """The operator's motion: it fits a parabola to what it sees, and puts the hand in its way."""

    def __init__(self, operator: ScriptedOperator) -> None:
        self._operator, self._tee = operator, operator.seen()[:, 1:].mean(axis=0)
        self._goal, self._due = READY, math.inf  # where and when it expects the ball
        self._velocity: Floats = np.zeros(3)

    def __call__(self, time: float) -> tuple[Pose, float]:
        if time < self._due:
            self._predict()
        position, orientation = self._operator.hand
        pull = QUICKNESS**2 * (self._goal - position) - 2 * QUICKNESS * self._velocity
        self._velocity += pull * TRACKER_PERIOD
        self._velocity *= FASTEST / max(math.hypot(*self._velocity), FASTEST)
        hand = Pose(position + self._velocity * TRACKER_PERIOD, orientation)
        return hand, float(time > self._due - CLOSE_BEFORE)

    def _predict(self) -> None:
        seen = self._operator.seen()
        flying = seen[np.linalg.norm(seen[:, 1:] - self._tee, axis=1) > IN_FLIGHT]
        if len(flying) < ENOUGH:
            return
        since = flying[:, :1] - flying[0, 0]
        velocity, start = np.polyfit(since[:, 0], flying[:, 1:] - FALL * since**2 / 2, 1)
        left = (READY[0] - start[0]) / velocity[0]
        self._goal, self._due = start + velocity * left + FALL * left**2 / 2, flying[0, 0] + left
