"""The hardware node: a driver on the bus.

unconfigured ─ configure ─► inactive (listens) ─ activate ─► active (commands)
"""

import math
from collections.abc import Callable

import numpy as np

from atlas_control.hardware.driver import Driver, Reading
from atlas_control.sensor_monitor import STALL_TIME, STATE_TIMEOUT, is_sane_imu
from atlas_control.supervisor import DAMPED_MODES
from atlas_control.watchdog import Watchdog
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.plant_port import PlantPort, damping
from atlas_core.msgs.types import POSITION, ImuSample, JointState, Level, Mode, Status
from atlas_core.timing import Every

CONNECT_TRIES, CONNECT_WAIT = 200, 0.05  # each waits up to this many seconds for a reading
RANGE_SLACK = 0.2  # rad by which a joint may read beyond its end stop
SLOW_PERIOD = 0.02  # s, of /clock, the sticks' cmd_vel, and looks at the mode


class HardwareNode:
    """Publishes a driver's readings once they are checked, and hands it commands or damping."""

    def __init__(
        self,
        driver: Driver,
        bus: Bus,
        identity: str,
        clock: Callable[[], float],
        *,
        dry_run: bool = False,
    ) -> None:
        """`driver` is connected. `clock` gives plant time, and is asked once a reading has come."""
        self._driver, self._robot, self._identity = driver, driver.robot, identity
        self._clock, self._dry_run = clock, dry_run
        self._port = PlantPort(self._robot, bus, "hardware")
        self.watchdog = Watchdog(self._robot, bus, self._port)
        self._modes = bus.reader(topics.MODE)
        self._send_velocity = bus.publisher(topics.VELOCITY_COMMAND)
        self._send_clock = bus.publisher(topics.CLOCK)
        self._slow_due = Every(SLOW_PERIOD)
        self.configured = self.active = False
        self.time = self._heard = clock()
        self._mode: str = Mode.PASSIVE
        self._reading: Reading | None = None  # the last good one
        self._imu: ImuSample | None = None
        self._turns: Floats = np.zeros(len(self._robot.joints))  # rad added by unwrapping
        self._estop = self._steering = False
        self._rejected, self._last_rejection = 0, ""

    def configure(self) -> None:
        """Wait for the robot, and check it against its description."""
        robot, self._last_rejection = self._robot, ""
        for _ in range(CONNECT_TRIES):
            if (reading := self._read(CONNECT_WAIT)) and reading.imu:
                break
        else:
            silence = f"no {'IMU sample' if reading else 'state'} came {self._driver.source}"
            raise AtlasError(f"cannot use the robot: {self._last_rejection or silence}")
        beyond = np.maximum(robot.lower - reading.position, reading.position - robot.upper)
        if beyond[i := beyond.argmax()] > RANGE_SLACK:
            raise AtlasError(
                f"the robot does not fit {robot.path}: '{robot.joints[i]}' reads "
                f"{reading.position[i]:.2f} rad, outside {robot.lower[i]:g} to {robot.upper[i]:g}"
            )
        self._reading, self._turns = reading, np.zeros(len(robot.joints))
        self.time = self._heard = self._clock()
        self.configured = True

    def activate(self) -> None:
        """Take control, passive. A controller is obeyed once it has been passive too."""
        if self._dry_run:
            raise AtlasError("a dry run sends the robot nothing, so it cannot be activated")
        if not self.configured or self._silent():
            raise AtlasError("the robot sends no usable readings, so it cannot be activated")
        self._driver.take_control()
        self.active = True
        self.watchdog.dismiss(self._clock())
        self._driver.write(self._damping())

    def deactivate(self) -> None:
        """Damp, and send no more. It is safe to call in any state."""
        if self.active:
            self.active = False
            self.watchdog.dismiss(self._clock())
            self._driver.let_go(self._damping())

    def clean_up(self) -> None:
        self.deactivate()
        self.configured = False

    def sense(self) -> bool:
        """Wait up to a period for the robot. Returns whether a state was published."""
        reading = self._read(self._robot.period) if self.configured else None
        before, self.time = self.time, self._clock()
        if self.time - before > STALL_TIME:
            reading = None  # this process stalled, so the reading may have waited as long
        if reading:
            self._publish(reading)
        if self._estop:
            self._stop("remote_estop", "the e-stop was pressed on the robot's remote")
        if self._slow_due(self.time):
            self._look_around()
        if self._port.health_due(self.time):
            last = self._reading if not self._silent() else None
            figures = (last.temperatures, last.charge) if last else (None, None)
            self._port.publish_health(self.time, *figures)
        return reading is not None

    def act(self) -> None:
        """Pass on the controller's command, or what the watchdog puts in its place."""
        setpoint = self.watchdog.setpoint(self._clock())  # even a dry run must hear of a reset
        if not self.active:
            return
        if setpoint is None:
            self._driver.write(self._damping())
            return
        setpoint = setpoint.copy()
        setpoint[POSITION] -= self._turns  # into the turn that the robot itself reports
        self._driver.write(setpoint)

    def status(self) -> Status:
        state = "active" if self.active else "inactive" if self.configured else "unconfigured"
        values, level = {"rejected": str(self._rejected)}, Level.OK if self.active else Level.WARN
        if self._driver.unreachable:
            values["unreachable"] = ", ".join(self._driver.unreachable)
        if self._last_rejection:
            values["last_rejection"] = self._last_rejection
        if self._reading and self._reading.warning:
            values["warning"], level = self._reading.warning, Level.WARN
        if self.configured and self._silent():
            state, level = f"{state}; no usable readings", Level.ERROR
        message = f"dry run; {state}" if self._dry_run else state
        return self.watchdog.describe(Status("hardware", level, message, values))

    def _read(self, timeout: float) -> Reading | None:
        try:
            reading = self._driver.read(timeout)
        except AtlasError as error:
            self._reject(str(error))
            return None
        if reading is None:
            return None
        # The e-stop holds until the controller has latched it, however brief the press.
        self._estop = reading.estop or (self._estop and self._mode != Mode.ESTOP)
        if not (finite := np.isfinite(reading.position + reading.velocity)).all():
            joint = self._robot.joints[finite.argmin()]
            self._reject(f"'{joint}' has no finite position and velocity")
            return None
        imu = reading.imu
        if imu and not is_sane_imu(imu.orientation, imu.angular_velocity, imu.acceleration):
            self._reject("an IMU sample is not finite, or has no unit quaternion")
            reading.imu = None
        return reading

    def _reject(self, cause: str) -> None:
        self._rejected, self._last_rejection = self._rejected + 1, cause

    def _publish(self, reading: Reading) -> None:
        assert self._reading is not None
        robot, time = self._robot, self.time
        jumps = np.round((reading.position - self._reading.position) / math.tau)
        self._turns -= math.tau * jumps * robot.continuous
        self._reading, self._heard = reading, time
        if imu := reading.imu:
            rates = imu.angular_velocity, imu.acceleration
            self._imu = ImuSample(time, robot.file.imu.frame, imu.orientation, *rates)
        if self._imu:  # an old sample keeps its old stamp
            position: Floats = reading.position + self._turns
            velocity = reading.velocity
            if robot.linkage.dependent:  # they seldom have an encoder
                position, velocity = robot.linkage.followed(position, velocity)
            measured = position, velocity, reading.torque
            state = JointState(time, robot.joints, *measured, self._identity)
            self.watchdog.publish(state, self._imu)
        if reading.failure:
            self._stop("hardware", reading.failure)
        for fault, cause in reading.faults.items():
            self._port.report(fault, cause)

    def _look_around(self) -> None:
        self._send_clock(self.time)
        self._mode = self._modes() or self._mode
        if self._mode not in DAMPED_MODES and not self.active:
            why = "this is a dry run" if self._dry_run else "the hardware node is not active"
            self._stop("hardware", f"{why}, so the robot gets no commands")
        elif self._mode not in DAMPED_MODES and self._silent():
            last = f"; last rejected: {self._last_rejection}" if self._last_rejection else ""
            self._stop("hardware", f"no usable reading for {self.time - self._heard:.2f} s{last}")
        sticks = self._reading.sticks if self._reading and not self._silent() else None
        if sticks is not None or self._steering:  # one zero as the dead-man is let go
            self._send_velocity(np.zeros(3) if sticks is None else sticks)
        self._steering = sticks is not None

    def _stop(self, fault: str, cause: str) -> None:
        """Damp from this tick on, whatever the controller does."""
        self.watchdog.dismiss(self.time + self._robot.period)
        self._port.report(fault, cause)

    def _silent(self) -> bool:
        return self.time - self._heard > STATE_TIMEOUT

    def _damping(self) -> Floats:
        assert self._reading is not None
        return damping(self._robot, self._reading.position)
