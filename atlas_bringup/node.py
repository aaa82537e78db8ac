"""One node as a process: `python -m atlas_bringup.node NAME [--ros-args ...]`."""

import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence

from atlas_core.errors import AtlasError, unknown
from atlas_core.realtime import end_with_parent
from atlas_core.ros.dds_profile import limit_discovery
from atlas_stack import processes

CLOSING_TIME = 10  # s for a node whose loop has ended; with its runner dead, none else would end it


def main(arguments: Sequence[str]) -> int:
    """Run the node that the first argument names, and return its exit status."""
    name = arguments[0] if arguments else ""
    if processes.WITH_PARENT in arguments:
        end_with_parent()
    level = logging.WARNING if "--quiet" in arguments else logging.INFO
    logging.basicConfig(level=level, format=f"[{name}] %(message)s")
    logging.getLogger("OpenGL").setLevel(logging.WARNING)  # its notes read like errors
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads; its threads would only spin
    # ROS reads this when it starts, which is before it parses its parameters.
    subnet = any(word.replace('"', "") == "discovery:=subnet" for word in arguments)
    try:
        limit_discovery("subnet" if subnet else "localhost")
        _run(name, arguments)
    except AtlasError as error:
        logging.error("%s", error)
        return processes.BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT  # still loading, so it has parked nothing
    return 0


def _run(name: str, arguments: Sequence[str]) -> None:
    from atlas_bringup.nodes.context import NodeContext

    if name not in processes.ALL:
        raise AtlasError(unknown("node", name, processes.ALL))
    context = None
    try:
        context = NodeContext(processes.ALL[name], arguments)
        importlib.import_module(f"atlas_bringup.nodes.{context.process.module}").run(context)
    except AtlasError as error:
        if context and context.has_run:  # as bad input, it would end all nodes under the robot
            raise SystemExit(f"[{name}] {error}") from None
        raise
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # a repeated one must not cut this short
            signal.signal(number, signal.SIG_IGN)
        signal.alarm(CLOSING_TIME)
        if context:  # the bus of a half-made one closes at exit, under the same alarm
            context.bus.close()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
