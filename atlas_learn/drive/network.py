"""The driving actor: a small network on top of a linear balancing controller."""

import numpy as np
import torch
from rsl_rl.modules import MLP
from torch import Tensor

from atlas_learn.drive.interface import ACTION_SCALE, TRACK, WHEEL_RADIUS, WHEEL_SCALE, WHEELS
from atlas_learn.walk.interface import FOLD, FOLDS_PER_METRE
from atlas_policy.contract import Contract

# Of a wheel's target over its speed, near those that place the poles of a pendulum on a cart.
LEAN_GAIN, RATE_GAIN, SPEED_GAIN, LAG_GAIN = 20.0, 2.5, 1.9, 0.8  # rad/s for rad, rad/s, m/s, m
MAX_SHORTFALL = 2.2  # m/s of speed error that it leans for
LEAN_OF = {"hip_pitch": 0.35, "knee": 0.2}  # rad of the mass over the axle, for a rad of each
GRAVITY = 9.81  # m/s²


class BalancingNetwork(torch.nn.Module):
    """action = residual + balancing and steering on the wheels + folding of the legs

    The legs fold to crouch, and the inner one to lean into a turn. It stays up from the first
    sample on, so that all samples go into driving well. All of this is inside the exported graph.
    """

    reading: Tensor
    folds: Tensor
    wheels: Tensor

    def __init__(self, inputs: int, contract: Contract, hidden: list[int]) -> None:
        super().__init__()
        joints = contract.driven
        self.mlp = MLP(inputs, len(joints), hidden, "elu")
        self.mlp[-1].weight.data *= 0.1
        self.mlp[-1].bias.data *= 0.0
        tables = {
            "reading": _reading(contract, inputs),
            "folds": [
                [FOLD.get(name.removeprefix(side), 0.0) / ACTION_SCALE for name in joints]
                for side in ("left_", "right_")
            ],
            "wheels": [[(name == wheel) / WHEEL_SCALE for name in joints] for wheel in WHEELS],
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(np.array(table), dtype=torch.float32))

    def forward(self, observation: Tensor) -> Tensor:
        lean, rate, excess, lag, wanted, turn, height = (observation @ self.reading).split(1, dim=1)
        speed = wanted + excess
        push = LEAN_GAIN * lean + RATE_GAIN * rate + LAG_GAIN * lag
        roll = (
            speed / WHEEL_RADIUS + push + SPEED_GAIN * excess.clamp(-MAX_SHORTFALL, MAX_SHORTFALL)
        )
        steer = turn * (TRACK / 2 / WHEEL_RADIUS)
        bank = speed * turn * (TRACK / GRAVITY)  # m by which the left leg is to be the shorter
        shorter = torch.cat([bank, -bank], dim=1).clamp(0, 0.13) - height
        wheels = torch.cat([roll - steer, roll + steer], dim=1) @ self.wheels
        action: Tensor = self.mlp(observation) + wheels + FOLDS_PER_METRE * shorter @ self.folds
        return action


def _reading(contract: Contract, inputs: int) -> np.ndarray:
    """The matrix that takes an observation to what `forward` unpacks, in SI units."""
    widths = {"rolling_error": 1, "height_command": 1, "last_action": len(contract.joints)}
    widths["joint_velocity"] = len(contract.joints)
    newest, start = [], 0
    for term in contract.observations:
        width = widths.get(term.term, len(term.joints or "xyz"))
        start += width * term.history
        newest.append(np.eye(inputs)[start - width : start] / np.reshape(term.scale, (-1, 1)))
    spin, gravity, angles, _, _, _, excess, lag, command, height = newest
    names = contract.observations[2].joints or []
    lean = gravity[0] + [LEAN_OF.get(name.partition("_")[2], 0.0) for name in names] @ angles
    return np.column_stack([lean, spin[1], excess[0], lag[0], command[0], command[2], height[0]])
