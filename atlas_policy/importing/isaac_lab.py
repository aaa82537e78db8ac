"""Isaac Lab's IO_descriptors.yaml."""

import math
import xml.etree.ElementTree as ET
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveFloat

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import parse, read_yaml
from atlas_core.robot import Robot
from atlas_policy.contract import HeightScan
from atlas_policy.importing.draft import (
    USUAL_ANCHOR,
    Bounds,
    ContractDraft,
    ForeignRecord,
    bounded,
    per_joint,
)
from atlas_policy.importing.torchscript import is_torchscript

TARGETS = {"joint_position_action": "position", "joint_velocity_action": "velocity"}
SCAN_OFFSET, SCAN_CLIP = 0.5, (-1.0, 1.0)  # m, in its locomotion tasks


class IsaacLabAction(ForeignRecord):
    """One action term, which drives some joints."""

    name: str
    joint_names: list[str] = []
    scale: float | list[float] | list[list[float]] = 1.0  # the last has a row for each simulation
    offset: float | list[float] = 0.0
    clip: list[Bounds] | None = None


class Overloads(ForeignRecord):
    """The clip, scale and history that a task sets on an observation term."""

    clip: Bounds | None = None
    scale: float | list[float] | None = None
    history_length: NonNegativeInt | None = None
    flatten_history_dim: bool = True


class Extras(ForeignRecord):
    """An observation term's further settings, of which only the modifiers matter."""

    modifiers: Any = None


class IsaacLabTerm(ForeignRecord):
    """One observation term."""

    name: str
    shape: list[int] = []
    joint_names: list[str] | None = None
    joint_pos_offsets: list[float] | None = None
    joint_vel_offsets: list[float] = []
    overloads: Overloads = Overloads()
    extras: Extras = Extras()


class IsaacLabGroups(ForeignRecord):
    """The observation groups, of which only the policy's is read."""

    policy: list[IsaacLabTerm] = Field(min_length=1)


class Articulation(ForeignRecord):
    """A robot's joints, with their default angles and gains."""

    joint_names: list[str]
    default_joint_pos: list[float]
    default_joint_stiffness: list[float]
    default_joint_damping: list[float]

    def by_joint(self, key: str, names: list[str]) -> list[float]:
        values = per_joint(getattr(self, key), self.joint_names, key)
        for name in names:
            if name not in self.joint_names:
                raise AtlasError(f"articulations: {unknown('joint', name, self.joint_names)}")
        return [values[self.joint_names.index(name)] for name in names]


class IsaacLabScene(ForeignRecord):
    """The time steps of the policy and of the physics."""

    dt: PositiveFloat  # s, of a step of the policy
    physics_dt: PositiveFloat | None = None
    decimation: int | None = None


class IoDescriptors(ForeignRecord):
    """The whole of IO_descriptors.yaml."""

    actions: list[IsaacLabAction] = Field(min_length=1)
    observations: IsaacLabGroups
    articulations: dict[str, Articulation] = Field(min_length=1)
    scene: IsaacLabScene


def read(draft: ContractDraft) -> None:
    """Fill in the draft from its IO_descriptors.yaml."""
    assert draft.description is not None
    file = parse(IoDescriptors, read_yaml(draft.description), draft.description)
    body = file.articulations.get("robot") or next(iter(file.articulations.values()))
    scene = file.scene
    steps = (scene.physics_dt or 0) * (scene.decimation or 0)
    if steps and abs(steps - scene.dt) > 1e-6 and "rate" not in draft.given:
        raise AtlasError("scene: dt is not physics_dt times decimation; give --rate")
    draft.contract["rate"] = 1 / scene.dt
    draft.assume_imu(point=centre_of_base(draft.robot))
    for action in file.actions:
        _act(draft, action, body)
    for term in file.observations.policy:
        _observe(draft, term, body)
    if _lacks_height_scan(draft, file.observations.policy):
        least = min(
            (t.overloads for t in file.observations.policy), key=lambda o: o.history_length or 1
        )
        scan = least.model_copy(update={"clip": SCAN_CLIP, "scale": None})
        _observe(draft, IsaacLabTerm(name="height_scan", overloads=scan), body)
        draft.assume(
            "", "the inputs that the file leaves out are a height scan, last and within ±1"
        )
    draft.set_command_ranges(None)


def centre_of_base(robot: Robot) -> list[float]:
    """Return the base link's centre of mass, which Isaac Lab's linear velocity refers to."""
    links = ET.fromstring(robot.urdf.text).findall("link")
    base = next(link for link in links if link.get("name") == robot.urdf.base)
    origin = base.find("inertial/origin")
    return [float(x) for x in ("0 0 0" if origin is None else origin.get("xyz", "0 0 0")).split()]


def _lacks_height_scan(draft: ContractDraft, terms: list[IsaacLabTerm]) -> bool:
    """Isaac Lab has no descriptor for that term, so only the graph's width shows it."""
    if "observations" in draft.given or is_torchscript(draft.graph):
        return False
    histories = [term.overloads.history_length or 1 for term in terms]
    described = sum(math.prod(t.shape) * n for t, n in zip(terms, histories, strict=True))
    grid = parse(HeightScan, draft.given.get("height_scan") or {}, "height_scan")
    return draft.network.width - described == math.prod(grid.shape) * min(histories)


def _act(draft: ContractDraft, action: IsaacLabAction, body: Articulation) -> None:
    if action.name not in TARGETS:
        raise AtlasError(unknown("kind of action", action.name, TARGETS))
    if not (names := action.joint_names):
        raise AtlasError(f"the action '{action.name}' has no joint_names")
    scale = action.scale
    if isinstance(scale, list) and scale and isinstance(scale[0], list):
        scale = scale[0]
    draft.add_action(
        names,
        TARGETS[action.name],
        action.offset,
        dict(zip(names, body.by_joint("default_joint_pos", names), strict=True)),
        scale=scale,
        kp=body.by_joint("default_joint_stiffness", names),
        kd=body.by_joint("default_joint_damping", names),
        limits=action.clip and [bounded(bounds) for bounds in action.clip],
    )


def _observe(draft: ContractDraft, term: IsaacLabTerm, body: Articulation) -> None:
    name, overloads, joints = term.name, term.overloads, term.joint_names or body.joint_names
    if (term.extras.modifiers or any(term.joint_vel_offsets)) and "observations" not in draft.given:
        raise AtlasError(
            f"'{name}' has modifiers or velocity offsets, which are not reproduced; "
            "give `observations` in --contract"
        )
    if name == "generated_commands" and name not in draft.request.terms and term.shape == [3]:
        name = "velocity_commands"
        draft.assume("observations", "'generated_commands' is a velocity (--term)")
    if is_scan := draft.request.terms.get(name, name) == "height_scan":
        draft.assume_height_scan(USUAL_ANCHOR if USUAL_ANCHOR in draft.robot.urdf.links else None)
        draft.assume("observations", f"{SCAN_OFFSET:g} m is taken off its height scan")
    angles = term.joint_pos_offsets or body.by_joint("default_joint_pos", joints)
    draft.add_joint_observation(
        dict(zip(joints, per_joint(angles, joints, "joint_pos_offsets"), strict=True)),
        name,
        offset=SCAN_OFFSET if is_scan else None,
        clip=bounded(overloads.clip),
        scale=overloads.scale,
        history=overloads.history_length or 1,
        frame=None if overloads.flatten_history_dim else "history",
    )
