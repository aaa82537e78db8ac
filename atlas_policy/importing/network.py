"""An ONNX file as somebody exported it, with whatever inputs and outputs it has."""

import math
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import check_file
from atlas_policy.graph import MAX_GRAPH_BYTES, error_cause, onnx_errors, open_session

TIME_STEP = "time_step"  # the input by which a tracking export looks up its reference
ACTIONS = ("actions", "action", "continuous_actions")
TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
MAX_INPUT_VALUES = 1_000_000


class ExportedNetwork:
    """Loads another framework's ONNX file, and probes its inputs, outputs and constants."""

    def __init__(self, path: Path, model: onnx.ModelProto | None = None) -> None:
        """`model` is what the file was converted to, if it is no ONNX file."""
        self.path, self.model = path, model or _load(path)
        self.metadata = {entry.key: entry.value for entry in self.model.metadata_props}
        self._session = open_session(path, "cpu", self.model.SerializeToString())
        self.outputs: list[str] = [tensor.name for tensor in self._session.get_outputs()]
        self.inputs: dict[str, Floats] = {}  # zeros of each one's shape and type
        if not (tensors := self._session.get_inputs()):
            raise AtlasError(f"{path}: has no input")
        for tensor in tensors:
            shape = [size if isinstance(size, int) else 1 for size in tensor.shape]
            if tensor.type not in TYPES or not shape or math.prod(shape) > MAX_INPUT_VALUES:
                raise AtlasError(
                    f"{path}: its input '{tensor.name}' is {tensor.type} {tensor.shape}; "
                    f"an input must be an array of at most {MAX_INPUT_VALUES} floats"
                )
            self.inputs[tensor.name] = np.zeros(shape, TYPES[tensor.type])
        self.is_open = not isinstance(tensors[0].shape[-1], int)  # it does not state its width

    @cached_property
    def results(self) -> dict[str, Floats]:
        """The outputs for inputs of zero, which show their shapes."""
        return self.run({})

    @property
    def action(self) -> str:
        return next((name for name in self.outputs if name in ACTIONS), self.outputs[0])

    @property
    def width(self) -> int:
        return next(iter(self.inputs.values())).size

    def run(self, given: dict[str, Floats]) -> dict[str, Floats]:
        with onnx_errors(f"{self.path}: the graph does not run"):
            values = self._session.run(self.outputs, self.inputs | given)
        return dict(zip(self.outputs, values, strict=True))

    def likely_memory(self) -> dict[str, str]:
        """Pair each later input with the output of its shape that has the nearest name."""
        spare, pairs = [name for name in self.outputs if name != self.action], {}
        for name, blank in list(self.inputs.items())[1:]:
            alike = [output for output in spare if self.results[output].shape == blank.shape]
            if alike and name != TIME_STEP:
                likeness = {other: SequenceMatcher(None, name, other).ratio() for other in alike}
                pairs[name] = max(alike, key=likeness.__getitem__)
                spare.remove(pairs[name])
        return pairs

    def table_behind(self, output: str) -> Floats | None:
        """The constant that an output is looked up in."""
        makers = {name: node for node in self.model.graph.node for name in node.output}
        while output in makers and makers[output].input:
            output = makers[output].input[0]
        return self._constant(output)

    def input_mean(self) -> Floats | None:
        """What a normaliser subtracts from the observation, if the graph begins with one."""
        for node in self.model.graph.node:
            if node.op_type == "Sub" and node.input[0] == next(iter(self.inputs)):
                return self._constant(node.input[1])
        return None

    def _constant(self, name: str) -> Floats | None:
        graph = self.model.graph
        tensors = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                tensors[node.output[0]] = node.attribute[0].t
        return onnx.numpy_helper.to_array(tensors[name]) if name in tensors else None


def _load(path: Path) -> onnx.ModelProto:
    check_file(path, MAX_GRAPH_BYTES)
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception:  # protobuf's, which vary with its build
        raise AtlasError(f"{path}: not a whole, valid ONNX file") from None
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise AtlasError(
            f"{path}: its weights lie in another file, which must be whole and beside it: "
            f"{error_cause(error)}"
        ) from None
    return model
