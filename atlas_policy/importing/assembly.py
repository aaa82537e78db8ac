"""Joins a contract and the graphs that it names into one ONNX model, of the runtime's one shape.

That is one observation of shape [1, width] in and one action of shape [1, joints] out, and for a
recurrent network one more pair that carries its memory. Several inputs take consecutive slices.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, version_converter
from pydantic import Field, PositiveFloat

from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.files import Record, locate, parse, read_yaml
from atlas_core.robot import Robot
from atlas_policy.contract import METADATA_KEY, Contract, Observation
from atlas_policy.graph import MEMORY, NEXT_MEMORY, error_cause
from atlas_policy.importing.motions import read_reference
from atlas_policy.importing.network import TIME_STEP, ExportedNetwork
from atlas_policy.observations import ObservationBuilder
from atlas_policy.reference import REFERENCE_KEY, ReferenceFrames

ENCODED = "encoded"  # stands in the policy's observations for the encoder's output

OBSERVATION, ACTION, ENCODER = "atlas_observation", "atlas_action", "atlas_encoder/"


class EncoderPart(Record):
    """A contract file's `encoder`: a second graph, and the observations that it takes."""

    graph: Path
    observations: list[Observation] = Field(min_length=1)


class ModelParts(Record):
    """The keys of a contract file that say how the model is put together."""

    graph: Path | None = None
    output: str | None = None  # the action, if it is neither named so nor first
    memory: dict[str, str] | None = None  # for each recurrent input, the output that it gets back
    encoder: EncoderPart | None = None
    motion: Path | None = None
    motion_rate: PositiveFloat | None = None  # Hz, if the motion's file does not say


@dataclass(frozen=True)
class EncoderSlot:
    """An encoder, which takes the observation's first values, and where its output goes."""

    network: ExportedNetwork
    position: int  # of its output within the policy's input


def split(data: Mapping[str, Any], source: object) -> tuple[ModelParts, dict[str, Any]]:
    """Split a contract file into its `ModelParts` and the contract's own keys."""
    own = {key: value for key, value in data.items() if key in ModelParts.model_fields}
    return parse(ModelParts, own, source), {key: data[key] for key in data if key not in own}


def assemble_file(path: Path, robot: Robot) -> bytes:
    """Return the bytes of the ONNX model that a contract file describes."""
    parts, rest = split(read_yaml(path), path)
    contract = parse(Contract, rest, path)
    if parts.graph is None:
        raise AtlasError(f"{path}: graph: this key is required, and names the ONNX file")
    network = ExportedNetwork(locate(parts.graph, path))
    encoder = ExportedNetwork(locate(parts.encoder.graph, path)) if parts.encoder else None
    with naming(path):
        reference = None
        if parts.motion:
            motion = locate(parts.motion, path)
            reference = read_reference(motion, parts.motion_rate, contract, robot, robot.joints)
        return assemble(contract, parts, network, encoder, reference, robot).SerializeToString()


def assemble(
    contract: Contract,
    parts: ModelParts,
    network: ExportedNetwork,
    encoder_network: ExportedNetwork | None,
    reference: ReferenceFrames | None,
    robot: Robot,
) -> onnx.ModelProto:
    """Return the rewired model, with its contract and any reference motion in the metadata."""
    encoder = None
    if parts.encoder and encoder_network:
        contract, encoder = _with_encoder(contract, parts.encoder, encoder_network, robot)
    memory = network.likely_memory() if parts.memory is None else parts.memory
    model = rewire(network, parts.output or network.action, memory, encoder)
    metadata = {key: text for key, text in network.metadata.items() if key.startswith("atlas_")}
    if reference:
        metadata[REFERENCE_KEY] = reference.as_text()
        duration = contract.duration or (len(reference.orientation) - 1) / contract.rate
        contract = contract.model_copy(update={"duration": duration, "reference_stream": False})
    metadata[METADATA_KEY] = contract.model_dump_json(exclude_defaults=True)
    onnx.helper.set_model_props(model, metadata)
    return model


def _with_encoder(
    contract: Contract, part: EncoderPart, network: ExportedNetwork, robot: Robot
) -> tuple[Contract, EncoderSlot]:
    """The contract of the joined graph, whose input is the encoder's and then the policy's own."""

    def width(observations: list[Observation]) -> int:
        if not observations:
            return 0
        alone = parse(Contract, vars(contract) | {"observations": observations}, "encoder")
        return ObservationBuilder(alone, robot, robot.joints).width

    own = contract.observations
    places = [index for index, observation in enumerate(own) if observation.term == ENCODED]
    if len(places) != 1 or own[places[0]] != Observation(term=ENCODED):
        raise AtlasError(f"observations: with an encoder, exactly one must be {{term: {ENCODED}}}")
    before, after = own[: places[0]], own[places[0] + 1 :]
    taken = sum(blank.size for blank in network.inputs.values())
    if taken != (given := width(part.observations)):
        raise AtlasError(f"the encoder takes {taken} values, but its terms add up to {given}")
    runs = {"encoder ": part.observations, "": before, "later ": after}  # no frame may span two
    joined = [
        row.model_copy(update={"frame": row.frame and prefix + row.frame})
        for prefix, rows in runs.items()
        for row in rows
    ]
    return contract.model_copy(update={"observations": joined}), EncoderSlot(network, width(before))


def rewire(
    policy: ExportedNetwork, action: str, memory: Mapping[str, str], encoder: EncoderSlot | None
) -> onnx.ModelProto:
    """Give a network the runtime's shape. `memory` names each recurrent input's output."""
    _check_names(policy, action, memory)
    observed = {n: blank for n, blank in policy.inputs.items() if n not in (*memory, TIME_STEP)}
    model = policy.model
    if TIME_STEP in policy.inputs:  # which sheds the reference's tables too
        extractor = onnx.utils.Extractor(model)
        model = extractor.extract_model([*observed, *memory], [action, *memory.values()])
    if encoder is None and _is_plain(policy, observed, action, memory):
        return model

    composer = GraphComposer(model)
    places = np.arange(sum(blank.size for blank in observed.values()))
    width, parts = len(places), [OBSERVATION]
    if encoder:
        network = encoder.network
        taken = sum(blank.size for blank in network.inputs.values())
        given = network.results[network.outputs[0]].size
        width += taken - given
        composer.include(network)
        inputs = {ENCODER + name: blank for name, blank in network.inputs.items()}
        composer.feed(inputs, [OBSERVATION], np.arange(taken))
        parts.append(ENCODER + network.outputs[0])
        before, after = np.split(np.arange(taken, width), [encoder.position])
        places = np.r_[before, width + np.arange(given), after]
    composer.feed(observed, parts, places)
    composer.expose(OBSERVATION, width)
    composer.collect(ACTION, [action], policy.results[action].size)
    if memory:
        size = sum(policy.inputs[name].size for name in memory)
        composer.feed({name: policy.inputs[name] for name in memory}, [MEMORY], np.arange(size))
        composer.expose(MEMORY, size)
        composer.collect(NEXT_MEMORY, list(memory.values()), size)
    return composer.model()


class GraphComposer:
    """Adds nodes around ONNX graphs, with operators that have meant the same since opset 7."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._models = [model]
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def include(self, encoder: ExportedNetwork) -> None:
        models = [*self._models, onnx.compose.add_prefix(encoder.model, ENCODER)]
        newest = max(map(_opset, models))
        try:
            self._models = [
                model
                if _opset(model) == newest
                else version_converter.convert_version(model, newest)
                for model in models
            ]
        except (RuntimeError, version_converter.ConvertError) as error:
            advice = "export it and the policy with the same opset"
            raise AtlasError(f"{encoder.path}: {advice}: {error_cause(error)}") from None

    def feed(self, inputs: Mapping[str, Floats], parts: Sequence[str], places: Indices) -> None:
        """Connect `inputs` to the values at `places`, with `parts` laid end to end."""
        pool = self._joined(parts)
        for name, blank in inputs.items():
            own, places = np.split(places, [blank.size])
            picked = self._node("Gather", pool, self._constant(own.reshape(blank.shape)))
            kind = helper.np_dtype_to_tensor_dtype(blank.dtype)
            self._nodes.append(helper.make_node("Cast", [picked], [name], to=kind))

    def expose(self, name: str, width: int) -> None:
        """Declare an input of the new graph."""
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]))

    def collect(self, name: str, parts: Sequence[str], width: int) -> None:
        """Declare an output of the new graph, made of `parts` laid end to end."""
        row = self._constant(np.array([1, -1]))
        self._nodes.append(helper.make_node("Reshape", [self._joined(parts), row], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]))

    def model(self) -> onnx.ModelProto:
        graphs = [model.graph for model in self._models]
        weights = [tensor for graph in graphs for tensor in graph.initializer]
        nodes = [*self._nodes, *(node for graph in graphs for node in graph.node)]
        opsets = {entry.domain: entry for model in self._models for entry in model.opset_import}
        return helper.make_model(
            helper.make_graph(_sorted(nodes), "policy", self._inputs, self._outputs, weights),
            ir_version=max(4, *(model.ir_version for model in self._models)),
            opset_imports=opsets.values(),
            functions=[function for model in self._models for function in model.functions],
        )

    def _joined(self, parts: Sequence[str]) -> str:
        floats = [self._node("Cast", part, to=TensorProto.FLOAT) for part in parts]
        flat = [self._node("Reshape", part, self._constant(np.array([-1]))) for part in floats]
        return flat[0] if len(flat) == 1 else self._node("Concat", *flat, axis=0)

    def _constant(self, values: Indices) -> str:
        return self._node("Constant", value=onnx.numpy_helper.from_array(values.astype(np.int64)))

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"atlas_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name


def _sorted(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Each after those that feed it, as the format demands."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    feeders = {
        index: [makers[name] for name in node.input if name in makers]
        for index, node in enumerate(nodes)
    }
    return [nodes[index] for index in TopologicalSorter(feeders).static_order()]


def _opset(model: onnx.ModelProto) -> int:
    return max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))


def _is_plain(
    policy: ExportedNetwork, observed: Mapping[str, Floats], action: str, memory: Mapping[str, str]
) -> bool:
    if len(observed) != 1 or memory not in ({}, {MEMORY: NEXT_MEMORY}):
        return False
    [blank] = observed.values()
    if policy.is_open and blank.ndim != 2:
        raise AtlasError(f"{policy.path}: does not state the width of its input")
    tensors = [blank] if policy.is_open else [blank, policy.results[action]]
    is_row = all(t.ndim == 2 and len(t) == 1 and t.dtype == np.float32 for t in tensors)
    return is_row and action == policy.outputs[0]


def _check_names(policy: ExportedNetwork, action: str, memory: Mapping[str, str]) -> None:
    for name in (action, *memory.values()):
        if name not in policy.outputs:
            raise AtlasError(f"{policy.path}: {unknown('output', name, policy.outputs)}")
    for name, output in memory.items():
        if name not in policy.inputs:
            raise AtlasError(f"{policy.path}: {unknown('input', name, policy.inputs)}")
        if policy.inputs[name].size != policy.results[output].size:
            raise AtlasError(f"{policy.path}: '{name}' and '{output}' differ in size")
    if not policy.inputs.keys() - {*memory, TIME_STEP}:
        raise AtlasError(f"{policy.path}: has no input left for the observation")
