"""Trials of the hands: targets that can be reached, and targets that cannot."""

import math

import numpy as np
from pydantic import Field, PositiveFloat

from atlas_core.arrays import Floats
from atlas_core.msgs.topics import FEET, HANDS
from atlas_eval.scenarios.task_space import (
    TrialFailure,
    WholeBodyRun,
    WholeBodyScenario,
    WholeBodySettings,
)
from atlas_sim.balanced_poses import HEIGHTS, BalancedPoses
from atlas_sim.ground_truth import Pose

TOLERANCE, TOLERANCE_ON_A_STAND = 0.01, 0.003  # m
ANGLE_TOLERANCE = 3.0  # degrees
DWELL_TIME = 0.5  # s for which both hands must stay within the tolerances
INFEASIBLE_TIME = 2.0  # s for which a target that cannot be reached stands
INFEASIBLE_SHARE = 0.6
UNITS = {"position_error": "m", "angle_error": "°", "reach_time": "s", "reached": "of all"}
RANDOM_UNITS = {"unharmed": "of the trials", "creep": "m", "lost_to_creep": "of all"}


class ReachSettings(WholeBodySettings):
    patience: PositiveFloat = 6.0  # s for each pose


class RandomSettings(ReachSettings):
    targets: int = Field(default=50, ge=2, le=100_000)  # in a trial, half of them for each hand


def reach(run: WholeBodyRun, settings: ReachSettings) -> None:
    """One pose of each kind, in any order."""
    poses = BalancedPoses(run.truth)
    kinds = list(HEIGHTS) if run.plant.robot.file.floating else ["anywhere"] * 3 + ["high"]
    misses = [_miss(run, poses, kind, settings) for kind in run.rng.permutation(kinds).tolist()]
    _fail_on(misses)


def random_targets(run: WholeBodyRun, settings: RandomSettings) -> None:
    """Whatever came before, a pose that can be reached must be."""
    poses, misses, stance = BalancedPoses(run.truth), [], _middle_of_feet(run)
    run.samples["unharmed"] = [0.0]
    for _ in range(settings.targets // 2):
        if run.rng.random() < INFEASIBLE_SHARE:
            run.targets = _infeasible(run)
            run.wait(INFEASIBLE_TIME)
        else:
            misses.append(miss := _miss(run, poses, "anywhere", settings))
            creep = _middle_of_feet(run) - stance
            run.samples["lost_to_creep"].append(bool(miss) and _has_arrived(run, creep))
    run.samples |= {"unharmed": [1.0], "creep": [math.dist(_middle_of_feet(run), stance)]}
    _fail_on(misses)


def _miss(
    run: WholeBodyRun, poses: BalancedPoses, kind: str, settings: ReachSettings
) -> str | None:
    run.targets, arrival = poses.draw(kind, run.rng), 0.0
    for time in run.looks(settings.patience):
        distance, angle = run.errors(HANDS)
        if distance > _tolerance(run) or angle > ANGLE_TOLERANCE:
            arrival = time
        elif time - arrival >= DWELL_TIME:
            for name, value in zip(UNITS, (distance, angle, arrival, 1.0), strict=True):
                run.samples[name].append(value)
            return None
    run.samples["reached"].append(0.0)
    return f"'{kind}' by {1000 * distance:.0f} mm and {angle:.1f}°"


def _middle_of_feet(run: WholeBodyRun) -> Floats:
    feet = [run.truth.pose(f).position for f in FEET if f in run.plant.robot.target_frames]
    return np.mean(feet, axis=0) if feet else np.zeros(3)


def _has_arrived(run: WholeBodyRun, creep: Floats) -> bool:
    """But for the soles' creep over the floor, which no sensor shows. It excuses no miss."""
    for hand in HANDS:
        position, orientation = run.truth.pose(hand)
        distance, angle = Pose(position - creep, orientation).errors(run.targets[hand])
        if distance > _tolerance(run) or math.degrees(angle) > ANGLE_TOLERANCE:
            return False
    return True


def _tolerance(run: WholeBodyRun) -> float:
    return TOLERANCE if run.plant.robot.file.floating else TOLERANCE_ON_A_STAND


def _fail_on(misses: list[str | None]) -> None:
    if missed := [miss for miss in misses if miss]:
        raise TrialFailure(f"missed {len(missed)} of {len(misses)} poses: {', '.join(missed)}")


def _infeasible(run: WholeBodyRun) -> dict[str, Pose]:
    """Inside the torso, crossed, both at one point, or anywhere within 2 m, in any orientation."""
    rng, data = run.rng, run.plant.data
    torso = data.body(run.plant.robot.target_frames.get("torso", "torso"))
    chest, axes = torso.xipos, torso.xmat.reshape(3, 3)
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


SCENARIOS = {
    "reach": WholeBodyScenario(reach, ReachSettings, HANDS, UNITS),
    "random_targets": WholeBodyScenario(
        random_targets, RandomSettings, HANDS, UNITS | RANDOM_UNITS
    ),
}
