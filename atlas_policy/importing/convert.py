"""`atlas import`: finds an export's files, and makes a checked ONNX model with its contract."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import onnx

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import MAX_YAML_BYTES, locate, merged, parse, read_yaml, text_stream
from atlas_core.robot import Robot
from atlas_policy.contract import METADATA_KEY, OF_REFERENCE, Contract
from atlas_policy.graph import MEMORY
from atlas_policy.importing import (
    holosoma,
    isaac_lab,
    legged_gym,
    mjlab,
    playground,
    rl_sar,
    torchscript,
    twist2,
    unitree,
)
from atlas_policy.importing.assembly import ModelParts, assemble, split
from atlas_policy.importing.draft import ContractDraft, ForeignRecord, ImportRequest
from atlas_policy.importing.motions import read_reference
from atlas_policy.importing.network import ExportedNetwork
from atlas_policy.importing.plausibility import implausible_joints, misplaced_gravity
from atlas_policy.observations import ObservationBuilder
from atlas_policy.policy import Policy, contract_in
from atlas_policy.reference import REFERENCE_KEY, ReferenceFrames

MAX_DEPTH = 3  # folders below the source, such as velocity/v0/exported

# Turns a TorchScript file that takes so many values into ONNX. It needs torch, so it is passed in.
ScriptConverter = Callable[[Path, int], onnx.ModelProto]


@dataclass(frozen=True)
class ExportFormat:
    """How one framework's export is recognised and read."""

    read: Callable[[ContractDraft], None]
    describes: Callable[[Mapping[str, str]], bool] = lambda _: False  # by a graph's metadata
    file_name: str | None = None  # a pattern for the description, if that is a file of its own
    key: str = ""  # a pattern for the keys by which such a file is told from others
    built: Callable[[ExportedNetwork], bool] = lambda _: False  # by the graph itself

    def is_description(self, path: Path) -> bool:
        """Whether a file has one of its keys. It may be damaged or too large, and is not parsed."""
        if not (path.is_file() and os.access(path, os.R_OK)):
            return False
        with path.open("rb") as file:
            text = text_stream(file.read(MAX_YAML_BYTES)).read()
        return bool(re.search(rf"(?m)^ *({self.key}) *:", text))


def _read_own(draft: ContractDraft) -> None:
    draft.contract = contract_in(draft.network.metadata, draft.network.path).model_dump()


# What is inside a graph surely belongs to it, so those formats are tried first.
FORMATS = {
    "atlas": ExportFormat(_read_own, lambda metadata: METADATA_KEY in metadata),
    "holosoma": ExportFormat(holosoma.read, holosoma.describes),
    "mjlab": ExportFormat(mjlab.read, mjlab.describes),
    "beyondmimic": ExportFormat(mjlab.read),
    "twist2": ExportFormat(twist2.read, built=twist2.built),
    "unitree": ExportFormat(unitree.read, file_name="deploy.yaml"),
    "isaaclab": ExportFormat(isaac_lab.read, file_name="IO_descriptors.yaml"),
    "legged_gym": ExportFormat(legged_gym.read, file_name="*.y*ml", key="policy_path|kps"),
    "rl_sar": ExportFormat(rl_sar.read, file_name="config.yaml", key="model_name|rl_kp"),
    "playground": ExportFormat(playground.read),
}


class ContractOverrides(ForeignRecord):
    """The keys of --contract that are looked into before the whole is checked."""

    joints: list[dict[str, Any]] | dict[str, dict[str, Any]] = {}  # all rows, or some by pattern
    observations: list[dict[str, Any]] = []


@dataclass(frozen=True)
class ImportResult:
    """The converted model, and what the user should be told about it."""

    model: onnx.ModelProto
    policy: Policy
    format: str
    files: list[Path]  # that it was made from
    assumptions: list[str]
    warnings: list[str]


def convert(
    request: ImportRequest, robot: Robot, output: Path, from_script: ScriptConverter | None = None
) -> ImportResult:
    """Convert an export in memory. `output` is given so that it is not taken for the source."""
    parts, given = split(read_yaml(request.contract) if request.contract else {}, request.contract)
    parse(ContractOverrides, given, request.contract)
    given |= {"rate": request.rate} if request.rate else {}
    given = {"base_point": None} | given | {"imu": request.imu} if request.imu else given
    if parts.graph and request.source.is_dir():
        graph = _named(parts.graph, request)
    else:
        graph = find_graph(request.source, output)
    draft = ContractDraft(request, robot, graph, given)
    if is_script := torchscript.is_torchscript(graph):
        torchscript.check_archive(graph, trusted=request.trust)
    metadata = {} if is_script else draft.network.metadata
    encoder = ExportedNetwork(_named(parts.encoder.graph, request)) if parts.encoder else None
    kind = _recognise(draft, metadata)
    try:
        if kind in FORMATS:
            FORMATS[kind].read(draft)
            draft.drop_lone_frames()
        contract = _completed(draft)
        reference = _reference(draft, parts, contract, metadata)
        if is_script:
            if from_script is None or encoder:
                raise AtlasError(
                    "TorchScript is converted by `atlas import`, and without an encoder"
                )
            width = ObservationBuilder(contract, robot, robot.joints).width
            draft.network = ExportedNetwork(graph, from_script(graph, width))
        _note_wiring(draft, parts, contract)
        contract = _with_provenance(contract, draft, kind)
        model = assemble(contract, parts, draft.network, encoder, reference, robot)
    except AtlasError as error:
        source = str(request.contract if kind == "contract" else draft.description or graph)
        raise AtlasError(
            error if source in str(error) or str(graph) in str(error) else f"{source}: {error}"
        ) from None

    policy = Policy(graph, robot, content=model.SerializeToString())
    doubts = implausible_joints(policy.contract, robot)
    doubts += misplaced_gravity(policy, None if encoder else draft.network.input_mean())
    if doubts and not request.force:
        raise AtlasError(
            f"{graph}: {'; '.join(doubts)}. Correct it with --contract, or give --force if it "
            "was trained so"
        )
    graphs = [graph, encoder.path] if encoder else [graph]
    files = [*graphs, *filter(None, [draft.description, draft.motion, request.contract])]
    return ImportResult(model, policy, kind, files, draft.assumptions, doubts)


def _named(name: Path, request: ImportRequest) -> Path:
    """A file that --contract names may lie with the source, or with the contract."""
    assert request.contract is not None
    with_source = (request.source if request.source.is_dir() else request.source.parent) / name
    return with_source if with_source.exists() else locate(name, request.contract)


def _recognise(draft: ContractDraft, metadata: Mapping[str, str]) -> str:
    request, graph = draft.request, draft.graph
    if request.format not in (None, *FORMATS):
        raise AtlasError(f"--from: {unknown('format', str(request.format), FORMATS)}")
    wanted = request.format
    if request.description:
        draft.description = request.description
        usual = "isaaclab" if "scene" in read_yaml(request.description) else "unitree"
        keyed = (
            n
            for n, kind in FORMATS.items()
            if kind.key and kind.is_description(request.description)
        )
        return wanted or next(keyed, usual)
    if not wanted and isinstance(draft.given.get("joints"), list) and "observations" in draft.given:
        return "contract"
    for name, kind in ({wanted: FORMATS[wanted]} if wanted else FORMATS).items():
        if kind.file_name:
            draft.description = find_description(graph, kind)
            if wanted and not draft.description:
                raise AtlasError(f"{graph}: no {kind.file_name} is near; give --description")
        is_built = not torchscript.is_torchscript(graph) and kind.built(draft.network)
        if wanted or draft.description or kind.describes(metadata) or is_built:
            return name
    raise AtlasError(
        f"{graph}: describes nothing, and no deploy.yaml, IO_descriptors.yaml or YAML file of "
        "unitree_rl_gym or rl_sar is near. Give --description FILE, --from playground, or "
        "`joints` and `observations` in --contract FILE"
    )


def _completed(draft: ContractDraft) -> Contract:
    """What was read, with the user's changes."""
    robot, given = draft.robot, dict(draft.given)
    changes = given.pop("joints") if isinstance(given.get("joints"), dict) else {}
    data = merged({"version": 1} | draft.contract, given)
    rows = data["joints"] = [dict(row) for row in data["joints"]]
    for row in rows if draft.request.robot_gains else ():
        [joint] = robot.indices([str(row.get("name"))])
        row |= {"kp": robot.kp[joint] * (row.get("target") != "velocity"), "kd": robot.kd[joint]}
    for pattern, change in changes.items():
        matching = robot.matching([pattern])
        for row in rows:
            row |= change if row["name"] in matching else {}
    if limp := [r.get("name") for r in rows if r.get("kp") == 0 and r.get("target") != "velocity"]:
        raise AtlasError(
            f"kp is 0 at {'every joint' if len(limp) == len(rows) else limp[0]}, as in exports "
            "whose actuators work out their own torque. Give the gains of its training under "
            "`joints` in --contract, or take the robot file's with --robot-gains"
        )
    if draft.request.robot_gains:
        draft.assume("", "it was trained with the gains of the robot file")
    contract = parse(Contract, data, "")
    robot.indices(contract.defaults)
    return contract


def _note_wiring(draft: ContractDraft, parts: ModelParts, contract: Contract) -> None:
    network = draft.network
    memory = network.likely_memory() if parts.memory is None else {}
    if memory and METADATA_KEY not in network.metadata and MEMORY not in memory:
        pairs = ", ".join(f"'{name}' gets '{output}' back" for name, output in memory.items())
        draft.assume("", f"it is recurrent, from zero: {pairs} (`memory` in --contract)")
    if contract.imu is None and contract.base_point is None:
        frame = draft.robot.file.imu.frame
        draft.assume("imu", f"it was trained with the robot file's IMU, '{frame}' (--imu)")


def _reference(
    draft: ContractDraft, parts: ModelParts, contract: Contract, metadata: Mapping[str, str]
) -> ReferenceFrames | None:
    request = draft.request
    chosen = request.motion or (parts.motion and _named(parts.motion, request))
    draft.motion = chosen or (None if draft.reference else draft.motion)
    if draft.motion:
        rate = request.motion_rate or parts.motion_rate
        columns = draft.motion_columns or draft.robot.joints
        return read_reference(draft.motion, rate, contract, draft.robot, columns)
    has_own = draft.reference or REFERENCE_KEY in metadata or contract.reference_stream
    if not has_own and any(row.term.startswith(OF_REFERENCE) for row in contract.observations):
        raise AtlasError("it follows a reference motion, which it does not hold: give --motion")
    return draft.reference


def _with_provenance(contract: Contract, draft: ContractDraft, kind: str) -> Contract:
    provenance = {"imported_from": f"{draft.network.path.name} ({kind})"}
    if draft.assumptions:
        provenance["assumed"] = "; ".join(draft.assumptions)
    return contract.model_copy(update={"provenance": provenance | contract.provenance})


def find_graph(source: Path, output: Path) -> Path:
    """Return the one ONNX or else TorchScript file in or below `source`, other than `output`."""
    if not source.is_dir():
        return source
    is_ours = output.is_file() and METADATA_KEY.encode() in output.read_bytes()
    earlier_import = output.resolve() if is_ours else None
    for suffixes, depth in product([(".onnx",), torchscript.SUFFIXES], range(MAX_DEPTH + 1)):
        found = [
            path for path in _graphs(source, depth, suffixes) if path.resolve() != earlier_import
        ]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(str(path.relative_to(source)) for path in found[:10])
            kind = "ONNX" if ".onnx" in suffixes else "TorchScript"
            raise AtlasError(
                f"{source}: holds several {kind} files ({names}); give one as the source, or "
                "name them as `graph` and `encoder` in --contract"
            )
    raise AtlasError(f"{source}: holds no ONNX file, and no TorchScript")


def find_description(graph: Path, kind: ExportFormat) -> Path | None:
    """Find a format's file beside the graph, or in a nearby folder without a graph of its own."""
    folder, name = Path(os.path.abspath(graph)).parent, str(kind.file_name)

    def is_unclaimed(place: Path) -> bool:
        graphs = [*_graphs(place, 0), *_graphs(place, 1)]
        return place == folder or all(other.parent == folder for other in graphs)

    above = folder.parent
    places = folder.glob(name), folder.glob(f"*/{name}"), above.glob(name), above.glob(f"*/{name}")
    for paths in places[: 1 if kind.key else None]:  # so common a name counts only beside it
        found = [path for path in sorted(paths) if is_unclaimed(path.parent)]
        found = [path for path in found if not kind.key or kind.is_description(path)]
        if len(found) == 1:
            return found[0]
        if found:
            raise AtlasError(f"both {found[0]} and {found[1]} may describe it: give --description")
    return None


def _graphs(folder: Path, depth: int, suffixes: tuple[str, ...] = (".onnx",)) -> list[Path]:
    paths = folder.glob("*/" * depth + "[!.]*")
    return sorted(path for path in paths if path.suffix.lower() in suffixes)
