"""Converts a TorchScript policy to ONNX, and checks the result against torch.

A recurrent export keeps its state in its own tensors, which ONNX cannot. Those that a step changes
become an input and an output, as offsets from their initial values, since memory starts at zero.
"""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from atlas_core.errors import AtlasError
from atlas_policy.graph import MEMORY, NEXT_MEMORY
from atlas_policy.importing.network import ExportedNetwork

STEPS = 200  # of the comparison, each with the memory that the one before left
TOLERANCE = 1e-3  # of an output's size, or of 1; float32 alone differs by about 1e-6
RESETS = ("reset_memory", "reset")  # legged_gym's and Isaac Lab's


class Stateless(nn.Module):
    """A TorchScript policy as a pure function of an observation and a memory."""

    def __init__(self, path: Path, observations: Tensor) -> None:
        super().__init__()
        self.script, stepped = _load(path), _load(path)
        for observation in observations:
            stepped(observation)
        self._state = [
            (owner, name, value.clone())
            for (owner, name, value), (*_, after) in zip(
                _tensors(self.script), _tensors(stepped), strict=True
            )
            if not torch.equal(value, after)
        ]
        self.sizes = [initial.numel() for *_, initial in self._state]

    def forward(self, observation: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        if not memory:
            return (_action(self.script(observation)),)
        for (owner, name, initial), part in zip(
            self._state, memory[0].split(self.sizes, 1), strict=True
        ):
            owner.setattr(name, (part.reshape(initial.shape) + initial).to(initial.dtype))
        action = _action(self.script(observation))
        after = [
            (owner.getattr(name) - initial).reshape(1, -1) for owner, name, initial in self._state
        ]
        return action, torch.cat(after, 1).float()


def to_onnx(path: Path, width: int) -> onnx.ModelProto:
    """Return the policy at `path`, which takes `width` values, as ONNX. This runs its code."""
    observations = torch.randn(STEPS, 1, width, generator=torch.Generator().manual_seed(0))
    # Fused operators, such as oneDNN's LSTM, have no ONNX form.
    plain = torch.backends.mkldnn.flags(enabled=False)
    with (
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
        torch.jit.optimized_execution(False),  # type: ignore[attr-defined]
        plain,
    ):
        problem = "torch cannot load it"
        try:
            script = _load(path)
            problem = f"it does not run on the {width} values that its description adds up to"
            expected = [_action(script(observation)).numpy().copy() for observation in observations]
            problem = "it cannot be converted to ONNX"
            model = _export(Stateless(path, observations[:3]), observations[0])
        except Exception as error:  # the file's own code may raise anything
            cause = (str(error).strip().splitlines() or [repr(error)])[-1]
            raise AtlasError(f"{path}: {problem}: {cause[:300]}") from None
    _compare(ExportedNetwork(path, model), observations.numpy(), expected)
    return model


def _load(path: Path) -> Any:
    script = torch.jit.load(path, map_location="cpu").eval()
    for reset in (name for name in RESETS if hasattr(script, name)):
        if len(getattr(script, reset).schema.arguments) == 1:  # which is `self`
            getattr(script, reset)()
    return script


def _tensors(script: Any) -> Iterator[tuple[Any, str, Tensor]]:
    """Every tensor that it holds, with its owner. A state need not be a registered buffer."""
    for module in script.modules():
        for name in module._concrete_type.get_attributes():
            if isinstance(value := module._c.getattr(name), Tensor):
                yield module._c, name, value


def _action(output: Tensor | tuple[Tensor, ...]) -> Tensor:
    return (output if isinstance(output, Tensor) else output[0]).reshape(1, -1)


def _with_slice(
    whole: Tensor,
    part: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    start, end, _ = slice(start, end).indices(size := whole.shape[dim])
    if step != 1:
        raise NotImplementedError("it writes to a slice with a stride")
    pieces = whole.narrow(dim, 0, start), part, whole.narrow(dim, end, size - end)
    return torch.cat([piece for piece in pieces if piece.numel()], dim)


def _one_index(indices: list[Tensor | None]) -> bool:
    """Whether they are as in `x[:, picks]`, whose colons the exporter mistakes."""
    *colons, picks = indices
    is_list = picks is not None and picks.ndim == 1 and picks.dtype == torch.long
    return is_list and all(colon is None for colon in colons)


def _at_index(whole: Tensor, indices: list[Any]) -> Any:
    return (
        whole.index_select(len(indices) - 1, indices[-1]) if _one_index(indices) else NotImplemented
    )


def _with_index(whole: Tensor, indices: list[Any], part: Tensor, accumulate: bool = False) -> Any:
    if accumulate or not _one_index(indices):
        return NotImplemented
    return whole.index_copy(
        len(indices) - 1, indices[-1], part.expand(_at_index(whole, indices).shape)
    )


DECOMPOSITIONS: dict[Any, Any] = {
    torch.ops.aten.index.Tensor: _at_index,
    torch.ops.aten.index_put.default: _with_index,
    torch.ops.aten.copy.default: lambda old, new, *_: new.to(old.dtype).expand(old.shape),
    torch.ops.aten.lift_fresh_copy.default: torch.clone,
    torch.ops.aten.slice_scatter.default: _with_slice,
    torch.ops.aten.select_scatter.default: lambda whole, part, dim, at: _with_slice(
        whole, part.unsqueeze(dim), dim, at, at + 1 or None
    ),
}


def _export(policy: Stateless, observation: Tensor) -> onnx.ModelProto:
    """The exporter cannot follow TorchScript's attributes, so its operators are recorded first."""
    memory = [torch.zeros(1, sum(policy.sizes))] * bool(policy.sizes)
    recorded, file = make_fx(policy)(observation, *memory), io.BytesIO()
    # It would also lose a write to part of a tensor, so those are restated as new tensors.
    recorded = make_fx(torch.func.functionalize(recorded), DECOMPOSITIONS)(observation, *memory)
    torch._C._jit_set_onnx_log_enabled(False)  # or a failure prints the whole graph
    torch.onnx.export(
        recorded,
        (observation, *memory),
        file,  # type: ignore[arg-type]
        input_names=["observation", MEMORY][: 1 + len(memory)],
        output_names=["actions", NEXT_MEMORY][: 1 + len(memory)],
        opset_version=17,
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())


def _compare(network: ExportedNetwork, observations: Any, expected: list[Any]) -> None:
    memory: dict[str, Any] = {}
    for step, (observation, wanted) in enumerate(zip(observations, expected, strict=True)):
        outputs = network.run({"observation": observation} | memory)
        memory = {MEMORY: outputs[NEXT_MEMORY]} if NEXT_MEMORY in outputs else {}
        error = np.abs(outputs["actions"] - wanted).max()
        if not error <= TOLERANCE * max(np.abs(wanted).max(), 1):
            raise AtlasError(
                f"{network.path}: as ONNX it differs from torch by {error:.2g} at step {step + 1}. "
                "It may draw random numbers, branch on its input, or keep a state that is no tensor"
            )
