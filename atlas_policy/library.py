"""Finding behaviors: those that ship with Atlas, and those in users' files."""

import re
from dataclasses import dataclass
from pathlib import Path

from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.files import locate, parse, read_yaml
from atlas_core.robot import Robot
from atlas_policy.policy import YAML_SUFFIXES, Policy

SHIPPED = Path(__file__).parent / "behaviors"
ON_REQUEST = SHIPPED / "on_request"  # these need a scene of their own, and load only by name
AT_REST = {"max_speed": 0.3, "max_tilt": 0.2}  # the entry of a played motion
TRACKER = {  # the record of a policy that follows the topic `reference`
    "description": "Stand, and follow the motions that are played",
    "tracks": True,
    "balances": False,
    "entry": AT_REST,
    "hand_over": 0.1,
}


@dataclass(frozen=True)
class LoadedBehavior:
    """A behavior's record together with its loaded policy."""

    behavior: Behavior
    policy: Policy


def shipped_records(robot: Robot | None = None) -> dict[str, Path]:
    """Return the record file of each behavior that ships with Atlas, by name.

    Those for another robot lie in a folder of its name. Where names clash, this robot's is taken,
    or else the built-in one's.
    """
    others = sorted(SHIPPED.glob("*/*.yaml"))
    own = [path for path in others if robot and path.parent.name == robot.file.name]
    return {path.stem: path for path in [*others, *sorted(SHIPPED.glob("*.yaml")), *own]}


def shipped_for(robot: Robot, *, hardware: bool = False) -> list[str]:
    """The names of the shipped behaviors that this robot gets unasked, blind gaits first.

    Those for other robots than the built-in one have met no real one, so `hardware` gets none.
    """
    records = [
        record
        for path, record in _made_for(robot).items()
        if path.parent == SHIPPED or not (hardware or _misfit(path, robot))
        if robot.file.range_sensors or not record.max_step
    ]
    records.sort(key=lambda record: (not record.balances, bool(record.max_step)))
    return [record.name for record in records]


def shipped_misfits(robot: Robot) -> list[str]:
    """Explain each shipped behavior that is for a robot of this name, but not for this variant."""
    paths = [path for path in _made_for(robot) if path.parent != SHIPPED]
    return [problem for path in paths if (problem := _misfit(path, robot))]


def read_record(source: str) -> Behavior | None:
    """Read a behavior's record. Returns None if `source` is a contract or an ONNX file."""
    path = _path_of(source)
    data = read_yaml(path) if path.suffix.lower() in YAML_SUFFIXES else None
    if data is None or data.keys() & {"graph", "joints", "observations"}:
        return None
    return parse(Behavior, data, path)


def load_behavior(source: str, robot: Robot, provider: str = "cpu") -> LoadedBehavior:
    """Load a behavior with its policy, and check both against the robot.

    `source` is a shipped behavior's name, a behavior record, a contract or an ONNX file.
    """
    path = _path_of(source, robot)
    if path != Path(source) and path.parent != SHIPPED and (problem := _misfit(path, robot)):
        raise AtlasError(problem)
    behavior = read_record(str(path))
    if behavior is None:
        policy = Policy(path, robot, provider)
        if policy.lifts:
            raise AtlasError(
                f"{path}: it observes 'lift_phase', so give its record, which has a 'way_out'"
            )
        return LoadedBehavior(_default_record(path, policy, robot), policy)

    if behavior.policy is None:
        raise AtlasError(f"{path}: policy: this key is required")
    if behavior.robot not in (None, robot.file.name):
        raise AtlasError(f"{path}: made for the robot '{behavior.robot}', not '{robot.file.name}'")
    policy = Policy(locate(behavior.policy, path), robot, provider)
    driven = dict.fromkeys(robot.groups_of(policy.joints), "policy")
    for group in behavior.sources:
        if group not in robot.groups:
            raise AtlasError(f"{path}: sources: {unknown('joint group', group, robot.groups)}")
        if group in behavior.policy_groups and group not in driven:
            raise AtlasError(f"{path}: sources: its policy drives no joint of '{group}'")
    if not behavior.policy_groups:
        behavior = behavior.model_copy(update={"sources": driven | behavior.sources})
    if (duration := policy.contract.duration) and behavior.balances:
        raise AtlasError(f"{path}: balances: it cannot, since its policy plays one motion")
    if duration and behavior.successor == behavior.name:
        raise AtlasError(f"{path}: successor: a motion cannot follow itself")
    if duration and behavior.duration is None:
        behavior = behavior.model_copy(update={"duration": duration})
    if policy.stream and (behavior.balances or behavior.is_shadowed):
        raise AtlasError(f"{path}: a tracker of `reference` takes no balances, way_out or phases")
    if behavior.max_step and not policy.sees:
        raise AtlasError(f"{path}: max_step: it goes with a policy that observes 'height_scan'")
    max_step = behavior.max_step or _max_step(policy)
    behavior = behavior.model_copy(update={"tracks": bool(policy.stream), "max_step": max_step})
    if behavior.balances and not robot.is_carried_by(behavior.policy_groups):
        raise AtlasError(f"{path}: balances: it cannot, since it does not drive the legs")
    if policy.lifts != bool(behavior.way_out):
        raise AtlasError(f"{path}: way_out: it goes with a policy that observes 'lift_phase'")
    for abort in behavior.way_out.aborts if behavior.way_out else ():
        with naming(path):
            robot.indices(abort.above | abort.below)
    return LoadedBehavior(behavior, policy)


def _made_for(robot: Robot) -> dict[Path, Behavior]:
    paths, configuration = shipped_records(robot).values(), robot.file.configuration
    records = {path: parse(Behavior, read_yaml(path), path) for path in paths}
    return {
        path: record
        for path, record in records.items()
        if record.robot == robot.file.name
        and path.parent != ON_REQUEST
        and configuration in (record.entry.configurations or [configuration])
    }


def _misfit(path: Path, robot: Robot) -> str | None:
    try:
        load_behavior(str(path), robot)
    except AtlasError as error:
        return f"the shipped '{path.stem}' does not fit {robot.path}, so train your own: {error}"
    return None


def _path_of(source: str, robot: Robot | None = None) -> Path:
    shipped = shipped_records(robot)
    path = shipped.get(source, Path(source))
    if not path.suffix and not path.exists():
        raise AtlasError(unknown("behavior", source, shipped))
    return path


def _max_step(policy: Policy) -> float | None:
    return policy.contract.scan.max_step if policy.sees else None


def _default_record(path: Path, policy: Policy, robot: Robot) -> Behavior:
    """The record of a bare policy. If it drives the legs and has no end, it is taken to balance."""
    name = "_".join(re.findall("[a-z0-9]+", path.stem.lower()[:50]))
    groups, duration = robot.groups_of(policy.joints), policy.contract.duration
    record = {
        "version": 1,
        "name": name if name[:1].isalpha() else f"policy_{name}".rstrip("_"),
        "description": f"The policy in {path.name}",
        "policy": path,
        "sources": dict.fromkeys(groups, "policy"),
        "balances": robot.is_carried_by(groups) and duration is None,
        "max_step": _max_step(policy),
        "duration": duration,
        "entry": AT_REST | {"from_home": policy.blend is None} if duration else {},
    }
    return parse(Behavior, record | (TRACKER if policy.stream else {}), path)
