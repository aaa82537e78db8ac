"""The stack as a table of processes. `atlas up` and the launch files both run this table."""

from dataclasses import dataclass

from atlas_stack.options import NO_CONSOLE, NO_LOG, Options

BAD_INPUT = 2  # the exit status of a node that a restart would not help
WITH_PARENT = "--with-parent"  # the node ends when whatever started it does
PARKING = "--parking"  # the node starts as if it had had a Ctrl-C
PARK_TIMEOUT = 22.0  # s at most for real hardware to set a load down and park, after a Ctrl-C
RESTART_DELAY = 2.0  # s at least between two starts of one node


@dataclass(frozen=True)
class Process:
    """A row of the table: one node, and how its process is scheduled."""

    name: str
    module: str  # in atlas_bringup.nodes, with the function `run`
    priority: int  # under SCHED_FIFO; 0 is an ordinary process
    lifecycle: bool = False


# Below the policies: when CPU is short, simulated time must slow down before their offers expire.
SIM = Process("sim", "sim", priority=25)
HARDWARE = Process("hardware", "hardware", priority=40, lifecycle=True)
CONTROLLER = Process("controller", "controller", priority=45)
POLICY = Process("policy", "policy", priority=30)
STANDBY = Process("standby", "policy", priority=35)
RECORDER = Process("recorder", "recorder", priority=0)
CAMERAS = Process("cameras", "cameras", priority=0)
MAPPER = Process("mapper", "mapper", priority=0)
CONSOLE = Process("console", "console", priority=0)
ALL = {
    p.name: p
    for p in (SIM, HARDWARE, CONTROLLER, POLICY, STANDBY, MAPPER, RECORDER, CAMERAS, CONSOLE)
}


def plant(options: Options) -> Process:
    """The node that stands for the robot: the hardware node, or the simulator."""
    return HARDWARE if options.driver else SIM


def processes(options: Options) -> list[Process]:
    """The nodes that these options call for."""
    recorder = [RECORDER] if options.logs != NO_LOG else []
    cameras = [] if options.driver else [CAMERAS]
    console = [CONSOLE] if options.console != NO_CONSOLE else []
    return [plant(options), CONTROLLER, POLICY, STANDBY, MAPPER, *recorder, *cameras, *console]


def ros_arguments(process: Process, options: Options) -> list[str]:
    """What follows `--ros-args` on a node's command line."""
    namespace = "/" + options.namespace.lstrip("/")
    return ["-r", f"__node:={process.name}", "-r", f"__ns:={namespace}", *options.as_parameters()]
