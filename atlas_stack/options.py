"""A stack's options: the flags of `atlas up`, the launch arguments and the nodes' parameters.

Launch files import this under ROS's own Python, so it uses the standard library alone.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import PurePath
from typing import Any, Self

from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, unknown

DISCOVERY_RANGES = ("localhost", "subnet")
NO_STANDBY = NO_LOG = NO_CONSOLE = NO_LBM = "none"
DEFAULT_CONSOLE = "127.0.0.1:8765"


def _option(default: Any, description: str, metavar: str = "") -> Any:
    return field(default=default, metadata={"help": description, "metavar": metavar})


@dataclass(frozen=True)
class Options:
    """Everything that can be chosen about a stack. It is checked as it is made."""

    configuration: str = _option("biped", "biped, wheeled or test_stand")
    robot: str = _option("", "a robot file, in place of a configuration", "FILE")
    policy: tuple[str, ...] = _option((), "a file or shipped behavior to load as well", "FILE")
    standby: str = _option(
        "", "the policy that balances if the policy node fails, or 'none'", "FILE"
    )
    lbm: str = _option(
        "", "an LBM's .onnx file, a server's mapping or ws:// URL, 'shipped' or 'none'", "SOURCE"
    )
    camera: tuple[str, ...] = _option(
        (), "the image topic that stands in for a camera", "NAME=TOPIC"
    )
    provider: str = _option("cpu", "where policies run: cpu or cuda", "NAME")
    scene: str = _option("flat", "the simulated world: a built-in one, or an MJCF file", "SCENE")
    task: str = _option("", "a task that lays out the scene and judges demonstrations", "TASK")
    real_time_factor: float = _option(1.0, "simulated seconds for each real one", "X")
    seed: int = _option(0, "the seed of the scene's layout and of the sensor noise", "S")
    viewer: bool = _option(False, "open MuJoCo's viewer")
    driver: str = _option("", "run a real robot through this driver, not the simulator", "NAME")
    interface: str = _option("", "where the driver finds the robot", "NAME")
    dry_run: bool = _option(False, "listen to the real robot and send it nothing")
    logs: str = _option("", "the folder for flight logs, or 'none'", "DIR")
    console: str = _option(DEFAULT_CONSOLE, "where the console listens, or 'none'", "[HOST:]PORT")
    console_token: str = _option("", "admit only those with the token in this file", "FILE")
    console_certificate: str = _option("", "serve by TLS, with this certificate and key", "PEM")
    demonstrations: str = _option("", "the folder for the console's datasets", "DIR")
    missions: str = _option("", "the folder of the missions that the console offers", "DIR")
    cpus: str = _option("", "CPUs to pin the control loops to, such as 2,3", "LIST")
    namespace: str = _option("", "the ROS namespace of every node, topic and service", "NAME")
    discovery: str = _option(
        "localhost", "how far ROS looks for peers: localhost or subnet", "RANGE"
    )

    def __post_init__(self) -> None:
        if self.configuration not in CONFIGURATIONS:
            raise AtlasError(unknown("configuration", self.configuration, CONFIGURATIONS))
        if self.discovery not in DISCOVERY_RANGES:
            raise AtlasError(unknown("discovery range", self.discovery, DISCOVERY_RANGES))
        if not 0.01 <= self.real_time_factor <= 100:
            raise AtlasError("the real-time factor must be between 0.01 and 100")
        if self.seed < 0:
            raise AtlasError("the seed must not be negative")
        if not re.fullmatch(r"/?([A-Za-z]\w*(/[A-Za-z]\w*)*)?", self.namespace, re.ASCII):
            raise AtlasError(f"'{self.namespace}' is no ROS namespace: use letters, digits and '_'")
        if not re.fullmatch(r"([0-9]{1,4}(,[0-9]{1,4})*)?", self.cpus):
            raise AtlasError(f"'{self.cpus}' is no list of CPUs, such as 2,3")
        for binding in self.camera:
            if not re.fullmatch(r"\w+=/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", binding, re.ASCII):
                raise AtlasError(f"'{binding}' binds no camera, as left=/zed/left/image_raw does")
        if self.console != NO_CONSOLE:
            console_address(self.console)
        if self.driver and (self.viewer or self.real_time_factor != 1):
            raise AtlasError(
                "the viewer and a real-time factor are for simulation, not for a driver"
            )
        if self.driver and self.task:
            raise AtlasError("a task is laid out and judged in simulation, so it takes no driver")
        if not self.driver and (self.interface or self.dry_run):
            raise AtlasError("an interface and a dry run need a driver")

    @property
    def robot_source(self) -> str:
        """The robot's file if one is given, and else the configuration."""
        return self.robot or self.configuration

    @property
    def camera_topics(self) -> dict[str, str]:
        return dict(binding.split("=") for binding in self.camera)

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        """From launch arguments or ROS parameters, where anything may come as text."""
        defaults = {option.name: option.default for option in fields(cls)}
        given = {name: value for name, value in values.items() if name in defaults}
        return cls(**{name: _like(defaults[name], value, name) for name, value in given.items()})

    def as_flags(self) -> list[str]:
        """The arguments of `atlas up` that mean the same."""
        flags = [self.configuration]
        for option in fields(self)[1:]:
            value, flag = getattr(self, option.name), "--" + option.name.replace("_", "-")
            if isinstance(value, tuple):
                flags += [f"{flag}={item}" for item in value]
            elif value != option.default:
                flags.append(flag if value is True else f"{flag}={value}")
        return flags

    def as_parameters(self) -> list[str]:
        """ROS arguments for what differs from the defaults. JSON quoting keeps text as text."""
        return [
            word
            for option in fields(self)
            if (value := getattr(self, option.name)) != option.default
            for word in ("-p", f"{option.name}:={json.dumps(value, ensure_ascii=False)}")
        ]


def has_obstacles(options: Options) -> bool:
    """Whether the simulated world may hold anything that the robot cannot walk over."""
    return bool(options.task) or options.scene not in ("flat", "rough")


def console_address(text: str) -> tuple[str, int]:
    """Port 0 is any that is free."""
    found = re.fullmatch(r"(?:([\w.-]{1,63}|\[[0-9a-fA-F:]+\]):)?([0-9]{1,5})", text, re.ASCII)
    if not found or int(found[2]) > 65535:
        raise AtlasError(f"'{text}' is no address for the console, such as 8080 or 0.0.0.0:8443")
    return (found[1] or "127.0.0.1").strip("[]"), int(found[2])


def _like(default: object, value: Any, name: str) -> Any:
    try:
        if isinstance(default, bool):
            return {"true": True, "false": False}[str(value).lower()]
        if isinstance(default, tuple):
            items = str(value).split(",") if isinstance(value, str | PurePath) else value
            return tuple(map(str, filter(None, items)))
        return type(default)(value)  # type: ignore[call-arg]
    except (KeyError, TypeError, ValueError):
        expected = "true or false" if isinstance(default, bool) else f"a value like {default!r}"
        raise AtlasError(f"{name}: expected {expected}, found {value!r}") from None
