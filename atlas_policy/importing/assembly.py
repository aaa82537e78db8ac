"""A contract file and the graphs that it names, as one ONNX model with the contract inside."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
from pydantic import Field, PositiveFloat

from atlas_core.errors import AtlasError, naming
from atlas_core.files import Record, locate, parse, read_yaml
from atlas_core.robot import Robot
from atlas_policy.contract import METADATA_KEY, Contract, Observation
from atlas_policy.importing.motions import read_reference
from atlas_policy.importing.network import Network
from atlas_policy.importing.wiring import Encoder, wired
from atlas_policy.observer import Observer
from atlas_policy.reference import REFERENCE_KEY, Reference

ENCODED = "encoded"  # stands in the policy's observations for the encoder's output


class EncoderPart(Record):
    graph: Path
    observations: list[Observation] = Field(min_length=1)


class Parts(Record):
    """The keys of a contract file that say how the model is put together."""

    graph: Path | None = None
    output: str | None = None  # the action, if it is neither named so nor first
    memory: dict[str, str] | None = None  # for each recurrent input, the output that it gets back
    encoder: EncoderPart | None = None
    motion: Path | None = None
    motion_rate: PositiveFloat | None = None  # Hz, if the motion's file does not say


def split(data: Mapping[str, Any], source: object) -> tuple[Parts, dict[str, Any]]:
    """A contract file's parts, and the rest."""
    own = {key: value for key, value in data.items() if key in Parts.model_fields}
    return parse(Parts, own, source), {key: data[key] for key in data if key not in own}


def assembled_file(path: Path, robot: Robot) -> bytes:
    parts, rest = split(read_yaml(path), path)
    contract = parse(Contract, rest, path)
    if parts.graph is None:
        raise AtlasError(f"{path}: graph: this key is required, and names the ONNX file")
    network = Network(locate(parts.graph, path))
    encoder = Network(locate(parts.encoder.graph, path)) if parts.encoder else None
    with naming(path):
        reference = None
        if parts.motion:
            motion = locate(parts.motion, path)
            reference = read_reference(motion, parts.motion_rate, contract, robot, robot.joints)
        return assembled(contract, parts, network, encoder, reference, robot).SerializeToString()


def assembled(
    contract: Contract,
    parts: Parts,
    network: Network,
    encoder_network: Network | None,
    reference: Reference | None,
    robot: Robot,
) -> onnx.ModelProto:
    encoder = None
    if parts.encoder and encoder_network:
        contract, encoder = _with_encoder(contract, parts.encoder, encoder_network, robot)
    memory = network.likely_memory() if parts.memory is None else parts.memory
    model = wired(network, parts.output or network.action, memory, encoder)
    metadata = {key: text for key, text in network.metadata.items() if key.startswith("atlas_")}
    if reference:
        metadata[REFERENCE_KEY] = reference.as_text()
        duration = contract.duration or (len(reference.orientation) - 1) / contract.rate
        contract = contract.model_copy(update={"duration": duration})
    metadata[METADATA_KEY] = contract.model_dump_json(exclude_defaults=True)
    onnx.helper.set_model_props(model, metadata)
    return model


def _with_encoder(
    contract: Contract, part: EncoderPart, network: Network, robot: Robot
) -> tuple[Contract, Encoder]:
    """The contract of the joined graph, whose input is the encoder's and then the policy's own."""

    def width(observations: list[Observation]) -> int:
        if not observations:
            return 0
        alone = parse(Contract, vars(contract) | {"observations": observations}, "encoder")
        return Observer(alone, robot, robot.joints).width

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
    return contract.model_copy(update={"observations": joined}), Encoder(network, width(before))
