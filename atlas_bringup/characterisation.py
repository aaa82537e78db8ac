"""Runs programmes through the whole stack, in lockstep or on a driver, and logs them."""

import os
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from atlas_bringup.exclusive import check_vacant
from atlas_bringup.runner import Runner
from atlas_bringup.scripting import connect
from atlas_captain.client import Client
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.types import Mode, Status
from atlas_core.robot import Robot
from atlas_data.flight_log.format import RunInfo, drives_of
from atlas_data.flight_log.tap import Tap
from atlas_data.flight_log.writer import LogWriter
from atlas_sim.node import SimNode
from atlas_stack.hoisted import hanging_plant
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack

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


def play_in_simulation(
    options: Options, plant: Robot, behaviors: Mapping[str, str], progress: Callable[[str], None]
) -> None:
    """`behaviors` names each one's joint."""

    def play(behavior: str) -> Status:
        run.start(behavior)
        while True:
            run.run(BATCH_TIME)
            log.write(run.time, tap.take())
            if log.problem:
                raise AtlasError(log.problem)
            outcome = run.bus.latest[topics.BEHAVIOR_STATUS.name]
            if outcome.values["state"] != "running":
                return outcome

    run = Hanging(Stack(options), plant, options.seed)
    robot, tap = run.stack.robot, Tap(lambda: run.time)
    run.plant.check_damping(list(plant.joints), robot.kd, robot.path)
    run.bus.filters |= tap.listeners
    described = RunInfo(
        robot=robot.file.name,
        directory=os.getcwd(),
        options=asdict(options),
        drives=drives_of(robot),
    )
    with closing(LogWriter(Path(options.logs), described)) as log:
        _play_all(behaviors, play, progress)


def play_on_hardware(
    options: Options, behaviors: Mapping[str, str], progress: Callable[[str], None]
) -> None:
    """However it ends, the nodes end with it, which leaves the robot damped."""

    def play(behavior: str) -> Status:
        client.start(behavior)
        return client.wait()

    preflight(options)
    check_vacant(options)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # The client closes first: Fast DDS has deadlocked in closing one whose peers were leaving.
    with (
        Runner(options, quiet=True) as runner,
        connect(options.namespace, discovery=options.discovery) as client,
    ):
        _await_ready(client, runner.tend)
        try:
            _play_all(behaviors, play, progress)
        except KeyboardInterrupt:
            client.stop()
            raise


def _play_all(
    behaviors: Mapping[str, str], play: Callable[[str], Status], progress: Callable[[str], None]
) -> None:
    """`play` starts a behavior, and returns how it ended."""
    for number, (behavior, joint) in enumerate(behaviors.items(), 1):
        progress(f"{joint} ({number} of {len(behaviors)})")
        for name in (Mode.HOLD.value, behavior):
            if (outcome := play(name)).values["state"] != "succeeded":
                raise AtlasError(f"stopped at {joint}: {name} {outcome.message}")


def _await_ready(client: Client, tend: Callable[[], None]) -> None:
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
