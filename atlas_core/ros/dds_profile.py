"""Our settings for Fast DDS, which reads them from the environment as a node is made."""

import importlib.metadata
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
KILTED = 9  # the release of rclpy from which the second is read, and the first is warned of


@contextmanager
def dds_profile(middleware: str) -> Iterator[None]:
    """A user's own profile is left alone. Child processes inherit nothing of ours."""
    if "fastrtps" not in middleware or any(name in os.environ for name in PROFILE_VARIABLES):
        yield
        return
    release = int(importlib.metadata.version("rclpy").partition(".")[0])
    variable, local = PROFILE_VARIABLES[release >= KILTED], os.environ.get(RANGE) == "LOCALHOST"
    name = "fastdds_loopback.xml" if local else "fastdds.xml"
    profile = Path(__file__).with_name(name).resolve(strict=True)  # without it, nothing is closed
    os.environ[variable] = str(profile)
    if local:
        os.environ[RANGE] = "SYSTEM_DEFAULT"  # which means: as the profile says
    try:
        yield
    finally:
        del os.environ[variable]
        if local:
            os.environ[RANGE] = "LOCALHOST"
