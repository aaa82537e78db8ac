"""Going on from an exported LBM, which outlives its datasets and its run's folder."""

from pathlib import Path

import onnx
import torch
from onnx.numpy_helper import to_array

from atlas_core.errors import AtlasError
from atlas_learn.lbm.network import LbmNetwork
from atlas_policy.lbm.model import SHIPPED, SHIPPED_FILE, LbmGraph

PACE = 0.25  # of the learning rate from nothing, which would undo what it knows
FOR_THE_LOSS = {"emphasis"}  # and so not in a graph


class Ancestor:
    def __init__(self, path: Path) -> None:
        self.path = SHIPPED_FILE if str(path) == SHIPPED else path
        self.contract = LbmGraph(self.path).contract

    def bequeath(self, network: LbmNetwork) -> None:
        """Its weights, and the normalisation that they were learned with."""
        stored = {tensor.name: tensor for tensor in onnx.load(self.path).graph.initializer}
        for name, ours in network.state_dict().items():
            if name in FOR_THE_LOSS:
                continue
            theirs = stored.get(f"network.{name}")
            if theirs is None or tuple(theirs.dims) != ours.shape:
                raise AtlasError(f"{self.path}: it holds no '{name}' that fits this network")
            ours.copy_(torch.tensor(to_array(theirs)))
