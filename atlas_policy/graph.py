"""An ONNX graph from observation to action, on onnxruntime."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph, InvalidProtobuf

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import check_file

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
INSTALL_CUDA = "`pip uninstall onnxruntime`, then `pip install 'onnxruntime-gpu[cuda,cudnn]'`"
MAX_GRAPH_BYTES = 2 * 1024**3  # protobuf's own limit
MEMORY, NEXT_MEMORY = "atlas_memory", "atlas_next_memory"  # a recurrent graph's input and output


class Graph:
    """Runs a policy's network. It is stateless: the caller keeps a recurrent graph's memory."""

    def __init__(self, path: Path, provider: str = "cpu", content: bytes | None = None) -> None:
        """`content` is the model, if it is not the file at `path`."""
        self._session = open_session(path, provider, content)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        inputs = {tensor.name: tensor for tensor in self._session.get_inputs()}
        memory = inputs.pop(MEMORY, None)
        found = list(inputs.values())
        if len(found) != 1 or found[0].type != "tensor(float)" or len(found[0].shape) != 2:
            has = ", ".join(f"{tensor.name} {tensor.type} {tensor.shape}" for tensor in found)
            raise AtlasError(
                f"{path}: needs one float input of shape [1, width], and has: {has}; "
                "`atlas import` converts other graphs"
            )
        self._input, self._outputs = found[0].name, [self._session.get_outputs()[0].name]
        self.input_width: int | str | None = found[0].shape[1]  # text or None where it is open
        self.initial_memory: Floats | None = memory and np.zeros(memory.shape, np.float32)
        self._is_on_cpu = provider == "cpu"
        self._bound: tuple[onnxruntime.IOBinding, Floats, Floats] | None = None

    def __call__(self, observation: Floats) -> Floats:
        return self._session.run(self._outputs, {self._input: observation})[0]

    def act(self, observation: Floats) -> Floats:
        """Run one observation without a batch axis. After `warm_up`, this reuses bound buffers."""
        if self._bound is None:
            return self(observation[None])[0].astype(float)
        binding, given, output = self._bound
        given[0] = observation
        self._session.run_with_iobinding(binding)
        return output[0].astype(float)

    def run_recurrent(self, observation: Floats, memory: Floats) -> tuple[Floats, Floats]:
        """Return a recurrent graph's output, and its memory for the next step."""
        feed = {self._input: observation, MEMORY: memory}
        output, remembered = self._session.run([*self._outputs, NEXT_MEMORY], feed)
        return output, remembered

    def warm_up(self, width: int) -> Floats:
        """Do the slow first runs before anything moves, and return the output for zeros."""
        blank, memory = np.zeros((1, width), np.float32), self.initial_memory
        with onnx_errors(f"the graph does not run on {width} inputs"):
            for _ in range(3):
                output = self(blank) if memory is None else self.run_recurrent(blank, memory)[0]
        # On a GPU, an input would be copied only once, as it is bound.
        if self._is_on_cpu and memory is None and getattr(output, "dtype", None) == np.float32:
            binding, result = self._session.io_binding(), np.zeros_like(output)
            binding.bind_input(self._input, "cpu", 0, np.float32, blank.shape, blank.ctypes.data)
            name = self._outputs[0]
            binding.bind_output(name, "cpu", 0, np.float32, result.shape, result.ctypes.data)
            self._bound = binding, blank, result
        return output


def open_session(
    path: Path, provider: str, content: bytes | None, *, cuda_graph: bool = False
) -> onnxruntime.InferenceSession:
    """Open a single-threaded onnxruntime session, or raise an error that says why it cannot be.

    With `cuda_graph`, a GPU replays its first run, so tensors must keep their addresses.
    """
    if provider not in PROVIDERS:
        raise AtlasError(unknown("provider", provider, PROVIDERS))
    wanted = PROVIDERS[provider]
    if wanted not in onnxruntime.get_available_providers():
        raise AtlasError(f"CUDA was asked for, but this onnxruntime has none: {INSTALL_CUDA}")
    check_file(path, MAX_GRAPH_BYTES)
    if provider == "cuda":
        with redirect_stdout(sys.stderr):  # it prints its complaints, which would spoil --json
            onnxruntime.preload_dlls()  # pip's CUDA libraries are not on the loader's path
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # it starves the loops
    options.log_severity_level = 4 if provider == "cpu" else 2  # its warnings say why CUDA failed
    settings = {"enable_cuda_graph": "1"} if cuda_graph and provider == "cuda" else {}
    try:
        session = onnxruntime.InferenceSession(
            content or path, options, [wanted], [settings], enable_fallback=False
        )
    except Exception as error:  # onnxruntime's errors share no base class
        problem = f"onnxruntime {onnxruntime.__version__} cannot load it on {provider}"
        if isinstance(error, InvalidProtobuf | InvalidGraph) or "No graph" in str(error):
            problem = "not a whole, valid ONNX file"
        raise AtlasError(f"{path}: {problem}: {error_cause(error)}") from None
    if wanted not in session.get_providers():  # missing libraries only cost it a log line
        raise AtlasError(
            "CUDA was asked for but did not load; check the driver with `nvidia-smi`. "
            f"For the CUDA and cuDNN libraries: {INSTALL_CUDA}"
        )
    return session


@contextmanager
def onnx_errors(what: str) -> Iterator[None]:
    """Raise whatever onnxruntime raises within as an `AtlasError` that begins with `what`."""
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no base class
        raise AtlasError(f"{what}: {error_cause(error)}") from None


def error_cause(error: Exception) -> str:
    """Extract the cause from an onnxruntime message, which may begin with long C++ signatures."""
    text = re.sub(r"\S+\.(cc|h):\d+ [^()]*\([^()]*\) ", "", " ".join(str(error).split()))
    on_gpu = re.search(r"\bCU[A-Z]+ failure .*?(?= ;|$)", text)
    return (on_gpu[0] if on_gpu else text.rpartition("failed:")[2])[:300]
