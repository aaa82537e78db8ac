"""Writes a trained network as one ONNX file with its contract inside."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array

from atlas_core.errors import AtlasError
from atlas_core.files import replacing
from atlas_policy.contract import METADATA_KEY, Contract
from atlas_policy.graph import Graph

TOLERANCE = 1e-4
MAX_SAMPLES = 256


def export(
    network: torch.nn.Module,
    contract: Contract,
    samples: torch.Tensor,
    path: Path,
    metadata: Mapping[str, str],
) -> float:
    """Returns the largest difference from torch on `samples`. A file that differs is not kept."""
    network, samples = copy.deepcopy(network).cpu(), samples[:MAX_SAMPLES].cpu().clone()
    with replacing(path) as scratch, torch.no_grad():
        with warnings.catch_warnings():
            # The tracing exporter is deprecated, but quick, and it stores no source paths.
            warnings.simplefilter("ignore", DeprecationWarning)
            torch.onnx.export(
                network,
                (samples[:1],),
                scratch,
                input_names=["observation"],
                output_names=["action"],
                opset_version=17,
                dynamo=False,
            )
        model = onnx.load(scratch)
        onnx.helper.set_model_props(
            model, {METADATA_KEY: contract.model_dump_json(exclude_none=True), **metadata}
        )
        onnx.save(model, scratch)

        graph = Graph(scratch)
        actions = [graph(row[None])[0] for row in samples.numpy()]
        difference = float(np.abs(np.array(actions) - network(samples).numpy()).max())
        if not difference < TOLERANCE:
            raise AtlasError(f"the exported graph differs from torch by {difference:g}")
    return difference


WRAPPERS = ("", "network.", "tracker.network.")  # what the exported graphs put before a name


def load_onnx_weights(network: torch.nn.Module, path: Path) -> None:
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
