"""Searches for the joint angles with which a rehearsed animation meets its aims."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from cmaes import CMA

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.robot import Robot
from atlas_data.motion.animation import Animation, read_animation
from atlas_learn.motion.keyframes.cost import Aims
from atlas_learn.motion.keyframes.document import AnimationDocument
from atlas_learn.motion.keyframes.rehearsal import Rehearsal
from atlas_learn.motion.kinematic_model import KinematicModel

TAKES = 32  # a round
WHEEL_SPEED = 12.0  # rad/s that count as a rad
LOYALTY = 0.5  # the cost of a rad² from what was written
MAX_FIGURES = 200
PRECISION = 1e-3  # rad, to which figures are written


class Figures:
    """The numbers under `joints` in every key but the first. A pattern stays one number."""

    def __init__(self, animation: Animation, robot: Robot, poses: Floats) -> None:
        self.places = [
            (k, name) for k, key in enumerate(animation.keys) if k for name in key.joints
        ]
        if not 1 < len(self.places) <= MAX_FIGURES:
            raise AtlasError(f"the later keys must have 2 to {MAX_FIGURES} figures under 'joints'")
        self._poses, self._owners = poses, np.full(poses.shape, -1)
        for k, key in enumerate(animation.keys[1:], 1):
            self._owners[k] = -1 if key.pose else self._owners[k - 1]
            for name, i in robot.by_joint(
                {n: self.places.index((k, n)) for n in key.joints}
            ).items():
                self._owners[k, robot.joints.index(name)] = i
        joints = [robot.indices(robot.matching([name])) for _, name in self.places]
        self._range = np.array([(robot.lower[j].max(), robot.upper[j].min()) for j in joints]).T
        self._scales = np.array([1.0 if robot.kp[j].all() else WHEEL_SPEED for j in joints])
        self._radian = animation.radian
        self._written = np.array([animation.keys[k].joints[name] for k, name in self.places])
        self._decimals = round(-np.log10(PRECISION / animation.radian))

    def moved(self, steps: Floats) -> Floats:
        """In the file's unit, and rounded as they will be written, since a flip is chaotic."""
        lowest, highest = (self._range + np.array([[1], [-1]]) * 2 * PRECISION) / self._radian
        figures = self._written + steps * self._scales / self._radian
        return figures.clip(lowest, highest).round(self._decimals)

    def poses(self, steps: Floats) -> Floats:
        return np.where(
            self._owners < 0, self._poses, self._radian * self.moved(steps)[self._owners]
        )


def refine_animation(
    source: Path,
    output: Path,
    robot: Robot,
    rounds: int,
    spread: float,
    seed: int,
    report: Callable[[str], None],
) -> dict[str, float]:
    """Writes the animation with the best figures found, and returns its misses.

    The first round's figures scatter by `spread` (rad).
    """
    animation, kinematics = read_animation(source), KinematicModel(robot)
    document = AnimationDocument(source)
    with naming(source):
        if not animation.rehearsed:
            raise AtlasError("only an animation with 'rehearsed: true' can be refined")
        rehearsal = Rehearsal(animation, kinematics, TAKES)
        aims = Aims(animation, kinematics, rehearsal)
        figures = Figures(animation, robot, rehearsal.poses)

    best, least, misses = np.zeros(len(figures.places)), np.inf, {}
    search = CMA(best.copy(), spread, seed=seed, population_size=TAKES)
    for done in range(rounds):
        steps = np.array([search.ask() for _ in range(TAKES)])
        steps[0] *= done > 0  # so that the result is never worse than what was written
        takes = rehearsal.play(np.array([figures.poses(each) for each in steps]))
        costs = aims.costs(takes) + LOYALTY * (steps**2).sum(axis=1)
        search.tell(list(zip(steps, costs, strict=True)))
        if costs[i := int(costs.argmin())] < least:
            best, least, misses = steps[i], costs[i], aims.misses(takes, i)
        if done % 10 == 0:
            report(f"round {done + 1} of {rounds}: cost {least:.1f}")

    for (key, name), figure in zip(figures.places, figures.moved(best).tolist(), strict=True):
        document.joints[key][name] = figure
    document.write(output)
    return misses
