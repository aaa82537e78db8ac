"""`atlas eval step`: each foot must step to the pose that it is given."""

import math

import numpy as np
from pydantic import PositiveFloat
from transforms3d.quaternions import rotate_vector

from atlas_core.msgs.topics import FEET
from atlas_eval.trial import TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun, WholeBodySettings, WholeBodyTrial
from atlas_sim.ground_truth import Pose

STEP_TOLERANCE, STEP_ANGLE_TOLERANCE = 0.02, 5.0  # m, degrees
STEP_LENGTHS, STEP_TURNS = (0.25, 0.32), (30.0, 40.0)  # m, degrees


class StepSettings(WholeBodySettings):
    """The `--set` keys of the stepping trial."""

    step_time: PositiveFloat = 2.5  # s from a foot's target to its judgement


class StepTrial(WholeBodyTrial[StepSettings]):
    """Moves the stance five times, forwards, sideways or round, by one foot and then the other."""

    settings_type = StepSettings
    parts = FEET
    units = {"placement_error": "m", "angle_error": "°"}

    def script(self, run: WholeBodyRun) -> None:
        rng, truth = run.rng, run.truth
        run.targets = {foot: truth.pose(foot) for foot in FEET}
        for kind in rng.permutation([0, 1, 2, *rng.integers(3, size=2)]):
            side = rng.choice([1, -1])  # left leads, or right
            length, turn = rng.uniform(*STEP_LENGTHS), math.radians(rng.uniform(*STEP_TURNS))
            shift = np.array([length * (kind == 0), side * length * (kind == 1), 0])
            shift = rotate_vector(shift, run.targets[FEET[0]].orientation)
            middle = np.mean([pose.position for pose in run.targets.values()], axis=0)
            for foot in FEET[::side]:
                rotated = run.targets[foot].rotated_about_z(side * turn * (kind == 2), middle)
                run.targets[foot] = Pose(rotated.position + shift, rotated.orientation)
                on_floor = [truth.is_on_floor(foot) for _ in run.periods(self.settings.step_time)]
                distance, angle = run.errors(FEET)
                run.samples["placement_error"].append(distance)
                run.samples["angle_error"].append(angle)
                if all(on_floor) or not run.feet_are_down():
                    raise TrialFailure(f"{foot} did not leave the floor and come down again")
                if distance > STEP_TOLERANCE or angle > STEP_ANGLE_TOLERANCE:
                    raise TrialFailure(
                        f"a foot is {1000 * distance:.0f} mm and {angle:.1f}° off its place"
                    )
