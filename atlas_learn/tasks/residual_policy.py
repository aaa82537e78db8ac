"""Parts of the actors, each of which is a small network that corrects something fixed."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from rsl_rl.modules import MLP

from atlas_core.robot import Robot
from atlas_policy.contract import DrivenJoint


def driven_joints(
    robot: Robot, names: Iterable[str], scale: float, wheel_scale: float = 1.0
) -> list[DrivenJoint]:
    """The scales are the rad, and a wheel's rad/s, for an action of 1."""
    return [
        DrivenJoint(
            name=robot.joints[i],
            default=robot.home[i],
            scale=scale if robot.kp[i] else wheel_scale,
            kp=robot.kp[i],
            kd=robot.kd[i],
            target="position" if robot.kp[i] else "velocity",
        )
        for i in robot.indices(names)
    ]


def residual_mlp(
    inputs: int, outputs: int, hidden: Sequence[int], gain: float = 0.1
) -> torch.nn.Sequential:
    """Its outputs start at `gain` of their usual size, so that the fixed part acts at first."""
    mlp: torch.nn.Sequential = MLP(inputs, outputs, list(hidden), "elu")
    mlp[-1].get_parameter("weight").data *= gain
    mlp[-1].get_parameter("bias").data *= 0.0
    return mlp


def add_tables(
    module: torch.nn.Module, tables: Mapping[str, ArrayLike], *, persistent: bool = True
) -> None:
    """Constants that move and are exported with `module`. Checkpoints hold `persistent` ones."""
    for name, table in tables.items():
        module.register_buffer(name, torch.tensor(np.asarray(table, np.float32)), persistent)
