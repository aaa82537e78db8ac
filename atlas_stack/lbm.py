"""Puts an LBM into a stack: in the policy node's process, or in lockstep."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError, naming
from atlas_core.images import fitted
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.command_columns import FRAME, Columns
from atlas_core.msgs.task_command import command_columns, robot_type
from atlas_core.msgs.types import MODES, Mode
from atlas_core.robot import Robot
from atlas_policy.lbm.contract import ChunkSource, Embodiment, Query
from atlas_policy.lbm.embodiment import check_embodiment, check_reach
from atlas_policy.lbm.mapping import MappingFile
from atlas_policy.lbm.model import SHIPPED, SHIPPED_FILE, Lbm
from atlas_policy.lbm.node import OUTDATED, USUAL_LATENCY, LbmNode, max_speed_for
from atlas_stack.options import NO_LBM, Options
from atlas_stack.stack import Stack
from atlas_stack.world import scene_of

T = TypeVar("T")
SHIPPED_SCENES = {
    "test_stand": ("workshop", "workshop_bench", "stool", "tyre", "sorting"),
    "biped": ("workshop", "workshop_aisle", "workshop_fridge", "floor_part"),
}

logger = logging.getLogger(__name__)


def chosen_lbm(options: Options) -> str | None:
    """The LBM to load: the one named, or else the shipped one in a simulated scene it knows."""
    if options.lbm:
        return None if options.lbm == NO_LBM else options.lbm
    suits = scene_of(options) in SHIPPED_SCENES.get(options.robot_source, ())
    return SHIPPED if suits and not options.driver else None


def load_lbm(stack: Stack, source: str) -> ChunkSource:
    """Load an LBM from its file, an address or a mapping, and check it against the robot."""
    lbm: ChunkSource
    if source.startswith(("ws://", "wss://")) or source.lower().endswith((".yaml", ".yml")):
        from atlas_policy.lbm.openpi import OpenPiServer, plain_mapping

        if "://" in source:
            mapping = plain_mapping(source, _task_space_embodiment(stack))
        else:
            mapping = MappingFile.read(Path(source))
        lbm = OpenPiServer(mapping, robot_type(stack.robot))
    else:
        path = SHIPPED_FILE if source == SHIPPED else Path(source)
        lbm = Lbm(path, robot_type(stack.robot), stack.options.provider, partial(_can_run, stack))
    with naming(source):
        _behavior_of(stack, lbm.embodiment)
    return lbm


def prepare_lbm(stack: Stack, source: str) -> None:
    """Refuse an LBM that could not run live, and fetch its text encoder if that is not here yet."""
    if isinstance(lbm := load_lbm(stack, source), Lbm):
        check_speed(lbm, source)
    else:
        _try_server(lbm, stack.robot)
    lbm.prompts.load_encoder(download=True)


def check_speed(lbm: ChunkSource, name: str) -> None:
    """Refuse an LBM whose inference would outlast its action chunk on this machine."""
    if (speed := max_speed_for(lbm.latency, lbm.embodiment.rate)) < 1:
        raise AtlasError(
            f"{name}: a chunk takes {lbm.latency:.2f} s here, and its horizon allows "
            f"{lbm.latency * speed:.2f} s; use a smaller model, --provider cuda or --lbm none"
        )


def behavior_following(stack: Stack, action: Sequence[str]) -> str:
    """The behavior that follows actions with these columns, and leaves each joint to them."""
    columns, robot = Columns(action), stack.robot
    if columns.poses:
        names = [behavior_for(stack, bool(columns.base))]
    elif robot.file.floating:
        names = [name for name, b in stack.behaviors.items() if b.balances and name not in MODES]
    else:
        names = [Mode.JOINT_SPACE.value]
    if not names:
        raise AtlasError("a policy must balance the robot while the LBM moves it; give --policy")
    taken = {name: _driven(stack.behaviors[name], columns.joints, robot) for name in names}
    if taken[best := min(names, key=lambda name: len(taken[name]))]:
        raise AtlasError(
            f"{best} drives {', '.join(taken[best])}, so the LBM cannot; "
            "a mapping can set their actions to null"
        )
    return best


def behavior_for(stack: Stack, walking: bool) -> str:
    """The behavior that follows task-space commands: the mixed mode, or `whole_body`."""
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
    behavior, cameras = partial(_behavior_of, stack), stack.options.camera_topics
    return LbmNode(
        lbm, stack.robot, behavior, bus, cameras, lambda work: worker.submit(_giving_way, work)
    )


def lbm_in_lockstep(stack: Stack, lbm: ChunkSource, bus: Bus) -> LbmNode:
    """An LBM node that infers at once, and acts as if that took the usual latency."""
    behavior = partial(_behavior_of, stack)
    return LbmNode(lbm, stack.robot, behavior, bus, {}, _at_once, USUAL_LATENCY)


def _behavior_of(stack: Stack, embodiment: Embodiment) -> str:
    check_embodiment(embodiment, stack.robot)
    return behavior_following(stack, embodiment.action)


def _can_run(stack: Stack, embodiment: Embodiment) -> bool:
    try:
        return bool(_behavior_of(stack, embodiment))
    except AtlasError:
        return False


def _driven(behavior: Behavior, joints: Iterable[str], robot: Robot) -> list[str]:
    groups = {*behavior.policy_groups, *behavior.whole_body_groups}
    return [joint for joint in joints if groups.intersection(robot.groups_of([joint]))]


def _try_server(server: ChunkSource, robot: Robot) -> None:
    """Ask for a chunk that is not played: the server compiles, and shows if the mapping fits."""
    from atlas_policy.lbm.openpi import OpenPiServer, ServerAbsent

    assert isinstance(server, OpenPiServer)
    body, home = server.embodiment, dict(zip(robot.joints, robot.home, strict=True))
    state = np.array([home.get(name, name.endswith(".qw")) for name in body.state], float)
    images = dict.fromkeys(body.cameras, np.zeros((*server.image_size, 3), np.uint8))
    prompt = next(iter(server.prompts.tasks), "hold still")
    notice = threading.Timer(OUTDATED, logger.warning, ["waiting for the server's first answer"])
    notice.start()
    try:
        chunk = server.chunk(Query(prompt, state, images, np.empty((0, len(body.action)))))
        check_reach(Columns(body.action), chunk.commands, robot)
    except ServerAbsent as error:
        logger.warning("%s. Start the server before the first prompt", error)
    finally:
        notice.cancel()
        server.close()


def _task_space_embodiment(stack: Stack) -> Embodiment:
    robot, walking = stack.robot, stack.mixed is not None
    names, cameras = command_columns(robot, walking=walking).names, tuple(robot.file.cameras)
    return Embodiment(
        robot_type=robot_type(robot), cameras=cameras, state=(*names, *FRAME), action=names
    )


def _giving_way(work: Callable[[], T]) -> T:
    """This thread yields to every control loop, and to nothing else.

    If an ordinary process could suspend it while it holds Python's lock, the policies would wait.
    It started before `enter_real_time`, which raised it to the policies' priority too.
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
