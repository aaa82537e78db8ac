"""`atlas eval random_targets`: reachable hand targets, mixed with ones that cannot be reached."""

import math

import numpy as np
from pydantic import Field

from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FEET, HANDS
from atlas_eval.balanced_poses import BalancedPoses
from atlas_eval.scenarios.reach import (
    ANGLE_TOLERANCE,
    UNITS,
    ReachSettings,
    fail_on_misses,
    reach_for,
    tolerance,
)
from atlas_eval.whole_body_trial import WholeBodyRun, WholeBodyTrial
from atlas_sim.ground_truth import Pose

INFEASIBLE_TIME = 2.0  # s for which a target that cannot be reached stands
INFEASIBLE_SHARE = 0.6


class RandomSettings(ReachSettings):
    """The `--set` keys of the trial of random targets."""

    targets: int = Field(default=50, ge=2, le=100_000)  # in a trial, half of them for each hand


class RandomTargetsTrial(WholeBodyTrial[RandomSettings]):
    """Checks that no target does harm, and that a reachable one is reached after any other."""

    settings_type = RandomSettings
    parts = HANDS
    units = UNITS | {"unharmed": "of the trials", "creep": "m", "lost_to_creep": "of all"}

    def script(self, run: WholeBodyRun) -> None:
        poses, misses, stance = BalancedPoses(run.truth), [], _middle_of_feet(run)
        run.samples["unharmed"] = [0.0]
        for _ in range(self.settings.targets // 2):
            if run.rng.random() < INFEASIBLE_SHARE:
                run.targets = _infeasible(run)
                run.wait(INFEASIBLE_TIME)
            else:
                misses.append(miss := reach_for(run, poses, "anywhere", self.settings))
                creep = _middle_of_feet(run) - stance
                run.samples["lost_to_creep"].append(bool(miss) and _has_arrived(run, creep))
        run.samples |= {"unharmed": [1.0], "creep": [math.dist(_middle_of_feet(run), stance)]}
        fail_on_misses(misses)


def _middle_of_feet(run: WholeBodyRun) -> Floats:
    feet = [run.truth.pose(f).position for f in FEET if f in run.robot.target_frames]
    return np.mean(feet, axis=0) if feet else np.zeros(3)


def _has_arrived(run: WholeBodyRun, creep: Floats) -> bool:
    """Returns whether only the soles' creep, which no sensor shows, explains a miss."""
    for hand in HANDS:
        position, orientation = run.truth.pose(hand)
        distance, angle = Pose(position - creep, orientation).errors(run.targets[hand])
        if distance > tolerance(run) or math.degrees(angle) > ANGLE_TOLERANCE:
            return False
    return True


def _infeasible(run: WholeBodyRun) -> dict[str, Pose]:
    """Draws hand targets inside the torso, crossed, at one point, or anywhere within 2 m."""
    rng, torso = run.rng, run.robot.target_frames.get("torso", "torso")
    chest, axes = run.truth.centre_of_mass(torso), run.truth.axes(torso).T
    kind = rng.integers(4)
    if kind == 0:
        offsets = rng.uniform(-0.1, 0.1, (2, 3))
    elif kind == 1:
        offsets = rng.uniform([0.0, 0.15, -0.3], [0.4, 0.6, 0.3], (2, 3)) * [[1, -1, 1], [1, 1, 1]]
    elif kind == 2:
        offsets = np.tile(rng.uniform([-0.3, -0.3, -0.8], [0.5, 0.3, 0.5]), (2, 1))
    else:
        offsets = rng.uniform(-2, 2, (2, 3))
    turns = rng.normal(size=(2, 4))
    return {
        hand: Pose(chest + axes @ offset, turn / np.linalg.norm(turn))
        for hand, offset, turn in zip(HANDS, offsets, turns, strict=True)
    }
