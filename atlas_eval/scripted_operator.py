"""A scripted teleoperator, who moves trackers and sees a ball as late as a person."""

from collections.abc import Callable

import numpy as np

from atlas_captain.teleop.teleoperator import Teleoperator
from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.msgs.types import Mode, PoseTarget
from atlas_core.timing import ROUNDING, Every
from atlas_eval.trial import TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun
from atlas_sim.ground_truth import Pose

HAND = "left_hand"
TRACKER_PERIOD, TRACKER_NOISE = 1 / 90, 0.0005  # s and m, as of a headset's controllers
SIGHT_PERIOD, SIGHT_NOISE = 1 / 60, 0.005  # s and m
HEAD = Pose(np.array([0.0, 0.0, 1.7]), np.array([1.0, 0.0, 0.0, 0.0]))

Motion = Callable[[float], tuple[Pose, float]]  # for a time: the hand's pose, and its trigger


class ScriptedOperator:
    """Works the robot's left hand through the trackers' topics and the console's `Teleoperator`.

    The operator's hand starts where the robot's is, so its poses are also places in the world.
    """

    def __init__(self, run: WholeBodyRun, watched: str, delay: float, speed_limit: float) -> None:
        """It sees the body `watched` after `delay` seconds, and nothing else that moves."""
        self._run, self._watched, self._delay = run, watched, delay
        self._teleop = Teleoperator(run.robot, run.bus)
        self._teleop.follow(run.stack.behaviors[Mode.WHOLE_BODY])
        self._teleop.limit_speed(speed_limit)
        self._tracker_due, self._sight_due = Every(TRACKER_PERIOD), Every(SIGHT_PERIOD)
        self._sightings: list[Floats] = []
        self.hand, self.trigger = run.truth.pose(HAND), 0.0
        self.motion: Motion = lambda _: (self.hand, self.trigger)
        run.add("operator", self._step)

    def engage(self) -> None:
        """Calibrate and engage, and wait until it has seen something."""
        self._run.wait(2 * SIGHT_PERIOD)
        for service in (topics.CALIBRATE, topics.ENGAGE):
            if not (reply := self._run.call(service)).success:
                raise TrialFailure(reply.message)
        self._run.wait(self._delay)

    def seen(self) -> Floats:
        """Return rows of time, x, y and z: the sightings that have reached the operator by now."""
        rows = np.array(self._sightings)
        return rows[rows[:, 0] <= self._run.time - self._delay + ROUNDING]

    def _step(self) -> None:
        run, teleop = self._run, self._teleop
        if self._sight_due(run.time):
            seen = run.rng.normal(run.truth.position(self._watched), SIGHT_NOISE)
            self._sightings.append(np.array([run.time, *seen]))
        if not self._tracker_due(run.time):
            return
        self.hand, self.trigger = self.motion(run.time)
        for name, (position, orientation) in ((topics.HEAD, HEAD), (HAND, self.hand)):
            jittered = run.rng.normal(position, TRACKER_NOISE)
            run.send(topics.TRACKERS[name], PoseTarget(run.time, "room", jittered, orientation))
        teleop.listen(run.time)
        teleop.squeeze(HAND, self.trigger)
        teleop.step()
        if teleop.held:
            raise TrialFailure(teleop.held)
