"""Loads the robot and the policies that a logged run had, with one of them replaced."""

from dataclasses import replace
from pathlib import Path

from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.msgs.topics import STANDBY
from atlas_core.robot import Robot
from atlas_data.flight_log.format import RunInfo
from atlas_policy.library import LoadedBehavior, load_behavior, shipped_records
from atlas_stack.options import NO_STANDBY, Options
from atlas_stack.stack import Stack


def load_logged_behaviors(
    run: RunInfo, source: str, robot: str = "", policy: str = "", behavior: str = ""
) -> tuple[list[LoadedBehavior], Robot]:
    """Loads the behaviors that one node of a logged run had, and its robot.

    `policy` stands in for `behavior`: by default for the one of the same name, or else for the
    first.
    """
    logged = Options.from_values(run.options)
    standby = source == STANDBY
    named = [logged.standby] if standby else logged.policy
    files = [_located(name, run) for name in named]
    if policy:  # the file that it stands in for need not exist any more
        files = [file for file in files if _exists(file)]
    # The standby runs some of the policy node's too. Those that have gone, it may never have run.
    shadowed = [file for name in logged.policy if _exists(file := _located(name, run))]
    options = Options(
        configuration=logged.configuration,
        robot=robot or _located(logged.robot, run),
        policy=tuple(shadowed if standby else files),
        standby=files[0] if standby and files else NO_STANDBY,
    )
    with naming("cannot load what the log ran (see --robot, --policy)"):
        stack = Stack(options)
    behaviors = stack.loaded[source]
    if not policy:
        return behaviors, stack.robot

    new = load_behavior(policy, stack.robot)
    by_name = {loaded.behavior.name: loaded for loaded in behaviors}
    if len(files) < len(named) or not behaviors:
        record = new.behavior.model_copy(update={"name": behavior or new.behavior.name})
        by_name.pop(record.name, None)
        return [replace(new, behavior=record), *by_name.values()], stack.robot
    name = behavior or (new.behavior.name if new.behavior.name in by_name else next(iter(by_name)))
    if name not in by_name:
        raise AtlasError(unknown("behavior", name, by_name))
    by_name[name] = replace(by_name[name], policy=new.policy)
    return list(by_name.values()), stack.robot


def _is_built_in(name: str) -> bool:
    return name in ("", NO_STANDBY, *CONFIGURATIONS, *shipped_records())


def _exists(file: str) -> bool:
    return _is_built_in(file) or Path(file).exists()


def _located(name: str, run: RunInfo) -> str:
    return name if _is_built_in(name) else str(Path(run.directory, name))
