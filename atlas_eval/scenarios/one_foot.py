"""`atlas eval one_foot`: the robot must balance on one foot while both hands move."""

import math

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from atlas_core.msgs.topics import FEET, HANDS
from atlas_eval.trial import TrialFailure
from atlas_eval.whole_body_trial import WholeBodyRun, WholeBodySettings, WholeBodyTrial
from atlas_sim.ground_truth import Pose

LIFT, LIFT_ASKED = 0.10, 0.12  # m
LIFT_TIME, ONE_FOOT_TIME = 4.0, 10.0  # s
WAVE_RADIUS, WAVE_PERIOD = 0.15, 3.0  # m, s
WAVE_SHARE = 0.8  # of the way that each hand is asked to go, which it must


class OneFootTrial(WholeBodyTrial[WholeBodySettings]):
    """Lifts a foot, moves each hand round a circle in a random plane, and puts the foot down."""

    settings_type = WholeBodySettings
    parts = (*FEET, *HANDS)
    units = {"foot_height": "m", "hand_travel": "m"}

    def script(self, run: WholeBodyRun) -> None:
        rng, truth = run.rng, run.truth
        foot = FEET[rng.integers(2)]
        down = truth.pose(foot)
        planes = {hand: np.linalg.qr(rng.normal(size=(3, 2)))[0] for hand in HANDS}
        raised = {hand: _raised(truth.pose(hand)) for hand in HANDS}

        def wave(time: float) -> None:
            angle = math.tau * time / WAVE_PERIOD
            for hand, (centre, orientation) in raised.items():
                offset = planes[hand] @ [math.cos(angle), math.sin(angle)]
                run.targets[hand] = Pose(centre + WAVE_RADIUS * offset, orientation)

        wave(0.0)
        run.targets[foot] = Pose(down.position + np.array([0, 0, LIFT_ASKED]), down.orientation)
        run.wait(LIFT_TIME)
        paths = []
        for time in run.periods(ONE_FOOT_TIME):
            wave(time)
            paths.append([truth.pose(hand).position for hand in HANDS])
            run.samples["foot_height"].append(height := truth.lowest_point(foot))
            if height < LIFT:
                raise TrialFailure(f"{foot} is only {1000 * height:.0f} mm up")
        travel = np.linalg.norm(np.diff(paths, axis=0), axis=2).sum(axis=0).min()
        run.samples["hand_travel"].append(travel)
        if travel < WAVE_SHARE * math.tau * WAVE_RADIUS * ONE_FOOT_TIME / WAVE_PERIOD:
            raise TrialFailure(f"a hand moved only {travel:.2f} m")
        run.targets[foot] = down
        run.wait(LIFT_TIME)
        if not run.feet_are_down():
            raise TrialFailure(f"{foot} did not come down again")


def _raised(hanging: Pose) -> Pose:
    """Returns a pose for a hanging hand in front of the body, with its forearm about level."""
    position = hanging.position * [1, 1.2, 1] + [0.25, 0, 0.3]
    return Pose(position, qmult(euler2quat(0, -1.0, 0), hanging.orientation))
