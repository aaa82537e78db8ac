"""Everything that a stack's options name, loaded and checked, and the nodes made from it."""

import json
import os
from typing import TYPE_CHECKING

from atlas_control.catalogue import catalogue, mixed_mode
from atlas_control.sensor_monitor import STATE_TIMEOUT
from atlas_core.errors import AtlasError
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.topics import BEHAVIOR_RECORDS, POLICY, ROBOT_FILE, STACK_FILES, STANDBY
from atlas_core.msgs.types import Status
from atlas_core.robot import Robot
from atlas_policy.library import LoadedBehavior, load_behavior, shipped_for
from atlas_policy.node import PolicyNode
from atlas_stack.options import NO_STANDBY, Options
from atlas_stack.sweep import with_sweep

if TYPE_CHECKING:
    from atlas_control.node import ControllerNode


class Stack:
    """The robot and its loaded behaviors, from which controller and policy nodes are made."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.robot = robot = Robot(options.robot_source)
        given = [load_behavior(source, robot, options.provider) for source in options.policy]
        self.given = [each.behavior for each in given]
        replaced = {behavior.name for behavior in self.given}
        self._shipped = shipped_for(robot, hardware=bool(options.driver))
        shipped = [name for name in self._shipped if name not in replaced]
        self.loaded = {
            POLICY: [*given, *(load_behavior(name, robot, options.provider) for name in shipped)],
            STANDBY: self._load_standby(),
        }
        # In lockstep a map is costly, so a shipped gait that sees is no reason to make one.
        self.sees = any(each.policy.sees for each in (*given, *self.loaded[STANDBY]))
        if self.loaded[STANDBY]:
            named = zip((*options.policy, *shipped), self.loaded[POLICY], strict=True)
            self.loaded[STANDBY] += [
                load_behavior(source, robot)
                for source, each in named
                if (each.behavior.is_shadowed or each.behavior.climbs)
                and robot.is_carried_by(each.behavior.policy_groups)
            ]
        self.mixed = self._add_mixed_mode()
        self.sources = [source for source, loaded in self.loaded.items() if loaded]
        standby = next((each.behavior for each in self.loaded[STANDBY]), None)
        self.behaviors = catalogue(list(map(with_sweep, self.loaded[POLICY])), standby, robot)

    def controller_node(
        self, bus: Bus, identity: str, state_timeout: float = STATE_TIMEOUT
    ) -> "ControllerNode":
        from atlas_control.node import ControllerNode  # a policy node has no use for its kernels

        records = {name: behavior.model_dump_json() for name, behavior in self.behaviors.items()}
        bus.publisher(BEHAVIOR_RECORDS)(Status("records", values=records))
        bus.publisher(ROBOT_FILE)(str(self.robot.path.absolute()))
        bus.publisher(STACK_FILES)(json.dumps(self._files()))
        return ControllerNode(
            self.robot, self.behaviors, self.sources, bus, identity, state_timeout
        )

    def policy_node(self, source: str, bus: Bus) -> PolicyNode:
        return PolicyNode(source, self.loaded[source], self.robot, bus)

    def _files(self) -> dict[str, object]:
        """The options from which a rehearsal loads the same robot and policies, in any folder."""

        def located(source: str) -> str:
            return os.path.abspath(source) if os.path.isfile(source) else source

        options = self.options
        return {
            "configuration": options.configuration,
            "robot": located(options.robot),
            "policy": list(map(located, options.policy)),
            "standby": located(options.standby),
        }

    def _add_mixed_mode(self) -> str | None:
        """Add the mixed mode, and return its name."""
        loaded = self.loaded[POLICY]
        walkers = (each for each in loaded if each.behavior.balances)
        walker = next((each for each in walkers if not each.behavior.climbs), None)
        if walker is None or (mixed := mixed_mode(walker.behavior, self.robot)) is None:
            return None
        if all(each.behavior.name != mixed.name for each in loaded):
            loaded.append(LoadedBehavior(mixed, walker.policy))
        return mixed.name

    def _load_standby(self) -> list[LoadedBehavior]:
        """The standby runs on the CPU, so that it outlives a GPU's failure."""
        source = self.options.standby
        if source == NO_STANDBY:
            return []
        if not source:
            shipped = [load_behavior(name, self.robot) for name in self._shipped]
            return [each for each in shipped if each.behavior.balances][:1]
        standby = load_behavior(source, self.robot)
        if not standby.behavior.balances:
            raise AtlasError(f"{source}: a standby must balance, and this behavior does not")
        return [standby]
