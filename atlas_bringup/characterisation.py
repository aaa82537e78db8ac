"""`atlas characterise`: plays excitations through the whole stack, and logs them."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from atlas_bringup.exclusive import check_vacant
from atlas_bringup.runner import Runner
from atlas_bringup.scripting import connect
from atlas_captain.client import Client
from atlas_control.hardware.registry import load_driver
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import unread
from atlas_core.msgs.types import Mode, Status
from atlas_core.robot import Robot
from atlas_data.flight_log.reader import find_log
from atlas_learn.identify.excitation import ExcitationPlanner, write_behavior
from atlas_sim.node import SimNode
from atlas_stack.hoisted import hanging_plant, write_hoisted
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_log import flight_log
from atlas_stack.options import NO_CONSOLE, NO_STANDBY, Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack

BATCH_TIME = 0.1  # s between looks at a simulated run
READY_TIME = 60.0  # s that a real stack has to come up
MIN_EFFORT = 0.05
MAX_JOINTS = 20  # so that `atlas identify` reads the whole log

Play = Callable[[str], Status]  # starts a behavior, and returns how it ended


def characterise(
    options: Options,
    patterns: list[str],
    effort: float,
    folder: Path,
    plant_file: str | None,
    progress: Callable[[str], None],
    *,
    hoisted: bool,
) -> tuple[Path, list[str]]:
    """Excite the joints that match `patterns` in turn, and return the log and the joints.

    In simulation, `plant_file` is the robot that is simulated. Nothing is written or moved until
    every argument has been checked.
    """
    robot = Robot(options.robot_source)
    if not MIN_EFFORT <= effort <= 1:
        raise AtlasError(f"the effort must be from {MIN_EFFORT:g} to 1")
    if options.driver and plant_file:
        raise AtlasError("--plant is for simulation, not for a driver")
    if options.driver and robot.file.floating and not hoisted:
        raise AtlasError(
            "nothing will balance the robot, and its limbs will swing: "
            "hang it clear of the floor, then say so with --hoisted"
        )
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise AtlasError(f"{folder}: exists already; name a new --output")
    plant = Robot(plant_file) if plant_file else robot
    if (plant.joints, plant.period) != (robot.joints, robot.period):
        raise AtlasError(f"{plant.path}: a plant must have the robot's joints and rate")
    if options.driver:
        load_driver(options.driver, robot, options.interface)
    planner = ExcitationPlanner(robot)
    joints = robot.matching(patterns) if patterns else planner.default_joints()
    joints = [joint for joint in joints if joint not in robot.urdf.passive]
    if not 0 < len(joints) <= MAX_JOINTS:
        raise AtlasError(f"one run takes 1 to {MAX_JOINTS} --joints, not {len(joints)}")
    excitations = [planner.plan(joint, effort) for joint in joints]

    records = [folder.absolute() / f"characterise_{i}.yaml" for i in range(len(joints))]
    for excitation, record in zip(excitations, records, strict=True):
        write_behavior(excitation, robot, record)
    options = replace(
        options,
        robot=str(write_hoisted(robot, folder)),
        policy=tuple(map(str, records)),
        standby=NO_STANDBY,
        console=NO_CONSOLE,
        logs=str(folder.absolute()),
    )
    with _on_hardware(options) if options.driver else _in_simulation(options, plant) as play:
        for number, (joint, record) in enumerate(zip(joints, records, strict=True), 1):
            progress(f"{joint} ({number} of {len(joints)})")
            for name in (Mode.HOLD.value, record.stem):
                if (outcome := play(name)).values["state"] != "succeeded":
                    raise AtlasError(f"stopped at {joint}: {name} {outcome.message}")
    return find_log(folder), joints


class HoistedLockstep(Lockstep):
    """A run with the base fixed in the air, on a plant that may differ from the robot file."""

    def __init__(self, stack: Stack, plant: Robot, seed: int) -> None:
        self.plant = hanging_plant(plant, seed)
        super().__init__(stack)

    def restart(self, name: str) -> None:
        if name == "sim":
            self._steps[name] = SimNode(self.plant, self.bus, name).step
        else:
            super().restart(name)


@contextmanager
def _in_simulation(options: Options, plant: Robot) -> Iterator[Play]:
    """Run the stack in lockstep, and write the flight log that its recorder would."""

    def play(behavior: str) -> Status:
        run.start(behavior)
        while True:
            run.run(BATCH_TIME)
            outcome = run.bus.latest[topics.BEHAVIOR_STATUS.name]
            if outcome.values["state"] != "running":
                return outcome

    run = HoistedLockstep(Stack(options), plant, options.seed)
    robot = run.stack.robot
    run.plant.check_damping(list(plant.joints), robot.kd, robot.path)
    with flight_log(run):
        yield play


@contextmanager
def _on_hardware(options: Options) -> Iterator[Play]:
    """Start the real stack. However the block ends, the nodes end too, which damps the robot."""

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
            yield play
        except KeyboardInterrupt:
            client.stop()
            raise


def _await_ready(client: Client, tend: Callable[[], None]) -> None:
    """Wait until the controller hears the robot and the policy node, and the recorder records."""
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
        if silent:
            waiting = f"the {silent[0]} is silent"
        else:
            waiting = nodes["controller"].values.get("waiting", "")
    client.behavior_status()  # so that an older outcome is not taken for ours
