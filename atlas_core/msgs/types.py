"""What the nodes tell each other. Stamps are seconds of plant time; quaternions are wxyz."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

import numpy as np
from numpy.typing import NDArray

from atlas_core.arrays import Floats, Pixels
from atlas_core.errors import unknown

POSITION, VELOCITY, TORQUE, KP, KD = range(5)  # the rows of a setpoint; see `torque_of`
SETPOINT_ROWS = 5
FAULT = "fault "  # how the key of a latched fault begins, in a node's diagnostics
DAMPING = "damping"  # a value of `JointState.takeover`


class Mode(StrEnum):
    """The supervisor's modes. While a policy's behavior runs, the mode is that behavior's name."""

    PASSIVE = "passive"  # damping only
    HOLD = "hold"  # a stiff pose, which needs support
    BALANCE = "balance"  # standing under a policy
    WHOLE_BODY = "whole_body"  # following task-space targets, and balancing by the QP
    JOINT_SPACE = "joint_space"  # following joint targets, on a fixed base
    SET_DOWN = "set_down"  # a behavior plays its motion backwards, and so puts a load down
    PARK = "park"  # crouching under a policy, before it settles
    SETTLE = "settle"  # sinking to the parked pose, and going soft
    ESTOP = "estop"  # damping only, until a reset
    FALLBACK = "fallback"  # the plant follows a policy node without the controller, until a reset


class EndedBy(StrEnum):
    """What ended a behavior: the value `ended_by` of `behavior_status`."""

    ITSELF = "itself"
    STOP = "stop"
    START = "start"  # of another behavior
    ESTOP = "estop"
    SCENE_RESET = "scene_reset"
    FAULT = "fault"
    LOAD = "load"  # one of its aborts, such as a lost load, or too hot to carry on
    HEAT = "heat"
    LINK = "link"  # to the operator, which was lost


MODES = frozenset(Mode)
FINITE_MODES = (Mode.HOLD, Mode.SET_DOWN, Mode.PARK)  # started as behaviors, they end by themselves


@dataclass(slots=True)
class JointState:
    """The measured state of every joint."""

    stamp: float
    names: tuple[str, ...]
    position: Floats  # rad, unwrapped
    velocity: Floats  # rad/s
    torque: Floats  # N·m
    plant: str = ""  # differs for each start of the plant's process
    cradled: bool = False  # a simulator holds the robot at home until a controller has it
    # What the plant does while it obeys no controller: it follows the policy node of this name, is
    # DAMPING, or holds an "estop" that no controller has confirmed.
    takeover: str = ""


def torque_of(setpoint: Floats, state: JointState) -> Floats:
    """What a setpoint asks of each drive in this state (N·m)."""
    spring = setpoint[KP] * (setpoint[POSITION] - state.position)
    return spring + setpoint[KD] * (setpoint[VELOCITY] - state.velocity) + setpoint[TORQUE]


@dataclass(slots=True)
class ImuSample:
    """One sample of the IMU."""

    stamp: float
    frame: str
    orientation: Floats
    angular_velocity: Floats  # rad/s, in the IMU's frame
    acceleration: Floats  # m/s², in the IMU's frame; +g upwards at rest


@dataclass(slots=True)
class Odometry:
    """The base's pose and velocity, estimated or true."""

    stamp: float
    base_frame: str
    position: Floats  # m
    orientation: Floats
    linear_velocity: Floats  # m/s, in the base frame
    angular_velocity: Floats  # rad/s, in the base frame


@dataclass(slots=True)
class JointCommand:
    """The controller's setpoint for every drive."""

    stamp: float  # of the state that it answers
    names: tuple[str, ...]
    setpoint: Floats  # (SETPOINT_ROWS, joints)
    sender: str
    balancing: bool = False  # the robot carries itself, so a simulator may let go of it
    estopped: bool = False  # the plant remembers this for a controller that is restarted
    resuming: bool = False  # the controller takes the robot back from the plant's fallback


@dataclass(slots=True)
class Offer:
    """A policy node's proposed setpoint for some joints. With no joints, it signals readiness."""

    stamp: float  # of the state that it answers
    names: tuple[str, ...]
    setpoint: Floats
    behavior: str
    priority: int
    lifetime: float  # s after the stamp


@dataclass(slots=True)
class JointValues:
    """One number for each of some joints: a target, or a temperature."""

    stamp: float
    names: tuple[str, ...]
    values: Floats


# The base's pose among a reference's joints, as MoveIt names the variables of a floating joint.
BASE_COLUMNS = (*(f"base/trans_{x}" for x in "xyz"), *(f"base/rot_{x}" for x in "wxyz"))


@dataclass(slots=True)
class ReferenceChunk:
    """Some frames of a streamed reference motion."""

    stream: str  # the name that all its chunks share
    times: Floats  # s, on the sender's clock
    names: tuple[str, ...]  # `BASE_COLUMNS` and joints, in any order
    values: Floats  # m and rad, a row for each frame


class StreamState(StrEnum):
    """What a tracker does: the value `state` of `reference_status`."""

    STANDING = "standing"
    FOLLOWING = "following"
    STOPPING = "stopping"


ODOM, HEADING = "odom", "heading"  # the second is on the floor under the base, turned by its yaw
FARTHEST = 1e4  # m, of a target


@dataclass(slots=True)
class PoseTarget:
    """A task-space target for a hand, a foot or the torso."""

    stamp: float
    frame: str  # ODOM or HEADING
    position: Floats  # m
    orientation: Floats

    def flaw(self) -> str | None:
        """The reason why the controller would ignore this target, if there is one."""
        if self.frame not in (ODOM, HEADING):
            return unknown("frame", self.frame[:60], (ODOM, HEADING))
        if not math.hypot(*self.position) < FARTHEST:
            return f"its position is not finite, or over {FARTHEST:g} m away"
        if not 1e-6 < math.hypot(*self.orientation) < math.inf:
            return "its quaternion is zero, or not finite"
        return None


@dataclass(slots=True)
class Image:
    """A camera frame whose pixels are decoded on demand."""

    stamp: float
    frame: str
    rgb: Callable[[], Pixels]  # converts, or in lockstep renders, only when it is called


@dataclass(slots=True)
class CameraInfo:
    """The intrinsics of an ideal pinhole camera."""

    stamp: float
    frame: str
    height: int
    width: int
    focal_length: float  # pixels


@dataclass(slots=True)
class PointCloud:
    """A range sensor's scan, whose points are decoded on demand."""

    stamp: float
    frame: str
    points: Callable[[], Floats]  # m, a row of x, y and z each


@dataclass(slots=True)
class Elevation:
    """The height in `odom` of each cell of the occupancy grid with the same stamp."""

    stamp: float
    heights: Floats  # m; NaN where nothing has been seen


class Occupancy(IntEnum):
    """What a cell of `map` holds. Nav2 treats every value between free and occupied as free."""

    UNKNOWN = -1
    FREE = 0
    BESIDE_WALL = 20
    BESIDE_DROP = 40
    OCCUPIED = 100


@dataclass(slots=True)
class OccupancyGrid:
    """Where the robot can go, along the axes of `odom`."""

    stamp: float  # of the newest cloud in it
    origin: complex  # m, x + jy of the first cell's outer corner
    resolution: float  # m
    cells: NDArray[np.int8]  # of `Occupancy`, with a row for each y


@dataclass(frozen=True, slots=True)
class FoundLoad:
    """A box on the map that has the size of a behavior's load."""

    behavior: str
    centre: complex  # m, x + jy in `odom`
    yaw: float  # rad, of the first edge of its size


@dataclass(slots=True)
class FoundLoads:
    """Every load that the map shows."""

    stamp: float  # of the newest cloud
    feet: complex  # m from the base to the middle between them, as ahead + j * left
    loads: list[FoundLoad]


@dataclass(slots=True)
class SceneState:
    """The pose of everything in the simulator, for rendering."""

    stamp: float
    qpos: Floats  # of the whole MuJoCo model, robot and objects


class Level(IntEnum):
    """The severity of a status, as in `diagnostic_msgs`."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True, slots=True)
class Status:
    """A `diagnostic_msgs/DiagnosticStatus`."""

    name: str
    level: Level = Level.OK
    message: str = ""
    values: Mapping[str, str] = field(default_factory=dict)
    stack: str = ""  # the namespace, since all stacks share /diagnostics

    @property
    def faults(self) -> dict[str, str]:
        """The latched faults in the controller's diagnostics, by name, each with its cause."""
        return {k.removeprefix(FAULT): v for k, v in self.values.items() if k.startswith(FAULT)}


@dataclass(frozen=True, slots=True)
class Reply:
    """The response of a `std_srvs/Trigger` service."""

    success: bool
    message: str
