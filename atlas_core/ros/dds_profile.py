"""How far ROS reaches, and our settings for Fast DDS. ROS reads both from the environment.

ROS's own localhost range only stops announcements, and still listens on every interface. So does
Cyclone DDS when it is given the loopback interface, and so does Zenoh's router. Only Fast DDS can
be bound to 127.0.0.1, by a profile. Launch files import this, so it needs no third-party code.
"""

import importlib.metadata
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from atlas_core.errors import AtlasError

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
KILTED = 9  # the release of rclpy from which the second is read, and the first is warned of
LOOPBACK_PROFILE = Path(__file__).with_name("fastdds_loopback.xml")
OR_SUBNET = "or give --discovery subnet, which lets any computer on the network command the robot"


def limit_discovery(discovery: str) -> None:
    """Call before ROS starts. A sourced ROS sets the range to the subnet, so it is overruled."""
    check_discovery(discovery)
    os.environ[RANGE] = discovery.upper()
    if discovery == "localhost":
        os.environ.pop("ROS_STATIC_PEERS", None)


def force_our_middleware() -> None:
    """Use what every stack that is closed to the network can hear, whatever the shell exports."""
    os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    for name in PROFILE_VARIABLES:
        os.environ.pop(name, None)


def is_local() -> bool:
    """Whether ROS is to stay on this computer."""
    return os.environ.get(RANGE) == "LOCALHOST"


def check_discovery(discovery: str, middleware: str = "") -> None:
    """Refuse `localhost` where it cannot be enforced. The environment names the default RMW."""
    if discovery != "localhost":
        return
    middleware = middleware or os.environ.get("RMW_IMPLEMENTATION", "")
    if middleware and "fastrtps" not in middleware:
        raise AtlasError(
            f"--discovery localhost cannot close {middleware} to the network: run "
            f"`export RMW_IMPLEMENTATION=rmw_fastrtps_cpp` in each terminal, {OR_SUBNET}"
        )
    for name in filter(os.environ.get, PROFILE_VARIABLES):
        text = b""
        with suppress(OSError):  # Fast DDS goes on without it, on every interface
            text = Path(os.environ[name]).read_bytes()
        if not re.search(rb"<useBuiltinTransports>\s*false", text):
            raise open_profile(f"{name}={os.environ[name]} does not bind it to 127.0.0.1")


def open_profile(evidence: str) -> AtlasError:
    """The refusal of a user's own Fast DDS profile."""
    return AtlasError(
        f"--discovery localhost cannot close Fast DDS to the network: {evidence}. Do without "
        f"your own profile, copy the transport and participant of {LOOPBACK_PROFILE} into it, "
        f"{OR_SUBNET}"
    )


def dds_environment(middleware: str) -> dict[str, str]:
    """The variables with which a process makes its nodes. A user's own profile replaces ours."""
    variables = {}
    if is_local():
        check_discovery("localhost", middleware)
        variables[RANGE] = "SYSTEM_DEFAULT"  # which means: as the profile says
    if "fastrtps" in middleware and not any(map(os.environ.get, PROFILE_VARIABLES)):
        release = int(importlib.metadata.version("rclpy").partition(".")[0])
        profile = LOOPBACK_PROFILE if is_local() else LOOPBACK_PROFILE.with_name("fastdds.xml")
        variables[PROFILE_VARIABLES[release >= KILTED]] = str(profile.resolve(strict=True))
    return variables


@contextmanager
def dds_profile(middleware: str) -> Iterator[None]:
    """Make nodes inside this. Child processes inherit nothing of ours."""
    variables = dds_environment(middleware)
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
