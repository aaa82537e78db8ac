"""Finding a driver by its name."""

from importlib.metadata import entry_points

from atlas_control.hardware.driver import Driver
from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot

GROUP = "atlas_humanoid.drivers"


def load_driver(name: str, robot: Robot, interface: str) -> Driver:
    """A driver that has checked its settings, and has not yet touched the robot."""
    installed = entry_points(group=GROUP)
    known = sorted(installed.names)
    if not name:
        raise AtlasError(f"there is no default driver; choose from: {', '.join(known)}")
    if name not in known:
        raise AtlasError(unknown("driver", name, known))
    try:
        kind = installed[name].load()
    except (ImportError, AttributeError) as error:
        raise AtlasError(f"the driver '{name}' cannot be loaded: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, Driver)):
        raise AtlasError(f"the driver '{name}' is no subclass of atlas_control.hardware.Driver")
    return kind(robot, interface)
