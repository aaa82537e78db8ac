"""Starting a network from the weights in an exported policy, which outlives its run's folder."""

from pathlib import Path

import onnx
import torch
from onnx.numpy_helper import to_array

from atlas_core.errors import AtlasError
from atlas_policy.graph import Graph

WRAPPERS = ("", "network.", "tracker.network.")  # what the exported graphs put before a name


def adopt_weights(network: torch.nn.Module, path: Path) -> None:
    """The network may have more inputs and outputs, which come first and start at zero.

    Where it consists of several networks and the file has one, each of them gets that one.
    """
    Graph(path)  # it names what is wrong with a file
    stored = {tensor.name: tensor for tensor in onnx.load(path).graph.initializer}
    for name, ours in network.named_parameters():
        aliases = *(prefix + name for prefix in WRAPPERS), name.partition(".")[2]
        found = next((stored[alias] for alias in aliases if alias in stored), None)
        fits = found and all(a <= b for a, b in zip(found.dims, ours.shape, strict=False))
        if not found or not fits:
            raise AtlasError(f"{path}: its network is not of this task, and cannot start it")
        theirs = torch.tensor(to_array(found))
        ours.data.zero_()[tuple(slice(-size, None) for size in theirs.shape)] = theirs
