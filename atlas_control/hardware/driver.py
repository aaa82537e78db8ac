"""The seam between the hardware node and a robot. Public API."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from atlas_core.arrays import Floats
from atlas_core.robot import Robot
from atlas_core.wire.link import Link


@dataclass(slots=True)
class Inertial:
    """A sample of the IMU, in the frame that the robot file names for it."""

    orientation: Floats  # wxyz, in a world whose z is up
    angular_velocity: Floats  # rad/s
    acceleration: Floats  # m/s²; +g upwards at rest


@dataclass(slots=True)
class Reading:
    """One state of the robot, in the order of `robot.joints`. The node keeps its arrays."""

    position: Floats  # rad; a continuous joint may wrap
    velocity: Floats  # rad/s
    torque: Floats  # N·m; not-a-number where the robot does not say
    imu: Inertial | None  # None unless there is a new sample
    temperatures: Floats | None = None  # °C, of the windings
    charge: float | None = None  # of the battery, from 0 to 1
    estop: bool = False  # the robot's own remote asks for one
    sticks: Floats | None = None  # forward, sideways (m/s), turn (rad/s); only with a dead-man held
    warning: str = ""  # shown in the diagnostics
    failure: str = ""  # damps the robot, and latches the fault `hardware`
    faults: dict[str, str] = field(default_factory=dict)  # rows of the fault table, with causes


class Driver(ABC):
    """The node calls `connect`, then `read` for ever; and `write` only while it has control.

    Every method reports a problem as an AtlasError.
    """

    # Fingers that it can neither read nor move. They read as at `robot.home`, without a torque.
    unreachable: tuple[str, ...] = ()

    def __init__(self, robot: Robot, interface: str) -> None:
        """Check `interface` and `robot.file.drivers[NAME]`. Open nothing: preflight runs this."""
        self.robot, self.interface = robot, interface
        self.source = f"from '{interface}'"  # ends the message "no state came ..."

    @abstractmethod
    def connect(self, ros: Link) -> None:
        """Start listening, and send nothing. Called once. `ros` is the node's own ROS bus."""

    @abstractmethod
    def read(self, timeout: float) -> Reading | None:
        """The newest reading, never one given before; None if none comes within `timeout` seconds.

        Raise for data that is corrupt, stale or from the wrong robot. The node drops it.
        """

    @abstractmethod
    def take_control(self) -> None:
        """Become the robot's only commander, without moving it. It may take seconds."""

    @abstractmethod
    def write(self, setpoint: Floats) -> None:
        """Send one command, without waiting. Its rows are position, velocity, torque, kp and kd."""

    @abstractmethod
    def let_go(self, damping: Floats) -> None:
        """Nothing more will be written: leave the robot as near to this setpoint as is safe."""
