"""Exports an LBM as one ONNX file with its contract, and loads weights back from one."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from atlas_core.errors import AtlasError
from atlas_core.files import replacing
from atlas_learn.lbm.network import LbmNetwork
from atlas_learn.rl.export import checked, onnx_weights, trace
from atlas_policy.lbm.contract import HORIZON, METADATA_KEY, LbmContract
from atlas_policy.lbm.model import LbmGraph

TOLERANCE = {torch.float32: 1e-3, torch.float16: 5e-2}  # m or rad, or that share of a value over 1


class Sampler(torch.nn.Module):
    """The exported graph, with every flow step. Its interface is the same at any precision."""

    def __init__(self, network: LbmNetwork, precision: torch.dtype) -> None:
        super().__init__()
        self.network, self._precision = copy.deepcopy(network).to("cpu", precision), precision

    def forward(self, images: Tensor, *others: Tensor) -> Tensor:
        return self.network.sample(images, *(x.to(self._precision) for x in others)).float()


def example_inputs(batch: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Make the inputs for one chunk from a batch, in the order of `LbmNetwork.sample`."""
    names = "images", "state", "text", "state_mask", "action_mask"
    inputs = {name: batch[name][0] for name in names} | {"prefix": batch["actions"][0]}
    inputs["known"] = (np.arange(HORIZON) < 4).astype(np.float32)
    inputs["noise"] = np.random.default_rng(0).standard_normal(inputs["prefix"].shape, np.float32)
    return inputs


def export(
    network: LbmNetwork,
    contract: LbmContract,
    inputs: Mapping[str, np.ndarray],
    path: Path,
    precision: torch.dtype = torch.float32,
) -> float:
    """Write the model, and return its largest difference from torch's float32.

    A file that differs by more than `TOLERANCE` is not kept.
    """
    tensors = {name: torch.from_numpy(values)[None] for name, values in inputs.items()}
    metadata = {METADATA_KEY: contract.model_dump_json()}
    with replacing(path) as scratch, torch.no_grad():
        expected = Sampler(network, torch.float32)(*tensors.values()).numpy()
        # Unfolded weights keep their names, for a warm start. Binding needs the output's shape.
        options = {"fold_constants": False, "shape": expected.shape}
        with warnings.catch_warnings(action="ignore"):
            trace(Sampler(network, precision), tensors, "actions", metadata, scratch, **options)
        errors = LbmGraph(scratch)(**inputs) - expected[0]
        return checked(errors / np.maximum(np.abs(expected[0]), 1), TOLERANCE[precision])


def load_exported(network: LbmNetwork, path: Path) -> None:
    """Load an exported LBM's weights, and the normalisation that they were learned with."""
    stored = onnx_weights(path) | {"network.emphasis": network.emphasis}  # only the loss uses that
    for name, ours in network.state_dict().items():
        theirs = stored.get(f"network.{name}")
        if theirs is None and name.startswith("judge."):
            continue  # it learns to give verdicts only now
        if theirs is None or theirs.shape != ours.shape:
            raise AtlasError(f"{path}: it holds no '{name}' that fits this network")
        ours.copy_(theirs)
