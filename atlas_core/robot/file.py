"""The schema of a robot's YAML file."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from atlas_core.errors import AtlasError
from atlas_core.files import MAX_EXTENDS, Range, Record, locate, merged, parse, read_yaml

USUAL_LATENCY = 0.002  # s, from a command's arrival to its torque
BUILT_IN = Path(__file__).parents[1] / "robots"
# The tables whose inherited rows a null removes.
PATTERN_TABLES = ("model_defaults", "joints", "poses", "range_sensors")


class Actuator(Record):
    """A type of drive. What is left out comes from the model's joint.

    A drive knows its torque only by its current. So its limits, like its commands and reports,
    are in the N·m that it believes in, and the joint gets `torque_constant_ratio` of that.
    """

    peak_torque: PositiveFloat | None = None  # N·m
    no_load_speed: PositiveFloat | None = None  # rad/s
    armature: NonNegativeFloat | None = None  # kg·m²
    friction: NonNegativeFloat | None = None  # N·m
    damping: NonNegativeFloat | None = None  # N·m·s/rad
    load_friction: float = Field(default=0.0, ge=0, lt=1)  # N·m more for each N·m of the motor
    torque_constant_ratio: float = Field(default=1.0, ge=0.1, le=10)  # true over assumed
    corner_ratio: float = Field(default=0.6, gt=0, lt=1)  # of no-load speed: peak torque ends here
    continuous_ratio: float = Field(default=0.4, gt=0, le=1)  # of peak torque: can be held for ever
    thermal_time: PositiveFloat = 120.0  # s
    max_temperature: float = Field(default=120.0, ge=50)  # °C, where continuous torque ends up


class ModelDefaults(Record):
    """A joint's figures for when neither its actuator nor the model gives them."""

    peak_torque: NonNegativeFloat = 0.0  # N·m
    no_load_speed: NonNegativeFloat = 0.0  # rad/s
    armature: NonNegativeFloat = 0.0  # kg·m²


class JointRow(Record):
    """A row of `joints`: the actuator type and the default PD gains."""

    actuator: str
    kp: NonNegativeFloat  # N·m/rad
    kd: PositiveFloat  # N·m·s/rad, also what an e-stop damps with


class FixedFrame(Record):
    """A frame that the model lacks, such as a camera's. It is added as a link without mass."""

    link: str
    position: tuple[float, float, float] = (0, 0, 0)  # m, in the link's frame
    rpy: tuple[float, float, float] = (0, 0, 0)  # rad


class Imu(Record):
    """Where the IMU is mounted."""

    frame: str  # a link, or a site of an MJCF model; joints may lie between it and the base


Side = Annotated[int, Field(ge=16, le=2048)]


class Camera(Record):
    """A camera's frame and intrinsics."""

    frame: str  # optical: z ahead, y down
    vertical_fov: float = Field(gt=0, lt=3.1)  # rad
    size: tuple[Side, Side] = (192, 192)  # pixels as simulated: height and width


class RangeSensor(Record):
    """A lidar or a depth camera. All below `delay` is for simulation alone."""

    frame: str  # a link, whose own shapes do not block its view
    position: tuple[float, float, float] = (0, 0, 0)  # m, in that link's frame
    topic: str = Field(default="points", pattern=r"^/?[A-Za-z]\w*(/[A-Za-z]\w*)*$")
    delay: float = Field(default=0.03, ge=0, le=0.5)  # s from a scan to its message
    optical: bool = False  # the frame has z ahead and y down, rather than x ahead and z up
    azimuth: Range = (-math.pi, math.pi)  # rad, to the left
    elevation: Range = (-0.5, 0.5)  # rad, upwards
    range: Range = (0.1, 8.0)  # m
    rays: int = Field(default=2000, ge=1, le=100_000)  # in a scan
    rate: float = Field(default=10.0, ge=1, le=20)  # Hz
    noise: NonNegativeFloat = 0.01  # m, the standard deviation of a range
    dropout: float = Field(default=0.02, ge=0, le=1)  # the share of rays that do not return


class Surface(Record):
    """Overrides the shape or friction of collision geometry in simulation."""

    shape: Literal["capsule", "ellipsoid"] | None = None
    friction: PositiveFloat | None = None


class Sole(Record):
    """A collision shape for a link that has none but meshes."""

    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | PositiveFloat  # m: box, or ball
    position: tuple[float, float, float] = (0, 0, 0)  # m, of its centre in the link's frame
    rpy: tuple[float, float, float] = (0, 0, 0)  # rad


class Noise(Record):
    """Standard deviations of the simulated sensors."""

    position: NonNegativeFloat = 0.0005  # rad
    velocity: NonNegativeFloat = 0.03  # rad/s
    torque: NonNegativeFloat = 0.002  # of peak torque
    orientation: NonNegativeFloat = 0.002  # rad
    gyro: NonNegativeFloat = 0.01  # rad/s
    accelerometer: NonNegativeFloat = 0.05  # m/s²


class TargetFrames(Record):
    """The links, or sites of an MJCF model, that task-space targets place."""

    left_hand: str | None = None
    right_hand: str | None = None
    left_foot: str | None = None  # the middle of the sole, with z up and x ahead
    right_foot: str | None = None
    torso: str | None = None


class RobotFile(Record):
    """A robot file, after `extends` has been resolved."""

    version: Literal[1]
    name: str
    configuration: str = "biped"
    model: Path  # URDF, xacro or MJCF, relative to the file that names it
    model_arguments: dict[str, str] = {}
    locked_joints: list[str] = []  # of the model: fixed at zero, and no joints of the robot
    passive_joints: list[str] = []  # without a drive, beside those that the model shows to be so
    floating: bool = True
    rate: float = Field(default=500.0, ge=100, le=2000)  # Hz, of states and commands
    latency: float = Field(default=USUAL_LATENCY, ge=0, le=0.1)
    max_substeps: int = Field(default=1, ge=1, le=16)  # of physics in a period, in simulation
    battery_capacity: PositiveFloat = 3000.0  # W·h, in simulation
    ambient_temperature: float = Field(default=25.0, ge=-50, le=100)  # °C, of the simulated air
    actuators: dict[str, Actuator]
    model_defaults: dict[str, ModelDefaults] = {}
    joints: dict[str, JointRow]
    groups: dict[str, list[str]]
    poses: dict[str, dict[str, float]]
    frames: dict[str, FixedFrame] = {}  # by name
    imu: Imu
    feet: list[str] = []  # links that it stands on
    soles: dict[str, Sole] = {}  # by link
    hands: list[str] = []  # links that carry a payload
    targets: TargetFrames = TargetFrames()
    grip_force: PositiveFloat = 25.0  # N at each fingertip
    cameras: dict[str, Camera] = {}
    range_sensors: dict[str, RangeSensor] = {}
    surfaces: dict[str, Surface] = {}
    noise: Noise = Noise()
    drivers: dict[str, dict[str, Any]] = {}  # by name; each driver checks its own settings


def read_robot_file(path: Path) -> RobotFile:
    """Read and check a robot file, merged over the files that it extends."""
    return parse(RobotFile, _read_with_parents(path, MAX_EXTENDS), path)


def parent_name(path: Path) -> str:
    """What another file writes after `extends` to build on this one."""
    return path.stem if path.parent == BUILT_IN else str(path.resolve())


def _read_with_parents(path: Path, levels_left: int) -> dict[str, Any]:
    data = read_yaml(path)
    if isinstance(data.get("model"), str):
        data["model"] = locate(data["model"], path)
    if (parent := data.pop("extends", None)) in (None, ""):
        return data
    if not isinstance(parent, str):
        raise AtlasError(f"{path}: extends: expected the name of one robot file")
    if levels_left == 0:
        raise AtlasError(f"{path}: 'extends' loops, or goes deeper than {MAX_EXTENDS} files")
    inherited = _read_with_parents(_parent(parent, path), levels_left - 1)
    for table in PATTERN_TABLES:
        _remove_nulled(inherited.get(table), data.get(table))
    return merged(inherited, data)


def _remove_nulled(inherited: object, own: object) -> None:
    if isinstance(inherited, dict) and isinstance(own, dict):
        for key in inherited.keys() & own.keys():
            if own[key] is None:
                del inherited[key], own[key]
            else:
                _remove_nulled(inherited[key], own[key])


def lineage(path: Path) -> list[Path]:
    """A robot file that loads, and all that it extends."""
    name = read_yaml(path).get("extends")
    return [path.resolve(), *(lineage(_parent(str(name), path)) if name else [])]


def _parent(name: str, child: Path) -> Path:
    shipped = {file.stem: file for file in BUILT_IN.glob("*.yaml")}
    return shipped.get(name) or locate(name, child)
