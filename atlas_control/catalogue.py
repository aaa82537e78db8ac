"""The behaviors that a controller offers: its own, and those of the policies."""

from collections.abc import Sequence

from atlas_core.behavior import Behavior, Entry, Envelope
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.topics import FEET, HANDS, TORSO
from atlas_core.msgs.types import MODES, Mode
from atlas_core.robot import Robot

HOLD = Behavior(
    version=1,
    name=Mode.HOLD.value,
    description="Move slowly to the home pose and hold it; the robot must be supported",
    entry=Entry(max_tilt=0.7),
)
PARK = Behavior(version=1, name=Mode.PARK.value, description="Get low, then go passive")
JOINT_SPACE = Behavior(version=1, name=Mode.JOINT_SPACE.value, description="Follow joint targets")
SET_DOWN = Behavior(version=1, name=Mode.SET_DOWN.value, description="Put the load down")


def catalogue(
    loaded: Sequence[Behavior], standby: Behavior | None, robot: Robot | None = None
) -> dict[str, Behavior]:
    """Return every behavior that can be started, by name: the built-in modes and those loaded."""
    behaviors = {HOLD.name: HOLD}
    balancers = [behavior for behavior in (standby, *loaded) if behavior and behavior.balances]
    if balancers:
        changes = {"name": Mode.BALANCE.value, "description": "Stand still", "duration": None}
        changes |= {"successor": None, "on_stop": "balance", "on_fault": "balance"}
        sources = {"sources": dict.fromkeys(balancers[0].policy_groups, "policy")}
        behaviors[Mode.BALANCE.value] = balancers[0].model_copy(update=changes | sources)
    if robot and (groups := _whole_body_groups(robot)):
        behaviors[Mode.WHOLE_BODY.value] = Behavior(
            version=1,
            name=Mode.WHOLE_BODY.value,
            description=f"Follow targets for {', '.join(robot.target_frames)}",
            sources=dict.fromkeys(groups, "whole_body"),
            entry=Entry(max_speed=0.25),
            envelope=Envelope(max_tilt=1.5, min_height=0.25),
        )
    if robot and not robot.file.floating:
        behaviors[JOINT_SPACE.name] = JOINT_SPACE
    for behavior in loaded:
        if behavior.name in MODES:
            raise AtlasError(f"a behavior cannot be named '{behavior.name}', which is a mode")
        if behavior.name in behaviors:
            raise AtlasError(f"two behaviors are named '{behavior.name}'; rename one")
        if robot and behavior.whole_body_groups:
            _check_mixed(behavior, robot)
        behaviors[behavior.name] = behavior
    if any(behavior.way_out for behavior in loaded):
        behaviors[SET_DOWN.name] = SET_DOWN
    behaviors[PARK.name] = PARK
    for behavior in loaded:
        if behavior.successor is not None and behavior.successor not in behaviors:
            raise AtlasError(
                f"{behavior.name}: {unknown('successor', behavior.successor, behaviors)}"
            )
    return behaviors


def mixed_mode(walker: Behavior, robot: Robot) -> Behavior | None:
    """Return a behavior with `walker` on the legs and whole-body control above, if it can be so."""
    upper = _upper_groups(robot)
    if not upper or walker.whole_body_groups or set(upper) & set(walker.policy_groups):
        return None
    changes = {
        "name": f"{walker.name}_and_reach",
        "description": f"As {walker.name}, with hands and torso following their targets",
        "sources": walker.sources | dict.fromkeys(upper, "whole_body"),
    }
    return walker.model_copy(update=changes)


def _whole_body_groups(robot: Robot) -> tuple[str, ...]:
    """The groups that move the target frames; none if the robot file lacks a needed frame."""
    needed = (*HANDS, *FEET, TORSO) if robot.file.floating else HANDS
    if not robot.target_frames.keys() >= set(needed):
        return ()
    frames = robot.target_frames.values()
    return robot.groups_of(joint for frame in frames for joint in robot.urdf.joints_above(frame))


def _upper_groups(robot: Robot) -> list[str]:
    legs = robot.groups_of(robot.leg_joints)
    return [group for group in _whole_body_groups(robot) if group not in legs]


def _check_mixed(behavior: Behavior, robot: Robot) -> None:
    if not (upper := _upper_groups(robot)):
        raise AtlasError(f"{behavior.name}: whole_body needs 'targets' in the robot file")
    if set(behavior.whole_body_groups) != set(upper):
        raise AtlasError(f"{behavior.name}: sources: whole_body takes exactly {', '.join(upper)}")
