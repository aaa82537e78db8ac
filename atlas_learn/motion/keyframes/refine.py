"""Trajectory optimisation of a rehearsed animation's joint angles, by CMA-ES."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from cmaes import CMA
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.files import MAX_YAML_BYTES, read_text, replacing
from atlas_core.robot import Robot
from atlas_data.motion.animation import Animation, read_animation
from atlas_learn.motion.keyframes.cost import RehearsalCost
from atlas_learn.motion.keyframes.rehearsal import Rehearsal
from atlas_learn.motion.kinematic_model import KinematicModel

POPULATION = 32  # rollouts in each round
WHEEL_SPEED = 12.0  # rad/s that count as a rad
REGULARIZATION = 0.5  # the cost of a rad² from what was written
MAX_PARAMETERS = 200
PRECISION = 1e-3  # rad, to which figures are written


class AnimationDocument:
    """An animation's YAML, loaded so that its angles can be edited and its comments kept.

    Each key gets a `joints` table of its own, in place of one that it shares through an alias.
    """

    def __init__(self, path: Path) -> None:
        self._yaml = yaml = YAML()
        yaml.preserve_quotes, yaml.width = True, 200
        yaml.indent(sequence=4, offset=2)
        self._content = yaml.load(read_text(path, MAX_YAML_BYTES))
        keys = self._content["keys"]
        tables = [key.get("joints", CommentedMap()) for key in keys]
        for key, table in zip(keys, tables, strict=True):
            if table.anchor.value or sum(other is table for other in tables) > 1:
                key["joints"] = CommentedMap(table.items())
        self.joints = [key.get("joints") for key in keys]

    def write(self, path: Path) -> None:
        with replacing(path) as scratch:
            self._yaml.dump(self._content, scratch)


class SearchSpace:
    """The parameters of the search: each number under `joints`, in every key but the first."""

    def __init__(self, animation: Animation, robot: Robot, poses: Floats) -> None:
        self.places = [
            (k, name) for k, key in enumerate(animation.keys) if k for name in key.joints
        ]
        if not 1 < len(self.places) <= MAX_PARAMETERS:
            raise AtlasError(
                f"the later keys must have 2 to {MAX_PARAMETERS} figures under 'joints'"
            )
        self._poses, self._owners = poses, np.full(poses.shape, -1)
        for k, key in enumerate(animation.keys[1:], 1):
            self._owners[k] = -1 if key.pose else self._owners[k - 1]
            indices = {name: self.places.index((k, name)) for name in key.joints}
            for name, i in robot.by_joint(indices).items():
                self._owners[k, robot.joints.index(name)] = i
        joints = [robot.indices(robot.matching([name])) for _, name in self.places]
        self._range = np.array([(robot.lower[j].max(), robot.upper[j].min()) for j in joints]).T
        self._scales = np.array([1.0 if robot.kp[j].all() else WHEEL_SPEED for j in joints])
        self._radian = animation.radian
        self._written = np.array([animation.keys[k].joints[name] for k, name in self.places])
        self._decimals = round(-np.log10(PRECISION / animation.radian))

    def moved(self, steps: Floats) -> Floats:
        """The parameters in the file's unit, rounded as they will be written: a flip is chaotic."""
        lowest, highest = (self._range + np.array([[1], [-1]]) * 2 * PRECISION) / self._radian
        values = self._written + steps * self._scales / self._radian
        return values.clip(lowest, highest).round(self._decimals)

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
    """Write the animation with the best angles found, and return its remaining misses.

    `spread` is the standard deviation (rad) of the first round's samples.
    """
    animation, kinematics = read_animation(source), KinematicModel(robot)
    document = AnimationDocument(source)
    with naming(source):
        if not animation.rehearsed:
            raise AtlasError("only an animation with 'rehearsed: true' can be refined")
        rehearsal = Rehearsal(animation, kinematics, POPULATION)
        cost = RehearsalCost(animation, rehearsal)
        space = SearchSpace(animation, robot, rehearsal.poses)

    best, least, misses = np.zeros(len(space.places)), np.inf, {}
    search = CMA(best.copy(), spread, seed=seed, population_size=POPULATION)
    for done in range(rounds):
        steps = np.array([search.ask() for _ in range(POPULATION)])
        steps[0] *= done > 0  # so that the result is never worse than what was written
        rollouts = rehearsal.play(np.array([space.poses(each) for each in steps]))
        costs = cost.costs(rollouts) + REGULARIZATION * (steps**2).sum(axis=1)
        search.tell(list(zip(steps, costs, strict=True)))
        if costs[i := int(costs.argmin())] < least:
            best, least, misses = steps[i], costs[i], cost.misses(rollouts, i)
        if done % 10 == 0:
            report(f"round {done + 1} of {rounds}: cost {least:.1f}")

    for (key, name), figure in zip(space.places, space.moved(best).tolist(), strict=True):
        document.joints[key][name] = figure
    document.write(output)
    return misses
