"""An exported LBM: one ONNX graph that holds the encoders, the normalisation and all flow steps."""

import threading
import timeit
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from onnxruntime import OrtValue

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import decode_json, parse
from atlas_policy.graph import onnx_errors, open_session
from atlas_policy.lbm.contract import (
    HORIZON,
    METADATA_KEY,
    Chunk,
    Embodiment,
    LbmContract,
    Query,
    TaskVerdict,
)
from atlas_policy.lbm.features import FeatureCodec
from atlas_policy.lbm.prompts import PromptMatcher
from atlas_policy.lbm.smoothing import smoothed

SHIPPED, SHIPPED_FILE = "shipped", Path(__file__).with_name("workshop.onnx")
NOISE = 0.5  # of the deviation that it was trained on; less keeps it nearer to the usual way
SURE = 0.7  # the probability that a verdict needs; below it, the task is taken to be under way
CAPTURE_RUNS = 3  # onnxruntime has captured its CUDA graph after this many on one thread


class LbmGraph:
    """Runs an LBM's graph. Its tensors keep their addresses on the device, as a CUDA graph needs.

    onnxruntime captures a CUDA graph for each thread, and a capture fails if another thread uses
    the GPU meanwhile. So on CUDA, make this on the thread that will call it, while no policy runs.
    """

    def __init__(self, path: Path, provider: str = "cpu") -> None:
        self._session = session = open_session(path, provider, None, cuda_graph=True)
        if (text := session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)) is None:
            raise AtlasError(f"{path}: not an LBM from `atlas train lbm`: it has no contract")
        data = decode_json(text, f"{path}: its contract is not JSON")
        self.contract = parse(LbmContract, data, path)
        self._binding, self._inputs = session.io_binding(), dict[str, OrtValue]()
        with onnx_errors(f"{path}: cannot allocate on {provider}"):
            for tensor in session.get_inputs():
                blank = np.zeros(tensor.shape, np.uint8 if "uint8" in tensor.type else np.float32)
                self._inputs[tensor.name] = OrtValue.ortvalue_from_numpy(blank, provider)
                self._binding.bind_ortvalue_input(tensor.name, self._inputs[tensor.name])
            output = session.get_outputs()[0]
            self._output = OrtValue.ortvalue_from_shape_and_type(output.shape, np.float32, provider)
            self._binding.bind_ortvalue_output(output.name, self._output)
        self._thread = threading.current_thread() if provider == "cuda" else None
        for _ in range(CAPTURE_RUNS if self._thread else 0):
            self()

    def __call__(self, **inputs: np.ndarray) -> Floats:
        """Run the graph on inputs without a batch axis. An input left out keeps its last value."""
        if self._thread not in (None, threading.current_thread()):
            raise AtlasError("on CUDA, the LBM's graph runs only on the thread that loaded it")
        with onnx_errors("the LBM's graph does not run"):
            for name, values in inputs.items():
                kind = np.uint8 if name == "images" else np.float32
                self._inputs[name].update_inplace(np.ascontiguousarray(values[None], kind))
            self._session.run_with_iobinding(self._binding)
        return self._output.numpy()[0].copy()


class Lbm:
    """A local LBM as a `ChunkSource`: it encodes a query, runs the graph, and decodes the chunk."""

    def __init__(
        self,
        path: Path,
        robot_type: str,
        provider: str = "cpu",
        can_run: Callable[[Embodiment], bool] = lambda _: True,
    ) -> None:
        """A prompt runs in the robot's first embodiment that learned it, and that `can_run`."""
        self._graph = LbmGraph(path, provider)
        self.contract = contract = self._graph.contract
        trained = [each for each in contract.embodiments if contract.prompts_of(each)]
        fitting = [each for each in trained if each.robot_type == robot_type]
        if not fitting:
            known = ", ".join(dict.fromkeys(each.robot_type for each in trained))
            raise AtlasError(f"{path}: trained on {known}, and not on {robot_type}")
        self.embodiment, self.image_size = fitting[0], contract.image_size
        fitting[1:] = filter(can_run, fitting[1:])
        own = {prompt: each for each in fitting[::-1] for prompt in contract.prompts_of(each)}
        self.other_embodiments: Mapping[str, Embodiment] = {
            prompt: each for prompt, each in own.items() if each is not self.embodiment
        }
        self._features = {each: FeatureCodec(each, contract.embodiments) for each in fitting}
        self.prompts = PromptMatcher(sorted(own), contract.text_encoder)
        self.rng = np.random.default_rng(0)
        self.latency = min(timeit.repeat(self._graph, number=1, repeat=3))

    def chunk(self, query: Query) -> Chunk:
        features = self._features[self.other_embodiments.get(query.prompt, self.embodiment)]
        count = len(query.prefix)
        prefix = np.zeros((HORIZON, len(features.action_mask)))
        prefix[:count] = features.encode_actions(query.prefix, np.zeros(count), query.state)
        black = np.zeros((*self.image_size, 3), np.uint8)
        output = self._graph(
            images=np.array([query.images.get(name, black) for name in self.contract.cameras]),
            state=features.encode_state(query.state),
            text=np.array(self.contract.prompts[query.prompt]),
            state_mask=features.state_mask,
            action_mask=features.action_mask,
            prefix=prefix,
            known=np.arange(HORIZON) < count,
            noise=NOISE * self.rng.standard_normal(prefix.shape),
        )
        actions, chances = np.hsplit(output, [prefix.shape[1]])
        actions[:count] = prefix[:count]
        actions[:, features.smooth] = smoothed(actions[:, features.smooth], count, features.rate)
        commands, finished = features.decode_actions(actions, query.state)
        commands[:count] = query.prefix
        if (longest := self.contract.judged.get(query.prompt)) is None:
            return Chunk(commands, finished > 0.5)
        verdict = (
            TaskVerdict(chances[0].argmax()) if chances[0].max() > SURE else TaskVerdict.UNDER_WAY
        )
        return Chunk(commands, finished > 0.5, verdict, longest)
