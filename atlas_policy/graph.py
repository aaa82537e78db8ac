"""An ONNX graph with one input and one output, on onnxruntime."""

from pathlib import Path

import numpy as np
import onnxruntime

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import check_file

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
MAX_GRAPH_BYTES = 2 * 1024**3  # protobuf's own limit


class Graph:
    def __init__(self, path: Path, provider: str = "cpu") -> None:
        self._session = _open(path, provider)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if len(inputs) != 1 or inputs[0].type != "tensor(float)" or len(inputs[0].shape) != 2:
            found = ", ".join(f"{tensor.name} {tensor.type} {tensor.shape}" for tensor in inputs)
            raise AtlasError(f"{path}: needs one float input of shape [1, width], and has: {found}")
        self._input, self._outputs = inputs[0].name, [outputs[0].name]
        self.input_width: int | str | None = inputs[0].shape[1]  # text or None where it is open
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, observation: Floats) -> Floats:
        return self._session.run(self._outputs, {self._input: observation})[0]

    def warm_up(self, width: int) -> Floats:
        """The first runs allocate and are slow, so they happen before anything moves."""
        try:
            return [self(np.zeros((1, width), np.float32)) for _ in range(3)][-1]
        except Exception as error:  # onnxruntime's errors share no base class
            raise AtlasError(f"the graph does not run on {width} inputs: {_gist(error)}") from None


def _open(path: Path, provider: str) -> onnxruntime.InferenceSession:
    if provider not in PROVIDERS:
        raise AtlasError(unknown("provider", provider, PROVIDERS))
    wanted = PROVIDERS[provider]
    if wanted not in onnxruntime.get_available_providers():
        raise AtlasError(
            "CUDA was asked for, but this onnxruntime has none: "
            "`pip uninstall onnxruntime`, then `pip install onnxruntime-gpu`"
        )
    check_file(path, MAX_GRAPH_BYTES)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # it starves the loops
    options.log_severity_level = 4 if provider == "cpu" else 2  # its warnings say why CUDA failed
    try:
        session = onnxruntime.InferenceSession(path, options, [wanted], enable_fallback=False)
    except Exception as error:
        raise AtlasError(f"{path}: not a whole, valid ONNX file: {_gist(error)}") from None
    if wanted not in session.get_providers():  # missing libraries only cost it a log line
        raise AtlasError("CUDA was asked for but did not load; check the CUDA and cuDNN libraries")
    return session


def _gist(error: Exception) -> str:
    return " ".join(str(error).split()).rpartition("failed:")[2][:300]
