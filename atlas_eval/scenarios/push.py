"""`atlas eval push`: whole-body control must recover from a push."""

import math

import numpy as np
from pydantic import NonNegativeFloat

from atlas_core.msgs.topics import FEET
from atlas_eval.trial import TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun, WholeBodySettings, WholeBodyTrial
from atlas_sim.perturbations import SHOVE_TIME

RECOVERY_TIME, AT_REST = 5.0, 0.05  # s, m/s
STEP_LENGTH = 0.04  # m by which a foot must move, for that to count as a step


class PushSettings(WholeBodySettings):
    """The `--set` keys of the push trial."""

    shove: NonNegativeFloat = 60.0  # N·s, level, on the heaviest link


class PushTrial(WholeBodyTrial[PushSettings]):
    """Pushes the robot from a random side. It may step, and must come to rest on both feet."""

    settings_type = PushSettings
    parts = FEET
    units = {"stepped": "of the trials"}

    def script(self, run: WholeBodyRun) -> None:
        truth, angle = run.truth, run.rng.uniform(0, math.tau)
        feet, force = {foot: truth.pose(foot) for foot in FEET}, self.settings.shove / SHOVE_TIME
        run.perturbations.push(force * np.array([math.cos(angle), math.sin(angle), 0]))
        run.wait(SHOVE_TIME)
        run.perturbations.push(np.zeros(3))
        run.wait(RECOVERY_TIME)
        moved = max(truth.pose(foot).errors(feet[foot])[0] for foot in FEET)
        run.samples["stepped"].append(moved > STEP_LENGTH)
        if truth.speed() > AT_REST or not run.feet_are_down():
            raise TrialFailure("not at rest on both feet")
