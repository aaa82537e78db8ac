"""`atlas eval turn_torso`: the torso must turn twice round while the feet stay planted."""

import math

from pydantic import PositiveFloat

from atlas_core.msgs.topics import FEET, TORSO
from atlas_eval.trial import TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun, WholeBodySettings, WholeBodyTrial

TWO_TURNS, TURN_ASKED = 720.0, 735.0  # degrees
PLANTED_TOLERANCE = 0.01  # m


class TurnSettings(WholeBodySettings):
    """The `--set` keys of the trial of the turning torso."""

    speed: PositiveFloat = 90.0  # degrees a second


class TurnTorsoTrial(WholeBodyTrial[TurnSettings]):
    """Turns the torso's target steadily, and measures the turn at the joint that carries it."""

    settings_type = TurnSettings
    parts = (*FEET, TORSO)
    units = {"waist_turn": "°", "foot_slip": "m"}

    def script(self, run: WholeBodyRun) -> None:
        robot, truth, side = run.robot, run.truth, run.rng.choice([1, -1])
        waist = robot.urdf.joints_above(robot.target_frames[TORSO])[0]
        torso, before = truth.pose(TORSO), truth.joint_position(waist)
        feet = {foot: truth.pose(foot) for foot in FEET}
        for time in run.periods(TURN_ASKED / self.settings.speed + 1.5):
            angle = side * math.radians(min(self.settings.speed * time, TURN_ASKED))
            run.targets[TORSO] = torso.rotated_about_z(angle, torso.position)
            slip = max(truth.pose(foot).errors(feet[foot])[0] for foot in FEET)
            if slip > PLANTED_TOLERANCE or not run.feet_are_down():
                raise TrialFailure("a foot moved")
        turn = side * math.degrees(truth.joint_position(waist) - before)
        run.samples |= {"waist_turn": [turn], "foot_slip": [slip]}
        if turn < TWO_TURNS:
            raise TrialFailure(f"the waist turned only {turn:.0f}°")
