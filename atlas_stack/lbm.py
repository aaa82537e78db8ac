"""Puts an LBM into a stack: in the policy node's process, or in lockstep."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from atlas_core.errors import AtlasError, unknown
from atlas_core.images import fitted
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.command_columns import FRAME
from atlas_core.msgs.task_command import command_columns, robot_type
from atlas_core.msgs.types import Mode
from atlas_policy.lbm.contract import ChunkSource, Embodiment
from atlas_policy.lbm.model import SHIPPED, SHIPPED_FILE, Lbm
from atlas_policy.lbm.node import USUAL_LATENCY, LbmNode, max_speed_for
from atlas_stack.options import NO_LBM, Options
from atlas_stack.stack import Stack
from atlas_stack.world import scene_of

T = TypeVar("T")
SHIPPED_SCENES = {
    "test_stand": ("workshop", "workshop_bench", "stool", "tyre"),
    "biped": ("workshop", "workshop_aisle", "workshop_fridge"),
}


def chosen_lbm(options: Options) -> str | None:
    """The LBM to load: the one named, or else the shipped one in a simulated scene it knows."""
    if options.lbm:
        return None if options.lbm == NO_LBM else options.lbm
    suits = scene_of(options) in SHIPPED_SCENES.get(options.robot_source, ())
    return SHIPPED if suits and not options.driver else None


def load_lbm(stack: Stack, source: str) -> ChunkSource:
    """Load an LBM from a file or a server, and check it against the robot."""
    robot = stack.robot
    if source.startswith(("ws://", "wss://")):
        from atlas_policy.lbm.openpi import OpenPiServer

        return OpenPiServer(source, _embodiment(stack, walking=stack.mixed is not None))
    lbm = Lbm(
        SHIPPED_FILE if source == SHIPPED else Path(source),
        robot_type(robot),
        stack.options.provider,
    )
    theirs = lbm.embodiment
    ours = _embodiment(stack, walking=theirs.walks)
    if (theirs.state, theirs.action) != (ours.state, ours.action):
        odd = sorted({*theirs.state, *theirs.action} ^ set(ours.state)) or ["their order"]
        raise AtlasError(f"{source}: its columns and the robot's differ in {', '.join(odd[:6])}")
    for name in set(theirs.cameras) - set(ours.cameras):
        raise AtlasError(f"{source}: {unknown('camera', name, ours.cameras)}")
    behavior_for(stack, lbm.embodiment.walks)
    return lbm


def prepare_lbm(stack: Stack, source: str) -> None:
    """Refuse an LBM that could not run live, and fetch its text encoder if that is not here yet."""
    check_speed(lbm := load_lbm(stack, source), source)
    lbm.prompts.load_encoder(download=True)


def check_speed(lbm: ChunkSource, name: str) -> None:
    """Refuse an LBM whose inference would outlast its action chunk on this machine."""
    if (speed := max_speed_for(lbm.latency)) < 1:
        raise AtlasError(
            f"{name}: a chunk takes {lbm.latency:.2f} s here, and its horizon allows "
            f"{lbm.latency * speed:.2f} s; use a smaller model, --provider cuda or --lbm none"
        )


def behavior_for(stack: Stack, walking: bool) -> str:
    """The behavior that follows an LBM's commands: the mixed mode, or `whole_body`."""
    name = stack.mixed if walking else Mode.WHOLE_BODY.value
    if name is None or name not in stack.behaviors:
        raise AtlasError(f"{stack.robot.path}: no behavior here follows an LBM's commands")
    return name


def live_lbm(stack: Stack, source: str, bus: Bus) -> LbmNode:
    """Call before any policy runs: the LBM is loaded and warmed on the thread that will run it."""
    worker = ThreadPoolExecutor(1, "lbm")
    lbm = worker.submit(load_lbm, stack, source).result()
    # Loading holds Python's lock, so at the first prompt it would stall the policies.
    fitted(np.zeros((2, 2, 3), np.uint8), lbm.image_size)
    lbm.prompts.load_encoder(download=False)
    behavior, cameras = behavior_for(stack, lbm.embodiment.walks), stack.options.camera_topics
    return LbmNode(
        lbm, stack.robot, behavior, bus, cameras, lambda work: worker.submit(_giving_way, work)
    )


def lbm_in_lockstep(stack: Stack, lbm: ChunkSource, bus: Bus) -> LbmNode:
    """An LBM node that infers at once, and acts as if that took the usual latency."""
    behavior = behavior_for(stack, lbm.embodiment.walks)
    return LbmNode(lbm, stack.robot, behavior, bus, {}, _at_once, USUAL_LATENCY)


def _embodiment(stack: Stack, *, walking: bool) -> Embodiment:
    robot = stack.robot
    names, cameras = command_columns(robot, walking=walking).names, tuple(robot.file.cameras)
    return Embodiment(
        robot_type=robot_type(robot), cameras=cameras, state=(*names, *FRAME), action=names
    )


def _giving_way(work: Callable[[], T]) -> T:
    """This thread yields to every control loop, and to nothing else.

    If an ordinary process could suspend it while it holds Python's lock, the policies would wait.
    It is older than the process's real-time priority, which was given to it as well.
    """
    if os.sched_getscheduler(0) == os.SCHED_FIFO:
        os.sched_setparam(0, os.sched_param(os.sched_get_priority_min(os.SCHED_FIFO)))
    return work()


def _at_once(work: Callable[[], T]) -> Future[T]:
    future = Future[T]()
    try:
        future.set_result(work())
    except Exception as error:  # as a thread's future would hold it
        future.set_exception(error)
    return future
