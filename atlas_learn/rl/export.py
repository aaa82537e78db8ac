"""Exports a trained policy as one ONNX file with its contract, and reads weights back from one."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor
from torch.nn import Linear, Module, Sequential

from atlas_core.errors import AtlasError
from atlas_core.files import replacing
from atlas_policy.contract import METADATA_KEY, Contract
from atlas_policy.graph import Graph

TOLERANCE = 1e-4
MAX_SAMPLES = 256
WRAPPERS = ("", "network.", "tracker.network.")  # what the exported graphs put before a name


def export(
    network: Module, contract: Contract, samples: Tensor, path: Path, metadata: Mapping[str, str]
) -> float:
    """Write a policy, and return its largest difference from torch on `samples`.

    A file that differs by more than `TOLERANCE` is not kept.
    """
    network, samples = copy.deepcopy(network).cpu(), samples[:MAX_SAMPLES].cpu().clone()
    with replacing(path) as scratch, torch.no_grad():
        metadata = {METADATA_KEY: contract.model_dump_json(exclude_none=True), **metadata}
        trace(network, {"observation": samples[:1]}, "action", metadata, scratch)
        graph = Graph(scratch)
        actions = [graph(row[None])[0] for row in samples.numpy()]
        return checked(np.array(actions) - network(samples).numpy(), TOLERANCE)


def trace(
    module: Module,
    inputs: Mapping[str, Tensor],
    output: str,
    metadata: Mapping[str, str],
    path: Path,
    *,
    fold_constants: bool = True,
    shape: Sequence[int] = (),
) -> None:
    """Write a module as ONNX. `shape` fixes that of the output, where tracing leaves it open."""
    # The tracing exporter is deprecated, but quick, and it stores no source paths.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=[output],
            opset_version=17,
            do_constant_folding=fold_constants,
            dynamo=False,
        )
    model = onnx.load(path)
    for axis, length in enumerate(shape):
        model.graph.output[0].type.tensor_type.shape.dim[axis].dim_value = length
    onnx.helper.set_model_props(model, dict(metadata))
    onnx.save(model, path)


def checked(errors: np.ndarray, tolerance: float) -> float:
    """Return the largest of an export's errors, or refuse the export if that is too large."""
    if not (difference := float(np.abs(errors).max())) < tolerance:
        raise AtlasError(f"the exported graph differs from torch by {difference:g}")
    return difference


def onnx_weights(path: Path) -> dict[str, Tensor]:
    """Read the tensors that an ONNX file holds, by their attribute names in the exported module."""
    return {each.name: torch.tensor(to_array(each)) for each in onnx.load(path).graph.initializer}


def load_weights(network: Module, stored: Mapping[str, Tensor]) -> bool:
    """Warm-start a network from another's tensors, and return whether they fit.

    The network may have more inputs and outputs, which come first and start at zero. So does a
    table of its fixed part that the other lacks. Where it consists of several networks and the
    other is one, each of them gets that one.

    A hidden layer may be wider. Its new units keep their random input weights, since a unit with
    zeros on both sides gets no gradient. Nothing reads them at first, so the outputs are the same.
    """
    tables = {name.rpartition(".")[2]: tensor for name, tensor in stored.items()}
    parameters, hidden = dict(network.named_parameters()), _hidden_layers(network)
    for name, ours in network.state_dict().items():
        aliases = *(prefix + name for prefix in WRAPPERS), name.partition(".")[2]
        theirs = next((stored[alias] for alias in aliases if alias in stored), None)
        if name not in parameters and theirs is None:  # ONNX stores equal tables only once
            theirs = tables.get(name.rpartition(".")[2], torch.zeros_like(ours))
        if theirs is None or any(a > b for a, b in zip(theirs.shape, ours.shape, strict=False)):
            return False
        if name.rpartition(".")[0] in hidden:
            ours = ours[-len(theirs) :]
        ours.zero_()[tuple(slice(-size, None) for size in theirs.shape)] = theirs
    return True


def _hidden_layers(network: Module) -> set[str]:
    """The names of all but the last linear layer of each MLP."""
    hidden = set()
    for mlp in network.modules():
        if isinstance(mlp, Sequential):
            hidden.update([layer for layer in mlp if isinstance(layer, Linear)][:-1])
    return {name for name, layer in network.named_modules() if layer in hidden}
