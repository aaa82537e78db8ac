"""Writes an LBM as one ONNX file: encoders, normalisation, every flow step, and the contract."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor

from atlas_core.errors import AtlasError
from atlas_core.files import replacing
from atlas_learn.lbm.network import LbmNetwork
from atlas_policy.lbm.contract import HORIZON, METADATA_KEY, LbmContract
from atlas_policy.lbm.model import SHIPPED, SHIPPED_FILE, LbmGraph

TOLERANCE = {torch.float32: 1e-3, torch.float16: 5e-2}  # m or rad, or that share of a value over 1


class Sampler(torch.nn.Module):
    """Its inputs and its output are the same at any precision."""

    def __init__(self, network: LbmNetwork, precision: torch.dtype) -> None:
        super().__init__()
        self.network, self._precision = copy.deepcopy(network).to("cpu", precision), precision

    def forward(self, images: Tensor, *others: Tensor) -> Tensor:
        return self.network.sample(images, *(x.to(self._precision) for x in others)).float()


def example_inputs(batch: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For one chunk, in the order of `LbmNetwork.sample`."""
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
    """Returns the largest difference from torch's float32. A file that differs is not kept."""
    tensors = tuple(torch.from_numpy(values)[None] for values in inputs.values())
    with replacing(path) as scratch, torch.no_grad():
        expected = Sampler(network, torch.float32)(*tensors)[0].numpy()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but quick
            torch.onnx.export(
                Sampler(network, precision),
                tensors,
                scratch,
                input_names=list(inputs),
                output_names=["actions"],
                opset_version=17,
                do_constant_folding=False,  # weights keep their names, for a warm start
                dynamo=False,
            )
        model = onnx.load(scratch)
        for dimension, length in zip(
            model.graph.output[0].type.tensor_type.shape.dim, (1, *expected.shape), strict=True
        ):
            dimension.dim_value = length  # tracing leaves it open, and binding needs it
        onnx.helper.set_model_props(model, {METADATA_KEY: contract.model_dump_json()})
        onnx.save(model, scratch)
        del model
        errors = np.abs(LbmGraph(scratch)(**inputs) - expected)
        difference = float((errors / np.maximum(np.abs(expected), 1)).max())
        if not difference < TOLERANCE[precision]:
            raise AtlasError(f"the exported graph differs from torch by {difference:g}")
    return difference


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
