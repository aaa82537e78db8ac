"""The Python client: `connect` to a running stack, or `simulate` one in lockstep."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from atlas_captain.client import TIMEOUT, Client
from atlas_captain.playback import MotionSource, RehearsedMotion
from atlas_core.errors import AtlasError, unknown
from atlas_core.ros.dds_profile import limit_discovery
from atlas_stack.lockstep_link import LockstepLink, SimulatedClient
from atlas_stack.options import NO_LOG, Options

__all__ = ["AtlasError", "SimulatedClient", "connect", "simulate"]


@contextmanager
def connect(
    namespace: str = "", *, discovery: str = "localhost", timeout: float = TIMEOUT
) -> Iterator[Client]:
    """A client of the stack that `atlas up` runs."""
    limit_discovery(Options(namespace=namespace, discovery=discovery).discovery)
    from atlas_core.ros.transport import RosBus

    with closing(RosBus(f"captain_{os.getpid()}", namespace)) as bus:
        client = Client(bus, timeout)
        client.rehearser = _rehearse
        yield client


@contextmanager
def simulate(
    configuration: str = "biped", *, video: str | Path | None = None, **options: Any
) -> Iterator["SimulatedClient"]:
    """A client of a stack of its own, with the options of `atlas up`. It needs no ROS.

    It films the run if `video` names a file, and writes a flight log if `logs` names a folder.
    Both are kept if the block ends with an exception.
    """
    from atlas_stack.lockstep import Lockstep
    from atlas_stack.stack import Stack

    known = [option.name for option in fields(Options)]
    if strange := [name for name in options if name not in known]:
        raise AtlasError(unknown("option", strange[0], known))
    stack = Stack(Options.from_values({"configuration": configuration, **options}))
    run = Lockstep(stack, stack.options.seed)
    with closing(ExitStack()) as outputs:  # hides exceptions, so that the files are kept
        if video:
            from atlas_sim.video import open_video

            film = outputs.enter_context(open_video(Path(video)))
            film.watch(run.plant)
            run.observe(film.watch)
        if stack.options.logs not in ("", NO_LOG):
            from atlas_stack.lockstep_log import flight_log

            outputs.enter_context(flight_log(run))
        client = LockstepLink(run).client()
        client.rehearser = _rehearse
        yield client


def _rehearse(source: MotionSource, client: Client) -> RehearsedMotion:
    from atlas_eval.rehearsal import rehearse_for  # it loads the simulator

    return rehearse_for(source, client)
