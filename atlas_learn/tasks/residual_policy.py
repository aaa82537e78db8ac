"""Parts of a residual policy, in which a small MLP corrects a fixed controller or feed-forward.

Every actor here is one. See Silver et al., "Residual Policy Learning" (2018).
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from rsl_rl.modules import MLP
from torch import Tensor

from atlas_core.robot import Robot
from atlas_policy.contract import DrivenJoint


def driven_joints(
    robot: Robot, names: Iterable[str], scale: float, wheel_scale: float = 1.0
) -> list[DrivenJoint]:
    """Describe joints for a contract, with the robot's own home pose and gains.

    The scales are the rad, and a wheel's rad/s, for an action of 1. A passive joint's row only
    keeps its place, and moves nothing.
    """
    return [
        DrivenJoint(
            name=robot.joints[i],
            default=robot.home[i],
            scale=scale if robot.kp[i] else wheel_scale,
            kp=robot.kp[i],
            kd=robot.kd[i],
            target="position" if robot.kp[i] else "velocity",
        )
        if not robot.passive[i]
        else DrivenJoint(name=robot.joints[i], default=robot.home[i], scale=0, kp=1, kd=0)
        for i in robot.indices(names)
    ]


def residual_mlp(
    inputs: int, outputs: int, hidden: Sequence[int], gain: float = 0.1
) -> torch.nn.Sequential:
    """Build an MLP whose last layer is scaled by `gain`, so that the fixed part acts at first."""
    mlp: torch.nn.Sequential = MLP(inputs, outputs, list(hidden), "elu")
    mlp[-1].get_parameter("weight").data *= gain
    mlp[-1].get_parameter("bias").data *= 0.0
    return mlp


def table(values: ArrayLike, dtype: DTypeLike = np.float32, *, persistent: bool = True) -> Tensor:
    """Make a constant that moves and is exported with the module whose attribute it becomes.

    Checkpoints hold the `persistent` ones.
    """
    return torch.nn.Buffer(torch.tensor(np.asarray(values, dtype)), persistent=persistent)
