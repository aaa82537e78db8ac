"""Runs programmes through the whole stack, in lockstep or on a driver, and logs them."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from atlas_bringup.hoisted import hanging_plant
from atlas_bringup.lockstep import Lockstep
from atlas_bringup.options import Options
from atlas_bringup.stack import Stack
from atlas_captain.client import Client
from atlas_core import topics
from atlas_core.bus import unread
from atlas_core.errors import AtlasError
from atlas_core.messages import Mode, Status
from atlas_core.robot import Robot
from atlas_data.flight_log.format import Run, drives_of
from atlas_data.flight_log.writer import LogWriter
from atlas_data.tap import Tap
from atlas_sim.node import SimNode

BATCH_TIME = 0.1  # s between writes of a simulated run's log
READY_TIME = 60.0  # s that a real stack has to come up


class Hanging(Lockstep):
    """The base is fixed in the air, and the plant may differ from what the controller believes."""

    def __init__(self, stack: Stack, plant: Robot, seed: int) -> None:
        self.plant = hanging_plant(plant, seed)
        super().__init__(stack)

    def restart(self, name: str) -> None:
        if name == "sim":
            self._steps[name] = SimNode(self.plant, self.bus, name).step
        else:
            super().restart(name)


def play_all(
    behaviors: Mapping[str, str], play: Callable[[str], Status], progress: Callable[[str], None]
) -> None:
    """`behaviors` names each one's joint. `play` starts one, and returns how it ended."""
    for number, (behavior, joint) in enumerate(behaviors.items(), 1):
        progress(f"{joint} ({number} of {len(behaviors)})")
        for name in (Mode.HOLD.value, behavior):
            if (outcome := play(name)).values["state"] != "succeeded":
                raise AtlasError(f"stopped at {joint}: {name} {outcome.message}")


class SimulatedSession:
    def __init__(self, options: Options, plant: Robot) -> None:
        stack = Stack(options)
        self._run = run = Hanging(stack, plant, options.seed)
        run.plant.check_damping(list(plant.joints), stack.robot.kd, stack.robot.path)
        self._tap = Tap(lambda: run.time)
        run.bus.filters |= self._tap.listeners
        described = Run(
            robot=stack.robot.file.name,
            directory=os.getcwd(),
            options=asdict(options),
            drives=drives_of(stack.robot),
        )
        self._log = LogWriter(Path(options.logs), described)

    def play(self, behavior: str) -> Status:
        run = self._run
        run.start(behavior)
        while True:
            run.run(BATCH_TIME)
            self._log.write(run.time, self._tap.take())
            if self._log.problem:
                raise AtlasError(self._log.problem)
            if (outcome := run.bus.latest[topics.BEHAVIOR_STATUS.name]).values[
                "state"
            ] != "running":
                return outcome

    def close(self) -> None:
        self._log.close()


def simulate(
    options: Options, plant: Robot, behaviors: Mapping[str, str], progress: Callable[[str], None]
) -> None:
    with closing(SimulatedSession(options, plant)) as session:
        play_all(behaviors, session.play, progress)


def await_ready(client: Client, tend: Callable[[], None]) -> None:
    """Until the controller hears the robot and the policy node, and the recorder is recording."""
    deadline, waiting = time.monotonic() + READY_TIME, "no node answers"
    reports = client.bus.reader(topics.DIAGNOSTICS)
    nodes: dict[str, Status] = {}
    while waiting:
        tend()
        if time.monotonic() > deadline:
            raise AtlasError(f"the stack did not come up: {waiting}")
        time.sleep(0.05)
        for _, statuses in unread(reports):
            nodes |= {s.name: s for s in statuses if s.stack == client.bus.namespace}
        silent = [name for name in ("controller", "recorder") if name not in nodes]
        waiting = (
            f"the {silent[0]} is silent"
            if silent
            else nodes["controller"].values.get("waiting", "")
        )
    client.behavior_status()  # so that an older outcome is not taken for ours
