"""An LBM of any size with random weights and data, for checks of speed and precision."""

import torch
from torch import Tensor

from atlas_learn.lbm.network import LbmNetwork
from atlas_learn.lbm.sizes import Size
from atlas_policy.lbm.contract import HORIZON, LbmContract

CAMERAS, STATES, ACTIONS, TEXT = 2, 47, 48, 384  # features, as for the built-in robots


def random_model(size: Size) -> tuple[LbmNetwork, LbmContract, dict[str, Tensor]]:
    """Returns a network, a contract to export it with, and a batch of one sample."""
    torch.manual_seed(0)
    shapes, pixels = {"state": (STATES,), "action": (HORIZON, ACTIONS)}, (size.pixels, size.pixels)
    statistics = {f"{name}_mean": torch.zeros(shape) for name, shape in shapes.items()}
    statistics |= {f"{name}_scale": torch.ones(shape) for name, shape in shapes.items()}
    network = LbmNetwork(size, CAMERAS, TEXT, statistics | {"emphasis": torch.ones(ACTIONS)})
    contract = LbmContract(
        version=1, embodiments=(), image_size=pixels, text_encoder="", prompts={}
    )
    batch = {
        "images": torch.randint(256, (1, CAMERAS, *pixels, 3), dtype=torch.uint8),
        "state": torch.randn(1, STATES),
        "text": torch.randn(1, TEXT) / TEXT**0.5,
        "actions": torch.randn(1, 1, ACTIONS).repeat(1, HORIZON, 1),
        "goal": torch.randn(1, ACTIONS),
        "state_mask": torch.ones(1, STATES),
        "action_mask": torch.ones(1, ACTIONS),
        "shift": torch.zeros(2),
    }
    return network, contract, batch
